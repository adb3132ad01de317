"""Read a line, act on it, and go on whatever became of it."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, redirect_stdout, suppress
from io import BufferedReader, TextIOWrapper
from typing import cast

from arcli.core.errors import ArcliError, SetupError, describe
from arcli.core.files import MAX_TEXT_BYTES, detect_encoding
from arcli.core.text import printable, well_formed
from arcli.runtime.inspection import load_skill
from arcli.sessions.database import StoreError
from arcli.sessions.store import Store
from arcli.terminal.launch import Flags, launch
from arcli.terminal.output import can_ask, say
from arcli.terminal.problems import exit_code, print_error
from arcli.terminal.render import keyboard
from arcli.terminal.repl.chat import Chat, check_model
from arcli.terminal.repl.commands import dispatch


def run_chat(flags: Flags, skills: Sequence[str]) -> int:
    """Chat until the user leaves, and give the exit code."""
    with closing(Store()) as store:
        started = launch(flags, store)
        started.require_model()
        check_model(started)
        for name in skills:
            load_skill(started.thread, name)
        chat = Chat(started, interactive=can_ask())
        chat.complete_inputs()
        if chat.interactive:
            _converse(chat)
            return 0
        # Only answers may reach stdout, and `chat` has kept hold of it for them.
        with redirect_stdout(sys.stderr):
            return max((_attempt(chat, line) for line in _piped_lines(chat)), default=0)


def _converse(chat: Chat) -> None:
    chat.greet()
    read = _line_reader(chat)
    while not chat.over:
        try:
            line = well_formed(read()).strip("\n").rstrip()
            if line:
                say("", stderr=True)
                try:
                    _attempt(chat, line)
                finally:
                    _remember(chat, line)
                    say("", stderr=True)
        except KeyboardInterrupt:
            continue
        except EOFError:
            break
    chat.launch.save()
    chat.say_how_to_resume()


def _attempt(chat: Chat, line: str) -> int:
    chat.may_keep_line = not chat.thread.agent.filter_input
    try:
        dispatch(chat, line)
    except ArcliError as error:
        print_error(error)
        chat.say_how_to_retry()
        return exit_code(error)
    except BrokenPipeError:
        raise
    except Exception as error:
        # A command can run the author's own prompt function, which a chat is there to mend.
        from arcli.definitions.python_files import user_frames

        if not (isinstance(error, OSError) or user_frames(error)):
            raise
        print_error(ArcliError(describe(error)))
        return 1
    return 0


def _remember(chat: Chat, line: str) -> None:
    recorder = chat.launch.recorder
    if chat.may_keep_line and not chat.launch.unsaved:
        with suppress(StoreError):  # Saving the session reports it.
            recorder.store.add_prompt(recorder.id, line)


def _line_reader(chat: Chat) -> Callable[[], str]:
    if os.environ.get("TERM") in ("dumb", "unknown"):
        read = _read_plainly
    else:
        # Keys that are pressed during this import would be echoed, and then shown again.
        with keyboard.input_mode(sys.stdin.fileno(), typing=False):
            from arcli.terminal.repl.editor import Editor
        read = Editor(chat).read
    chat.warm_up()  # Only now, as it would slow the imports above.
    return lambda: read(chat.launch.prompter.take_typed_ahead())


def _read_plainly(typed_ahead: str) -> str:
    """With only the terminal's own line editing. Lines that arrive at once are one message."""
    keys = sys.stdin.fileno()
    waiting = keyboard.read_waiting(keys, typed_ahead.encode())
    sys.stderr.write("> " + printable("\n".join(waiting.splitlines())))
    sys.stderr.flush()
    if waiting.endswith(("\r", "\n")):
        say("", stderr=True)
        return keyboard.as_text(waiting)
    line = None
    try:
        line = keyboard.read_line(keys)
    finally:
        if line is None:
            say("", stderr=True)
    if line is None:
        raise EOFError
    return keyboard.as_text(waiting + line)


def _piped_lines(chat: Chat) -> Iterator[str]:
    if sys.stdin is None:
        return
    source = cast("BufferedReader", sys.stdin.buffer)
    lines = TextIOWrapper(source, detect_encoding(source.peek(4)[:4]), errors="replace")
    while not chat.over and (line := lines.readline(MAX_TEXT_BYTES + 1)):
        if len(line) > MAX_TEXT_BYTES:
            raise SetupError("A piped line is longer than 10 MiB.", "Send less.")
        if line.strip():
            yield line.rstrip()
