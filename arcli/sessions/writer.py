"""Keeping the stored session equal to a conversation, by writing only what has changed."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import replace

from arcli.core.images import image_label
from arcli.core.messages import Message
from arcli.runtime.history import is_turn_start
from arcli.runtime.state import ConversationState
from arcli.sessions.session import Session, SessionSummary, Setup
from arcli.sessions.store import Store, storable

_LONGEST_TITLE = 100


class SessionWriter:
    def __init__(
        self, store: Store, session: Session | None = None, messages: Sequence[Message] = ()
    ) -> None:
        self.store = store
        self.id = session.overview.id if session else _new_id()
        # What the store holds, which is nothing until the first turn begins.
        self.session = session
        self._saved = list(messages)

    def save(self, state: ConversationState, setup: Setup) -> None:
        """Raises `StoreError`, after which the next save catches up.

        If another process has written the session meanwhile, this one goes on under a new `id`.
        """
        kept = self._kept(state)
        added = state.messages[kept:]
        session = self.describe(state, setup)
        has_turns = session.overview.turns > 0
        is_current = session == self.session and kept == len(self._saved) and not added
        if is_current or not (self.session or has_turns):
            return
        expected_revision = session.revision
        overview = replace(session.overview, updated=time.time())
        session = replace(session, overview=overview, revision=time.time_ns())
        if not self.store.write(session, kept, added, expected_revision=expected_revision):
            self.id = _new_id()
            self._forget()
            self.save(state, setup)
        elif has_turns:
            self.session = session
            self._saved[kept:] = added
        else:
            self._forget()

    def describe(self, state: ConversationState, setup: Setup) -> Session:
        """The conversation as it stands, whether or not it could be saved."""
        kept = self._kept(state)
        kept_turns = 0
        revision = 0
        if self.session:
            kept_turns = self.session.overview.turns - _turns(self._saved[kept:])
            revision = self.session.revision
        if self.session and kept_turns:
            overview = self.session.overview
        else:
            overview = SessionSummary("", "", "", _title(state), 0, time.time(), time.time())
        turns = kept_turns + _turns(state.messages[kept:])
        overview = replace(
            overview,
            id=self.id,
            root=setup.root,
            agent=setup.agent,
            turns=turns,
            cost=state.usage.cost,
        )
        return Session(overview, setup, state.filtered_inputs, state.summary, state.usage, revision)

    def _forget(self) -> None:
        self.session = None
        self._saved = []

    def _kept(self, state: ConversationState) -> int:
        """How many of the stored messages still stand. A transcript changes only at its end."""
        kept = min(len(self._saved), len(state.messages))
        while kept and self._saved[kept - 1] is not state.messages[kept - 1]:
            kept -= 1
        return kept


def _turns(messages: Sequence[Message]) -> int:
    return sum(map(is_turn_start, messages))


def _title(state: ConversationState) -> str:
    """The start of the first message, as the filters left it."""
    first = next(filter(is_turn_start, state.messages), Message("user"))
    inputs = first.inputs or state.filtered_inputs
    text = first.content or ", ".join(map(image_label, first.images))
    text = text or json.dumps(dict(inputs), ensure_ascii=False, default=str)
    # Redacted before it is cut, as half a key would not be recognised.
    opening: str = storable(text).lstrip()[: 10 * _LONGEST_TITLE]
    return " ".join(opening.split())[:_LONGEST_TITLE]


def _new_id() -> str:
    return os.urandom(5).hex()
