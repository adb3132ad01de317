"""The boundary between outside text and the screen: no markup, no control codes."""

import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from arcli.core.secrets import redact
from arcli.core.text import printable
from arcli.terminal.ci_logs import json_without_ci_commands, without_ci_commands
from arcli.terminal.render.lines import print_lines, split

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> "Text":
    """Outside text, safe to print."""
    from rich.text import Text

    return Text(printable(text), style)


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    """Print one message, leaving long lines for the terminal to wrap."""
    print_lines(split([(printable(text), style)]), sys.stderr if stderr else sys.stdout)


def warn(text: str) -> None:
    say(f"warning: {redact(text)}", "yellow", stderr=True)


def print_ci_command(line: str) -> None:
    """Print a `::name::` command of our own. One that its text holds is still defused."""
    print("::" + without_ci_commands(printable(line.removeprefix("::"))), flush=True)


def print_json(data: Any, *, indent: int | None = None) -> None:
    # ASCII only, so that no control character in the data reaches a terminal.
    print(json_without_ci_commands(json.dumps(data, indent=indent, default=str)), flush=True)


def table(*headings: str) -> "Table":
    """The one table style. Fill it with `plain` cells."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    return grid


def can_ask() -> bool:
    """Whether a person is there to answer a question."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
