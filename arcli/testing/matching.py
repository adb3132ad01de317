"""Whether a value is what a test describes: a tool's arguments, or structured output."""

import json
import re
from collections.abc import Mapping
from dataclasses import field
from functools import partial
from typing import Any

from arcli.core.frozen import frozen
from arcli.core.node import Node
from arcli.core.text import as_text, nearest


@frozen
class CallPattern:
    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def fits(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        return tool == self.tool and fits(self.arguments, arguments, lax=True)

    def __str__(self) -> str:
        return show_call(self.tool, self.arguments)


def fits(wanted: Any, actual: Any, *, lax: bool = False) -> bool:
    """A mapping may have further keys, and `{contains: ...}` or `{matches: ...}` describes text.

    With `lax`, 7 and "7" are the same: authors leave quotes out, and models put them in.
    """
    inner = partial(fits, lax=lax)
    if isinstance(wanted, Mapping):
        if isinstance(actual, Mapping):
            return all(key in actual and inner(item, actual[key]) for key, item in wanted.items())
        if wanted.keys() == {"contains"}:
            if isinstance(actual, list):
                return any(inner(wanted["contains"], item) for item in actual)
            return isinstance(actual, str) and as_text(wanted["contains"]) in actual
        if wanted.keys() == {"matches"} and actual is not None:
            return re.search(as_text(wanted["matches"]), as_text(actual)) is not None
        return False
    if isinstance(wanted, list):
        alike = isinstance(actual, list) and len(actual) == len(wanted)
        return alike and all(map(inner, wanted, actual))
    if lax and isinstance(wanted, str) != isinstance(actual, str):
        return as_text(wanted) == as_text(actual)
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)


def show_call(tool: str, arguments: Mapping[str, Any]) -> str:
    if arguments:
        return f"{tool} {show(arguments)}"
    return tool


def show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def read_call(node: Node, *other_keys: str) -> CallPattern:
    """A tool's name, or `{tool: NAME, with: {ARGUMENT: VALUE}}`."""
    if not isinstance(node.value, dict):
        return CallPattern(node.text())
    keys = ("tool", "with", *other_keys)
    name = str(next(iter(node.value), ""))
    if len(node.value) == 1 and not nearest(name, keys):
        second_key = other_keys[0] if other_keys else "with"
        remedy = f"Write `{{tool: {name}, {second_key}: ...}}`."
        node.error("missing-key", "The tool's name belongs under `tool`.", remedy)
        return CallPattern(name)
    node.mapping(keys, required=["tool"])
    arguments = {name: read_value(child) for name, child in node["with"].mapping().items()}
    return CallPattern(node["tool"].text(), arguments)


def read_value(node: Node) -> Any:
    """A value for `fits`, with its regular expressions checked."""
    if node.children.keys() == {"matches"} and node["matches"].written is not None:
        read_pattern(node["matches"])
    for child in node.children.values():
        read_value(child)
    return node.value


def read_patterns(node: Node) -> tuple[re.Pattern[str], ...]:
    return tuple(map(read_pattern, node.items()))


def read_pattern(node: Node) -> re.Pattern[str]:
    try:
        return re.compile(node.text())
    except (re.error, RecursionError, OverflowError) as error:
        remedy = "Put a backslash before a symbol that stands for itself, in single quotes."
        node.error("bad-pattern", f"This is not a regular expression: {error}.", remedy)
        return re.compile("")
