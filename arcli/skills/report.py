"""The problems of one file, each with the edits that would mend it."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic, Severity
from arcli.core.node import Node
from arcli.skills.credentials import mask_credentials


class Place(NamedTuple):
    line: int = 1
    column: int = 1
    length: int = 1
    # Of what goes on over several lines: the line on which it ends.
    last_line: int = 0

    @classmethod
    def of(cls, node: Node) -> "Place":
        return cls(node.line, node.column, len(node.written or " "))


class Edit(NamedTuple):
    """Put `text` in place of `line[start:end]`. An `end` of None takes the line break too."""

    line: int
    start: int
    end: int | None
    text: str


@dataclass
class FileReport:
    """One file's text, and what was found in it. A skill's files may share `diagnostics`."""

    path: str
    text: str = ""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    edits: dict[Diagnostic, tuple[Edit, ...]] = field(default_factory=dict)
    # The file's bytes if they are UTF-8, as some searches are quicker in those than in `text`.
    utf8: bytes = b""

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, number: int) -> str:
        return "".join(self._lines[number - 1 : number])

    @cached_property
    def _shown_lines(self) -> list[str]:
        """The lines as they may be quoted: without credentials."""
        return mask_credentials(self.text).split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines)]

    def place(self, start: int, end: int) -> Place:
        """Where a slice of `text` is, up to the end of its first line."""
        line = bisect(self._line_starts, start)
        last_line = bisect(self._line_starts, end - 1)
        column = start - self._line_starts[line - 1] + 1
        end = min(end, self._line_starts[line] - 1)
        return Place(line, column, max(end - start, 1), last_line)

    def add(
        self,
        severity: Severity,
        code: str,
        place: Place,
        message: str,
        remedy: str,
        edits: Iterable[Edit] = (),
        *,
        fixable: bool = False,
    ) -> None:
        """`fixable` marks a problem that is mended by other means than edits to the text."""
        line, column, length, last_line = place
        shown = "".join(self._shown_lines[line - 1 : line])
        length = max(min(length, len(shown) - column + 1), 1)
        message = mask_credentials(message)
        remedy = mask_credentials(remedy)
        later = tuple(self._shown_lines[line:last_line])
        found = Diagnostic(
            self.path, line, column, code, severity, message, remedy, length, shown, later
        )
        self.diagnostics.append(found)
        edits = tuple(edits)
        if edits or fixable:
            self.edits[found] = edits


def apply_edits(lines: list[str], edits: Iterable[Edit]) -> list[str]:
    """The lines after edits that do not overlap."""
    edited = list(lines)
    for number, start, end, text in sorted(edits, key=lambda edit: edit[:2], reverse=True):
        line = edited[number - 1]
        rest = "" if end is None else line[end:]
        edited[number - 1] = line[:start] + text + rest
    return edited
