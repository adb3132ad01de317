"""Each request repeats its conversation. Remembering the last keeps a long case's time linear."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.core.model import Request
from arcli.runtime.compaction import request_tokens
from arcli.runtime.history import message_tokens
from arcli.testing.parts import conversation_in


@frozen
class PastRequest:
    # The number of the step that answered it, or 0 where there is none.
    step: int = 0
    messages: Sequence[Message] = ()
    # The numbers of the entries that it was made of. Those of its messages come last.
    entries: Sequence[int] = ()

    def repeated_in(self, request: Request) -> list[int]:
        """The entries of the messages with which both requests begin."""
        messages = conversation_in(request)
        count = len(self.messages)
        if messages[:count] != self.messages:
            pairs = enumerate(zip(self.messages, messages, strict=False))
            count = next((index for index, (then, now) in pairs if then != now), len(messages))
        start = len(self.entries) - len(self.messages)
        return list(self.entries[start : start + count])


class RequestMemory:
    """The latest request of each conversation, as nested agents' requests come in between."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, PastRequest] = {}

    def before(self, request: Request) -> PastRequest:
        return self._latest.get(_conversation_key(request), PastRequest())

    def remember(self, request: Request, step: int, entries: Sequence[int]) -> None:
        past = PastRequest(step, conversation_in(request), entries)
        self._latest[_conversation_key(request)] = past


class TokenEstimates:
    """As `request_tokens`, but it counts only the messages that a request adds to the last."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, tuple[list[Message], int]] = {}

    def input_tokens(self, request: Request) -> int:
        key = _conversation_key(request)
        messages = conversation_in(request)
        counted, tokens = self._latest.get(key, ([], 0))
        if messages[: len(counted)] != counted:
            counted = []
            tokens = 0
        tokens += sum(map(message_tokens, messages[len(counted) :]))
        self._latest[key] = (messages, tokens)
        return tokens + request_tokens(without_first_messages(request, len(messages)))


def without_first_messages(request: Request, count: int) -> Request:
    """The system message stays."""
    messages = conversation_in(request)
    system = request.messages[: len(request.messages) - len(messages)]
    return replace(request, messages=[*system, *messages[count:]])


def _conversation_key(request: Request) -> Hashable:
    """Two conversations may share a key, which costs only time."""
    opening = [message.content for message in conversation_in(request)[:1]]
    return (*opening, *(tool.name for tool in request.tools))
