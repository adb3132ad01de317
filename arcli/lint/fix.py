"""Mending a SKILL.md in place, changing only the characters at fault."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from arcli.core.files import shown_path, write_atomically
from arcli.lint.frontmatter import check_frontmatter
from arcli.skills.credentials import mask_credentials
from arcli.skills.discovery import FILE_NAME, SkillFile
from arcli.skills.document import Document, decode_document
from arcli.skills.report import apply_edits

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# One repair can uncover another, but never many in a row.
_MOST_PASSES = 10


@dataclass(frozen=True, slots=True)
class Fix:
    path: Path
    new_path: Path
    before: str
    after: str
    encoding: str
    new_encoding: str

    def apply(self) -> None:
        if (self.before, self.encoding) != (self.after, self.new_encoding):
            write_atomically(self.path, self.after.encode(self.new_encoding))
        if self.new_path != self.path:
            self.path.rename(self.new_path)

    def diff(self) -> str:
        old, new = shown_path(self.path), shown_path(self.new_path)
        before, after = (_LINE.findall(mask_credentials(t)) for t in (self.before, self.after))
        lines = [line.rstrip("\r\n") for line in unified_diff(before, after, old, new)]
        if old != new:
            lines.insert(0, f"rename {old} to {new}")
        if self.encoding != self.new_encoding:
            lines.insert(0, f"convert {old} from {self.encoding} to {self.new_encoding}")
        return "\n".join(lines)


def plan_fix(file: SkillFile, rules: Collection[str]) -> Fix:
    """What the chosen rules would do to a file that has a fixable finding. Nothing is written."""
    path = Path(file.path)
    data = path.read_bytes()
    encoding = decode_document(data, file).encoding or "utf-8"
    before = after = data.decode(encoding)
    for _ in range(_MOST_PASSES):
        mended = _mend(after, decode_document(after.encode(), file), rules)
        if mended == after:
            break
        after = mended
    new_path = path.with_name(FILE_NAME)
    is_free = not new_path.exists() or new_path.samefile(path)
    renames = file.folder and "file-name" in rules and is_free
    new_encoding = "utf-8" if "encoding" in rules else encoding
    return Fix(path, new_path if renames else path, before, after, encoding, new_encoding)


def _mend(text: str, document: Document, rules: Collection[str]) -> str:
    check_frontmatter(document, strict=False)
    lines = _LINE.findall(text)
    line_end = "\r\n" if "\r\n" in text[:500] else "\n"
    chosen, touched = [], set[int]()
    for found, edits in document.report.edits.items():
        # A later edit to the same line may count columns from after the earlier one.
        numbers = {edit.line for edit in edits}
        if found.code in rules and numbers.isdisjoint(touched):
            chosen += [edit._replace(text=edit.text.replace("\n", line_end)) for edit in edits]
        touched |= numbers
    return "".join(apply_edits(lines, chosen))
