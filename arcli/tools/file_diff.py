"""The diff that a user approves."""

import re
from difflib import Match, SequenceMatcher
from itertools import count

from arcli.tools.file_text import LINE_END

# difflib's time grows with the square of the length; past this, a plainer method takes over.
MOST_LINES_FOR_DIFFLIB = 1_000


def unified_diff(before: str | None, after: str, name: str) -> str:
    old = _lines(before or "")
    new = _lines(after)
    short = max(len(old), len(new)) <= MOST_LINES_FOR_DIFFLIB
    matcher = SequenceMatcher(None, old, new) if short else _NearestMatcher(old, new)
    lines = ["--- /dev/null\n" if before is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    for hunk in matcher.get_grouped_opcodes():
        first = hunk[0]
        last = hunk[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@\n")
        for kind, old_start, old_end, new_start, new_end in hunk:
            lines += ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
            if kind != "equal":
                lines += ("+" + line for line in new[new_start:new_end])
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + unended for line in lines)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", LINE_END.sub("\n", text))


def _span(start: int, end: int) -> str:
    length = end - start
    if length == 1:
        return str(end)
    return f"{start + bool(length)},{length}"


class _NearestMatcher(SequenceMatcher[str]):
    """After each difference it goes on from the nearest shared line, which takes linear time."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old = old
        self.new = new

    def get_matching_blocks(self) -> list[Match]:
        old = self.old
        new = self.new
        blocks = []
        i = j = 0
        while shared := self._next_shared(i, j):
            i, j = shared
            while i < len(old) and j < len(new) and old[i] == new[j]:
                i = i + 1
                j = j + 1
            blocks.append(Match(*shared, i - shared[0]))
        return [*blocks, Match(len(old), len(new), 0)]

    def _next_shared(self, old_start: int, new_start: int) -> tuple[int, int] | None:
        in_old: dict[str, int] = {}
        in_new: dict[str, int] = {}
        for i, j in zip(count(old_start), count(new_start)):
            if i >= len(self.old) and j >= len(self.new):
                break
            for lines, at, seen in ((self.old, i, in_old), (self.new, j, in_new)):
                if at < len(lines):
                    seen.setdefault(line := lines[at], at)
                    if line in in_old and line in in_new:
                        return in_old[line], in_new[line]
        return None
