"""Where a chat's lines come from: the editor, a terminal too plain for it, or a pipe."""

import json
import os
import select
import sys
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from typing import TYPE_CHECKING, cast

from arcli.core.errors import SetupError
from arcli.core.files import MAX_TEXT_BYTES
from arcli.core.text import printable, well_formed
from arcli.terminal.message import decode_for_user
from arcli.terminal.render import keyboard
from arcli.terminal.render.lines import is_styled, write
from arcli.terminal.repl.attachments import without_mentions
from arcli.terminal.repl.chat import Chat

if TYPE_CHECKING:
    from arcli.terminal.repl.editor import Editor


class Prompt:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._keys = sys.stdin.fileno()
        self._editor: Editor | None = None
        self._is_plain = os.environ.get("TERM") in ("dumb", "unknown")
        if self._is_plain:
            chat.warm_up()

    def read(self) -> str:
        """Raises `EOFError` at Ctrl-D and `KeyboardInterrupt` at Ctrl-C."""
        typed = self._chat.launch.prompter.take_typed_ahead()
        line = self._read_plainly(typed) if self._is_plain else self._edit(typed)
        return well_formed(line).strip("\n").rstrip()

    def _edit(self, typed: str) -> str:
        # Held throughout, so that no Enter comes in as the line feed that Ctrl-J is.
        with keyboard.input_mode(self._keys, typing=False):
            typed += self._waiting()
            # During a turn the terminal marks pastes. Before the first, nothing has asked it to.
            if not (self._editor and is_styled(sys.stderr)):
                typed = _as_paste(typed)
            self._editor = self._editor or self._open_editor()
            return self._editor.read(typed)

    def _open_editor(self) -> "Editor":
        """The import is a third of the start, so the user may begin before it. The keys wait."""
        bold = "\x1b[1m" if os.environ.get("NO_COLOR") else "\x1b[1;36m"
        write(sys.stderr, f"{keyboard.MARK_PASTES}{bold}>\x1b[0m ")
        try:
            from arcli.terminal.repl.editor import Editor

            editor = Editor(self._chat)
        except BaseException:
            write(sys.stderr, f"{keyboard.UNMARK_PASTES}\n")
            raise
        write(sys.stderr, "\r")
        self._chat.warm_up()  # Only now, as it would slow that import.
        return editor

    def _waiting(self) -> str:
        if sys.platform == "win32" or not select.select([self._keys], [], [], 0)[0]:
            return ""
        # A terminal that was gathering lines has made Enter a line feed, and Ctrl-D a null.
        keys = keyboard.read_waiting(self._keys)
        return keys.replace("\r\n", "\r").replace("\n", "\r").replace("\0", "\x04")

    def _read_plainly(self, typed: str) -> str:
        """With only the terminal's own line editing. Lines that arrive at once are one message."""
        write(sys.stderr, "> " + printable("\n".join(typed.splitlines())))
        line = None
        try:
            line = keyboard.read_line(self._keys)
        finally:
            if line is None:
                write(sys.stderr, "\n")
        if line is None:
            raise EOFError
        text = keyboard.as_text(typed + line)
        # This terminal does not mark pastes, but nobody types several lines at once.
        if "\n" in text.strip():
            return without_mentions(text, [text])
        return text


def _as_paste(keys: str) -> str:
    """Several lines that came at once are one message, and wait for an Enter."""
    text = keys.rstrip("\r\x04")
    if "\r" not in text or keyboard.PASTE_START in text:
        return keys
    return keyboard.PASTE_START + text + keyboard.PASTE_END


def piped_lines() -> Iterator[str]:
    if sys.stdin is None:
        return
    source = cast("BufferedReader", sys.stdin.buffer)
    # This tells only where lines end. What is not valid in it is decoded line by line.
    encoding = json.detect_encoding(source.peek(4)[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    lines = TextIOWrapper(source, encoding, errors=errors)
    while line := lines.readline(MAX_TEXT_BYTES + 1):
        if len(line) > MAX_TEXT_BYTES:
            raise SetupError("A piped line is longer than 10 MiB.", "Send less.")
        if line.strip():
            yield decode_for_user(line.rstrip().encode(errors="surrogateescape"), "A piped line")
