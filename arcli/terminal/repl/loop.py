"""Read a line, act on it, and go on whatever became of it."""

import sys
from collections.abc import Sequence
from contextlib import closing, redirect_stdout, suppress

from arcli.core.errors import ArcliError, describe
from arcli.sessions.database import StoreError
from arcli.sessions.store import Store
from arcli.terminal.launch import Flags, launch
from arcli.terminal.output import can_ask, say
from arcli.terminal.problems import exit_code, print_error
from arcli.terminal.repl.chat import Chat, check_model
from arcli.terminal.repl.commands import dispatch
from arcli.terminal.repl.reading import Prompt, piped_lines


def run_chat(flags: Flags, skills: Sequence[str]) -> int:
    """Chat until the user leaves, and give the exit code."""
    with closing(Store()) as store:
        started = launch(flags, store)
        started.require_model()
        check_model(started)
        for name in skills:
            started.conversation.load_skill(name)
        chat = Chat(started, interactive=can_ask())
        chat.complete_inputs()
        if chat.interactive:
            return _converse(chat)
        return _answer_lines(chat)


def _answer_lines(chat: Chat) -> int:
    worst = 0
    # Only answers may reach stdout, and `chat` has kept hold of it for them.
    with redirect_stdout(sys.stderr):
        for line in piped_lines():
            worst = max(worst, attempt(chat, line))
            if chat.over:
                break
    return worst


def _converse(chat: Chat) -> int:
    chat.greet()
    say("", stderr=True)
    prompt = Prompt(chat)
    while not chat.over:
        try:
            line = prompt.read()
            if line:
                say("", stderr=True)
                try:
                    attempt(chat, line)
                finally:
                    _remember(chat, line)
                    if not chat.over:
                        say("", stderr=True)
        except KeyboardInterrupt:
            continue
        except EOFError:
            break
    chat.launch.save()
    chat.say_how_to_resume()
    return 0


def attempt(chat: Chat, line: str) -> int:
    """Act on a line, show any failure, and give the exit code that it would earn."""
    chat.may_keep_line = not chat.state.agent.filter_input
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
    writer = chat.launch.saver.writer
    if chat.may_keep_line and not chat.launch.saver.is_behind:
        with suppress(StoreError):  # Saving the session reports it.
            writer.store.add_prompt(writer.id, line)
