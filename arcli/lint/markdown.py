"""Just enough of Markdown to tell what surrounds a place: its line, and any code block."""

import re
from bisect import bisect
from typing import NamedTuple

_FENCE = r"(?m)^[ \t>]*(`{3,}|~{3,})([^\n]*)"
# How far back a line is read, so that one huge line does not make the work quadratic.
_MOST_CONTEXT = 500


class CodeBlock(NamedTuple):
    start: int
    end: int
    language: str


class MarkdownText:
    """A Markdown text and its fenced code blocks, from `start` on."""

    def __init__(self, text: str, start: int = 0) -> None:
        self.text = text
        self.blocks: list[CodeBlock] = []
        opening = None
        for fence in re.compile(_FENCE).finditer(text, start):
            if opening is None:
                if "`" not in fence[2]:
                    opening = fence
            elif fence[1].startswith(opening[1]) and not fence[2].strip():
                self._add_block(opening, fence.end())
                opening = None
        if opening:
            self._add_block(opening, len(text))

    def _add_block(self, opening: re.Match[str], end: int) -> None:
        self.blocks.append(CodeBlock(opening.start(), end, opening[2].strip().lower()))

    def block_at(self, index: int) -> CodeBlock | None:
        position = bisect(self.blocks, index, key=lambda block: block.start)
        if position and index < self.blocks[position - 1].end:
            return self.blocks[position - 1]
        return None

    def before(self, index: int) -> str:
        """The part of a place's line that comes before it."""
        return self.text[max(index - _MOST_CONTEXT, 0) : index].rpartition("\n")[2]

    def is_code(self, index: int) -> bool:
        """Whether a place is in a code block or between backticks."""
        return self.block_at(index) is not None or self.before(index).count("`") % 2 == 1
