"""Keeping a conversation in the session store as it goes."""

from collections.abc import Callable

from arcli.core.events import (
    AgentFinished,
    Event,
    ModelStarted,
    Notice,
    RunFailed,
    ToolFinished,
    ToolStarted,
)
from arcli.runtime.history import fill_missing_results
from arcli.runtime.state import ConversationState
from arcli.sessions.database import StoreError
from arcli.sessions.session import Session, Setup
from arcli.sessions.store import Store, StoredSession
from arcli.sessions.writer import SessionWriter

# Each comes just after the transcript has grown.
_WORTH_SAVING = (ModelStarted, ToolStarted, ToolFinished, AgentFinished, RunFailed)


class SessionSaver:
    """A listener. A store that fails never stops the conversation: `report` gets a notice."""

    def __init__(
        self,
        state: ConversationState,
        store: Store,
        setup: Callable[[], Setup],
        report: Callable[[Notice], object],
    ) -> None:
        self.writer = SessionWriter(store)
        # The last save failed, and that has been reported.
        self.is_behind = False
        self._state = state
        self._setup = setup
        self._report = report
        state.id = self.writer.id

    def __call__(self, event: Event) -> None:
        # A store that has failed may be slow to, so it is left alone until the turn ends.
        if isinstance(event, _WORTH_SAVING) and not event.depth and not self.is_behind:
            self.save()

    def save(self) -> None:
        """Bring the stored session up to date."""
        before = self.writer.id
        try:
            self.writer.save(self._state, self._setup())
        except StoreError as error:
            if not self.is_behind:
                self._report(Notice(f"This session is not being saved. {error}"))
            self.is_behind = True
            return
        if self.writer.id != before:
            text = f"Another process changed session {before}, so this is now {self.writer.id}."
            self._report(Notice(text))
        elif self.is_behind:
            self._report(Notice("The session is being saved again.", "note"))
        self.is_behind = False

    def describe(self) -> Session:
        """The conversation as it stands, whether or not it could be saved."""
        return self.writer.describe(self._state, self._setup())

    def restore(self, stored: StoredSession) -> None:
        """Go on with a stored session. Inputs that the state already has win over its own."""
        session, messages = stored
        state = self._state
        self.writer = SessionWriter(self.writer.store, session, messages)
        state.id = self.writer.id
        # A process that was killed may have left a call unanswered.
        state.messages = list(fill_missing_results(messages))
        state.summary = session.summary
        state.usage = session.usage
        state.inputs = {**session.inputs, **state.inputs}
        state.filtered_inputs = session.inputs

    def start_new(self) -> None:
        """Leave the stored session as it is, and empty the conversation."""
        self.writer = SessionWriter(self.writer.store)
        self._state.clear()
        self._state.id = self.writer.id
