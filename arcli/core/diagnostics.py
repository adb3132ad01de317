"""A problem in a user's file, as data."""

from collections.abc import Iterable
from dataclasses import field
from typing import Literal

from arcli.core.frozen import frozen

Severity = Literal["error", "warning", "note"]


@frozen(slots=True)
class Diagnostic:
    """What is wrong, where, and what to do about it. Lines and columns count from 1."""

    path: str
    line: int
    column: int
    code: str
    severity: Severity
    message: str
    remedy: str = ""
    length: int = 1
    # The offending line, for text that cannot be read again from `path` (a zip, a provider).
    source_line: str | None = None
    # The further lines of what was found, by which a change to them is noticed.
    later_lines: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __str__(self) -> str:
        text = f"{self.path}:{self.line}:{self.column}: {self.code} {self.message}"
        if self.remedy:
            return f"{text}\n  {self.remedy}"
        return text


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sort by place, dropping repeats."""
    return sorted(set(diagnostics), key=lambda d: (d.path, d.line, d.column, d.code, d.message))
