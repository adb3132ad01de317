"""The `arcli` command: its table of subcommands, and what becomes of an error."""

import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from arcli.core.errors import ArcliError, Terminated
from arcli.core.version import __version__

# Each is a module in `commands` that holds a `command` function or a `group` of them.
COMMANDS = ("init", "run", "chat", "test", "skills", "agents", "sessions", "doctor")

_EXAMPLES = """\b
Examples:
  arcli init my-agents            start a project with working examples
  arcli run math "What is 2^40?"  ask an agent once
  arcli chat -m local             chat with a small model, no key needed
  arcli skills lint --fix         check and repair SKILL.md files
  arcli test                      replay the recorded tests, offline
"""


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"arcli {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with errors.")] = False,
) -> None:
    """Write, check, chat with and test LLM agents and their skills."""


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """`AGENT [MESSAGE]`, as manuals write it, where typer has `{agent} [message]`."""
        return [piece.strip("{}").upper() for piece in super().collect_usage_pieces(ctx)]


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="arcli",
        epilog=_EXAMPLES,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_options)
    for name in names:
        module = import_module(f"arcli.terminal.commands.{name}")
        if hasattr(module, "group"):
            app.add_typer(module.group, name=name, no_args_is_help=True)
        else:
            app.command(name)(module.command)
    for holder in (app, *(group.typer_instance for group in app.registered_groups)):
        for command in holder.registered_commands if holder else ():
            command.cls = _Command
    return app


def run(arguments: list[str]) -> None:
    # `--debug` is taken anywhere, as it is usually added to the end of a command that failed.
    options_end = arguments.index("--") if "--" in arguments else len(arguments)
    debug = "--debug" in arguments[:options_end]
    if debug:
        arguments.remove("--debug")
    # Building only the command that was asked for shortens every start.
    names = (arguments[0],) if arguments and arguments[0] in COMMANDS else COMMANDS
    _exit_on_signals()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # An ASCII locale is nearly always an unset one, in front of a UTF-8 reader.
            is_ascii = stream.encoding.lower() in ("ascii", "ansi_x3.4-1968")
            stream.reconfigure(encoding="utf-8" if is_ascii else None, errors="replace")
    try:
        build_app(names)(arguments, prog_name="arcli")
    except BrokenPipeError:
        # The reader has gone, as `head` does; keep Python from failing again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ArcliError, OSError) as error:
        sys.exit(_report(error, debug))


def _exit_on_signals() -> None:
    """Unwind instead of dying, so that commands and servers that we started are ended too."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _terminate)


def _terminate(number: int, frame: object) -> None:
    raise Terminated(128 + number)


def _report(error: ArcliError | OSError, debug: bool) -> int:
    from arcli.core.secrets import redact
    from arcli.terminal.output import say
    from arcli.terminal.problems import exit_code, print_error

    if debug:
        import traceback

        say(redact("".join(traceback.format_exception(error))), stderr=True)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its rights and the free space on its disk."
        error = ArcliError(f"{place}{error.strerror or error}.", remedy)
    print_error(error)
    return exit_code(error)
