"""The prompt: editing, history and completion."""

import sys
from collections.abc import Iterable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import History
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from arcli.sessions.database import StoreError
from arcli.sessions.store import Store
from arcli.terminal.output import say
from arcli.terminal.repl.attachments import without_mentions
from arcli.terminal.repl.chat import Chat
from arcli.terminal.repl.completion import ChatCompleter, is_completable

# Only the terminal's own colours suit both light and dark.
_STYLE = {
    "prompt": "bold ansicyan",
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion": "bg:default fg:ansicyan",
    "completion-menu.completion.current": "bg:default fg:ansicyan reverse",
    "completion-menu.meta.completion": "bg:default fg:default",
    "completion-menu.meta.completion.current": "bg:default fg:default bold",
    "scrollbar.background": "bg:default",
    "scrollbar.button": "bg:default fg:default reverse",
}


class Editor:
    """No toolbar and no rule: a narrowed window would leave copies of them behind."""

    def __init__(self, chat: Chat) -> None:
        self._completer = ChatCompleter(chat)
        # What has been pasted since the last message was sent.
        self._pastes: list[str] = []
        self._history = _StoredHistory(chat.launch.saver.writer.store)
        self._session: PromptSession[str] = PromptSession(
            [("class:prompt", "> ")],
            multiline=True,
            prompt_continuation="  ",
            history=self._history,
            completer=self._completer,
            complete_while_typing=Condition(self._is_completable),
            reserve_space_for_menu=7,
            key_bindings=_key_bindings(self._pastes),
            enable_open_in_editor=True,
            tempfile_suffix=".md",
            enable_suspend=True,
            style=Style.from_dict(_STYLE),
            include_default_pygments_style=False,
            output=create_output(sys.stderr),
        )

    def read(self, typed_ahead: str) -> str:
        session = self._session
        presses: list[KeyPress] = []
        Vt100Parser(presses.append).feed_and_flush(typed_ahead)
        store_typeahead(session.input, presses)
        self._completer.forget()
        try:
            line = session.prompt()
        except KeyboardInterrupt:
            if not session.default_buffer.text:
                say("Ctrl-D or /quit leaves.", "dim", stderr=True)
            raise
        marked = without_mentions(line, self._pastes)
        if marked != line:
            # Recalling the line as it was typed would attach the file after all.
            self._history.replace_newest(marked)
        self._pastes.clear()
        return marked

    def _is_completable(self) -> bool:
        return is_completable(self._session.default_buffer.document.text_before_cursor)


class _StoredHistory(History):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    def load_history_strings(self) -> Iterable[str]:
        with suppress(StoreError):  # Saving the session reports it.
            return self._store.prompts()
        return []

    def replace_newest(self, string: str) -> None:
        self._loaded_strings[:1] = [string]

    def store_string(self, string: str) -> None:
        """A line is stored only after its turn, once it is known that no filter objects to it."""


def _key_bindings(pastes: list[str]) -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @bindings.add("escape", "enter", filter=~is_searching)
    @bindings.add("c-j", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @bindings.add(Keys.BracketedPaste)
    def _(event: KeyPressEvent) -> None:
        pastes.append(event.data.replace("\r\n", "\n").replace("\r", "\n"))
        event.current_buffer.insert_text(pastes[-1])

    return bindings
