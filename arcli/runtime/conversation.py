"""A conversation, as programs see it."""

import threading
from collections.abc import Generator, Iterable
from contextlib import closing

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
        self._busy = threading.Lock()

    @property
    def messages(self) -> list[Message]:
        """The transcript so far, as the filters left it, without the system message."""
        return list(self._thread.messages)

    @property
    def usage(self) -> Usage:
        return self._thread.usage

    def ask(self, text: str = "", *, context: Iterable[object] = ()) -> str:
        """Answer the next message, or raise `AgentFailed`."""
        with closing(self.stream(text, context=context)) as events:
            return answer_of(events)

    def stream(
        self, text: str = "", *, context: Iterable[object] = ()
    ) -> Generator[Event, None, None]:
        """Answer the next message, yielding each event as it happens. Closing it interrupts."""
        if not self._busy.acquire(blocking=False):
            raise RuntimeError(
                "This conversation is in the middle of a turn. Finish or close that stream first, "
                "and give each thread a conversation of its own."
            )
        try:
            yield from run_turn(self._thread, text, context=context)
        finally:
            self._busy.release()
