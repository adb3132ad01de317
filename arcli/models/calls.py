"""Joining streamed fragments into tool calls, however a server numbers and repeats them."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from arcli.core.messages import ToolCall
from arcli.core.text import keep_ends

_STANDARD_FIELDS = frozenset({"id", "index", "type", "function"})
_CUT_OFF = "The reply was cut off in the middle of this call. Send it again, shorter."
_SPACE = re.compile(r"\s*")


@dataclass
class _PartialCall:
    id: str
    index: int | None
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)

    def is_complete(self) -> bool:
        if not (self.fragments and self.fragments[-1].rstrip().endswith("}")):
            return False
        try:
            _parse_arguments("".join(self.fragments))
        except ValueError:
            return False
        return True


class CallCollector:
    def __init__(self) -> None:
        self._calls: list[_PartialCall] = []
        self._by_id: dict[str, _PartialCall] = {}
        self._by_index: dict[int | None, _PartialCall] = {}

    def add(self, delta: Mapping[str, Any]) -> bool:
        """Return whether the fragment began a call or added to its arguments."""
        function = delta.get("function") or {}
        call_id = str(delta.get("id") or "")
        index = delta.get("index")
        name = str(function.get("name") or "")
        arguments = function.get("arguments")
        if arguments is None:
            arguments = ""
        elif not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        extra = {key: item for key, item in delta.items() if item and key not in _STANDARD_FIELDS}
        if not (call_id or name or arguments or extra):
            return False
        call = self._continued(call_id, index, name, arguments)
        is_new = call is None
        if call is None:
            call = _PartialCall(call_id, index)
            self._calls.append(call)
        if call_id:
            self._by_id[call_id] = call
        # The key None holds the latest call, for fragments that have no index.
        self._by_index[index] = self._by_index[None] = call
        # A name may come once, come in pieces, or come again with every fragment.
        if name.startswith(call.name):
            call.name = name
        else:
            call.name += name
        call.extra.update(extra)
        if arguments:
            call.fragments.append(arguments)
        return is_new or bool(arguments)

    def _continued(
        self, call_id: str, index: Any, name: str, arguments: str
    ) -> _PartialCall | None:
        """The call that a fragment belongs to, or None if it starts one."""
        call = self._by_index.get(index)
        same_id = self._by_id.get(call_id)
        if same_id:
            # Some servers give all the calls of a reply one id.
            is_numbered_apart = None not in (index, same_id.index) and index != same_id.index
            if is_numbered_apart and (call or name):
                return call
            return same_id
        if call is None or _starts_another(call, call_id, name, arguments):
            return None
        return call

    def finish(self, *, cut_off: bool = False) -> tuple[ToolCall, ...]:
        """The calls, each with its own id. With `cut_off`, the last one must not run."""
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            arguments, error = _read(call, cut_off and call is self._calls[-1])
            twin = calls.get(call.id)
            if twin and (twin.name, twin.arguments) == (call.name, arguments):
                continue
            # Nine letters and digits are the one form of id that every provider accepts.
            call_id = call.id
            if twin or not call_id:
                call_id = os.urandom(5).hex()[:9]
            name = call.name or "unnamed"
            calls[call_id] = ToolCall(call_id, name, arguments, error, call.extra)
        return tuple(calls.values())


def _starts_another(call: _PartialCall, new_id: str, name: str, arguments: str) -> bool:
    """Whether a fragment with the same index as `call` is nevertheless a new call."""
    if new_id:
        return bool(name) or call.is_complete()
    if not name or not call.name:
        return False
    if name != call.name:
        return not call.id or bool(call.fragments)
    return not call.id and arguments[:1] in ("", "{") and call.is_complete()


def _read(call: _PartialCall, cut_off: bool) -> tuple[dict[str, Any], str]:
    if cut_off:
        return {}, _CUT_OFF
    text = "".join(call.fragments)
    try:
        return _parse_arguments(text), ""
    except ValueError as error:
        return {}, f"The arguments are not a valid JSON object ({error}): {keep_ends(text, 400)}"


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a finite number")
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def decode_json(text: str) -> Any:
    """Unlike `json.loads`, this raises `ValueError` for NaN and the infinities."""
    return _DECODER.decode(text)


def _parse_arguments(text: str) -> dict[str, Any]:
    """One object, which a server may have repeated, encoded twice or put after an empty one."""
    arguments: dict[str, Any] = {}
    position = 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = _DECODER.raw_decode(text, space.end())
            if isinstance(value, str) and value.lstrip().startswith("{"):
                value = _DECODER.decode(value)
            if value in (None, "", {}):
                continue
            if not isinstance(value, dict):
                raise ValueError("another kind of value was sent")
            if arguments and value != arguments:
                raise ValueError("several objects were sent")
            arguments = value
    except RecursionError:
        raise ValueError("they are nested too deeply") from None
    return arguments
