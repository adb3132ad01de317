"""Showing diagnostics and errors: the place, the line with a caret under it, and the remedy."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import AgentFailed, ArcliError, DefinitionError, SetupError
from arcli.core.files import read_text, shown_path
from arcli.core.secrets import redact, secret_values
from arcli.core.text import printable
from arcli.terminal.output import say
from arcli.terminal.render.lines import cells, print_lines, split

_COLOURS = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_WIDEST_EXCERPT = 110
# A key that was written into a file, which may be too broken for anybody to have read it.
_WRITTEN_KEY = re.compile(
    r"""((?:api[_-]?key|password|authorization)["']?(?:\s*:\s*["']?|\s*=\s*["']))"""
    r"""([^\s"'{}$][^"',{}$]*)""",
    re.IGNORECASE,
)


def print_diagnostics(diagnostics: Iterable[Diagnostic], *, stderr: bool = False) -> None:
    lines_of = lru_cache(maxsize=1)(_read_lines)
    secrets = secret_values()
    parts = [part for found in diagnostics for part in _parts(_quoted(found, lines_of, secrets))]
    lines = split([(printable(text), style) for text, style in parts])[:-1]
    print_lines(lines, sys.stderr if stderr else sys.stdout)


def print_without_notes(diagnostics: Iterable[Diagnostic]) -> None:
    """Print the errors and warnings to stderr."""
    print_diagnostics((found for found in diagnostics if found.severity != "note"), stderr=True)


def print_error(error: ArcliError) -> None:
    cause = _root(error)
    if isinstance(cause, DefinitionError):
        print_diagnostics(cause.diagnostics, stderr=True)
        return
    if cause is not error and not isinstance(cause, ArcliError):
        from arcli.definitions.python_files import explain

        problem = explain(cause)
        if problem:
            print_diagnostics([problem], stderr=True)
            return
    say(f"error: {redact(error.message)}", "bold red", stderr=True)
    if error.remedy:
        say(redact(error.remedy), stderr=True)


def exit_code(error: ArcliError) -> int:
    return 2 if isinstance(_root(error), SetupError) else 1


def _root(error: ArcliError) -> BaseException:
    if isinstance(error, AgentFailed):
        return error.__cause__ or error
    return error


def _read_lines(path: str) -> list[str]:
    try:
        if Path(path).is_file():
            return read_text(Path(path)).split("\n")
        return []
    except (DefinitionError, OSError):
        return []


def _quoted(
    found: Diagnostic, lines_of: Callable[[str], list[str]], secrets: list[str]
) -> Diagnostic:
    """With its source line, and with any key masked at its own length, so the caret stays put."""
    line = found.source_line
    message = found.message
    if line is None:
        line = "".join(lines_of(found.path)[found.line - 1 : found.line])
    for secret in secrets:
        line, message = (text.replace(secret, "*" * len(secret)) for text in (line, message))
    line = _WRITTEN_KEY.sub(lambda match: match[1] + "*" * len(match[2]), line)
    return replace(found, source_line=line, message=message)


def _parts(found: Diagnostic) -> Iterator[tuple[str, str]]:
    colour = _COLOURS[found.severity]
    margin = " " * len(str(found.line))
    yield f"{found.severity}[{found.code}]", colour
    headline, newline, details = found.message.partition("\n")
    yield f": {headline}", "bold"
    yield f"{newline}{details}\n", ""
    yield f"{margin}--> ", "blue"
    yield f"{shown_path(found.path)}:{found.line}:{found.column}\n", ""
    if found.source_line and found.source_line.strip():
        before, marked, after = _excerpt(found.source_line, found.column - 1, found.length)
        yield f"{found.line} | ", "blue"
        yield f"{before}{marked}{after}\n", ""
        yield f"{margin} | ", "blue"
        yield " " * _width(before) + "^" * max(_width(marked), 1) + "\n", colour
    if found.remedy:
        yield f"{margin} = help: ", "blue"
        yield f"{found.remedy}\n", ""
    yield "\n", ""


def _width(text: str) -> int:
    # Measuring text that is not ASCII imports Rich, which our own ellipsis is not worth.
    return cells(text.replace("…", "."))


def _excerpt(line: str, start: int, length: int) -> tuple[str, str, str]:
    """The marked text with what surrounds it, cut to fit a screen."""
    before = line[:start]
    if len(before) > _WIDEST_EXCERPT - 30:
        before = "…" + before[-40:]
    room = _WIDEST_EXCERPT - len(before)
    rest = line[start : start + room] + ("…" if len(line) > start + room else "")
    before, marked, after = (
        t.replace("\t", "    ") for t in (before, rest[:length], rest[length:])
    )
    return before, marked, after
