"""Where in its file each part of an agent was written, for problems that show up later."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from arcli.core.errors import DefinitionError
from arcli.core.files import read_text
from arcli.core.node import Node, Source

T = TypeVar("T")


@dataclass
class Places:
    source: Source
    # Other files that hold a part of it, such as its prompt.
    files: list[Path] = field(default_factory=list)
    _noted: list[tuple[str, object, Node]] = field(default_factory=list)

    def note(self, key: str, entry: T, node: Node) -> T:
        self._noted.append((key, entry, node))
        return entry

    def of(self, key: str, entry: Any, word: str = "") -> Node:
        """The entry's node. In Python, where there is none, the place where `word` stands."""
        for noted_key, noted, node in reversed(self._noted):
            if noted_key == key and (noted is entry or (isinstance(entry, str) and noted == entry)):
                return node
        keyword = find_text(Node(self.source, None), key)
        return find_text(keyword, word or (entry if isinstance(entry, str) else key))


def find_text(start: Node, wanted: str) -> Node:
    """The first place at or after `start` where the file holds `wanted`, or else `start`."""
    try:
        lines = read_text(Path(start.source.path)).split("\n")
    except DefinitionError:
        return start
    for number, line in enumerate(lines[start.line - 1 :], start.line):
        column = line.find(wanted, start.column - 1 if number == start.line else 0)
        if column >= 0:
            return Node(start.source, wanted, number, column + 1, wanted)
    return start


def report_within(node: Node, text: str, code: str, message: str, remedy: str) -> None:
    """Report an error at a piece of a long value, such as a placeholder in a prompt."""
    find_text(node, text).error(code, message, remedy)
