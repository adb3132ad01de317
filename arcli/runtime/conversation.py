"""A conversation, as programs see it."""

from collections.abc import Iterable, Iterator

from arcli.core.events import Event
from arcli.core.messages import Message, Usage
from arcli.runtime.thread import Thread
from arcli.runtime.turn import answer_of, run_turn


class Conversation:
    """Keeps the history of one exchange with an agent. Get one from `Agent.conversation`.

    It takes one turn at a time; give each thread of a program its own.
    """

    def __init__(self, thread: Thread) -> None:
        self._thread = thread

    @property
    def messages(self) -> list[Message]:
        """The transcript so far, as the filters left it, without the system message."""
        return list(self._thread.messages)

    @property
    def usage(self) -> Usage:
        return self._thread.usage

    def ask(self, text: str = "", *, context: Iterable[object] = ()) -> str:
        """Answer the next message, or raise `AgentFailed`."""
        return answer_of(self.stream(text, context=context))

    def stream(self, text: str = "", *, context: Iterable[object] = ()) -> Iterator[Event]:
        """Answer the next message, yielding each event as it happens."""
        return run_turn(self._thread, text, context=context)
