"""Keeping the stored session equal to a conversation, by writing only what has changed."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import replace

from arcli.core.messages import Message
from arcli.runtime.history import is_turn_start
from arcli.runtime.thread import Thread
from arcli.sessions.session import Heading, Session, Setup
from arcli.sessions.store import Store, storable

_LONGEST_TITLE = 100


class Recorder:
    def __init__(
        self, store: Store, session: Session | None = None, messages: Sequence[Message] = ()
    ) -> None:
        self.store = store
        self.id = session.heading.id if session else _new_id()
        # What the store holds, which is nothing until the first turn begins.
        self.session = session
        self._saved = list(messages)

    def save(self, thread: Thread, setup: Setup) -> None:
        """Raises `StoreError`, after which the next save catches up.

        If another process has written the session meanwhile, this one goes on under a new `id`.
        """
        kept, session = self._kept(thread), self.describe(thread, setup)
        added, turns = thread.messages[kept:], session.heading.turns
        is_current = session == self.session and kept == len(self._saved) and not added
        if is_current or not (self.session or turns):
            return
        heading = replace(session.heading, updated=time.time())
        over, session = session.revision, replace(session, heading=heading, revision=time.time_ns())
        if not self.store.write(session, kept, added, over=over):
            self.id, self.session, self._saved = _new_id(), None, []
            self.save(thread, setup)
        elif turns:
            self.session, self._saved[kept:] = session, added
        else:
            self.session, self._saved = None, []

    def describe(self, thread: Thread, setup: Setup) -> Session:
        """The conversation as it stands, whether or not it could be saved."""
        kept, stored = self._kept(thread), self.session
        standing = stored.heading.turns - _turns(self._saved[kept:]) if stored else 0
        if stored and standing:
            first = stored.heading
        else:
            first = Heading("", "", "", _title(thread), 0, time.time(), time.time())
        turns = standing + _turns(thread.messages[kept:])
        heading = replace(first, id=self.id, root=setup.root, agent=setup.agent, turns=turns)
        revision = stored.revision if stored else 0
        return Session(
            heading, setup, thread.filtered_inputs, thread.summary, thread.usage, revision
        )

    def _kept(self, thread: Thread) -> int:
        """How many of the stored messages still stand. A transcript changes only at its end."""
        kept = min(len(self._saved), len(thread.messages))
        while kept and self._saved[kept - 1] is not thread.messages[kept - 1]:
            kept -= 1
        return kept


def _turns(messages: Sequence[Message]) -> int:
    return sum(map(is_turn_start, messages))


def _title(thread: Thread) -> str:
    """The start of the first message, as the filters left it."""
    first = next(filter(is_turn_start, thread.messages), Message("user"))
    inputs = first.inputs or thread.filtered_inputs
    text = first.content or json.dumps(dict(inputs), ensure_ascii=False, default=str)
    # Redacted before it is cut, as half a key would not be recognised.
    opening: str = storable(text).lstrip()[: 10 * _LONGEST_TITLE]
    return " ".join(opening.split())[:_LONGEST_TITLE]


def _new_id() -> str:
    return os.urandom(5).hex()
