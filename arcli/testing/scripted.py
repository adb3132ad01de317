"""A model that gives the replies it was handed, for tests written in Python."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Self

from arcli.core.errors import SetupError
from arcli.core.events import Event, TextDelta
from arcli.core.host import Host
from arcli.core.messages import Message, ToolCall
from arcli.core.model import Reply, Request
from arcli.core.text import plural

ScriptedReply = str | ToolCall | Sequence[str | ToolCall] | Mapping[str, Any] | Exception


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A reply of a `ScriptedModel` that calls a tool."""
    return ToolCall("", tool, arguments)


class ScriptedModel:
    """Gives each of its replies once, in order, and keeps what it was sent in `requests`.

    A reply is text, a `call(...)`, a list of those, a mapping (sent as JSON), an exception to
    raise, or a function from the request to any of them. Pass it as `Agent(model=...)`, or use it
    in a `with` block, where it answers for every agent: loaded and nested ones too.
    """

    name = "scripted"
    context_window: int | None = None

    def __init__(self, *replies: ScriptedReply | Callable[[Request], ScriptedReply]) -> None:
        self.requests: list[Request] = []
        self._replies = deque(replies)
        self._call_numbers = count(1)
        self._lock = threading.Lock()
        self._exits = ExitStack()

    @property
    def remaining(self) -> int:
        """How many replies have not been given yet."""
        return len(self._replies)

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        with self._lock:
            self.requests.append(request)
            if not self._replies:
                raise SetupError(
                    f"The scripted model got {plural(len(self.requests), 'request')}, "
                    "and has no reply left.",
                    f"Add one that answers: {request.messages[-1].content[:200]!r}",
                )
            reply = self._replies.popleft()
        message = self._as_message(reply(request) if callable(reply) else reply)
        if message.content:
            yield TextDelta(message.content)
        yield Reply(message)

    def __enter__(self) -> Self:
        from arcli.api.agent import Agent
        from arcli.api.hosts import override_default_host, project_host
        from arcli.definitions.project import open_project

        def make_host(folder: Path) -> Host:
            host = project_host(open_project(folder, user_config=False), Agent)
            return replace(host, open_model=lambda choice, override=None: self)

        self._exits.enter_context(override_default_host(make_host))
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    def _as_message(self, reply: ScriptedReply) -> Message:
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, Mapping):
            reply = json.dumps(reply, ensure_ascii=False)
        pieces = reply if isinstance(reply, list | tuple) else [reply]
        for piece in pieces:
            if not isinstance(piece, str | ToolCall):
                remedy = "Give text, `call(...)`, a list of those, a mapping or an exception."
                raise SetupError(f"{piece!r} is not a reply.", remedy)
        calls = tuple(
            replace(piece, id=f"call_{next(self._call_numbers)}")
            for piece in pieces
            if isinstance(piece, ToolCall)
        )
        text = "".join(piece for piece in pieces if isinstance(piece, str))
        return Message("assistant", text, tool_calls=calls, provider=self.name)
