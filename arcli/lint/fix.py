"""Mending a SKILL.md in place, changing only the characters at fault.

A repair is made only if every other value reads as before, and no new finding is left behind.
"""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic
from arcli.core.files import shown_path, write_atomically
from arcli.core.node import Node
from arcli.lint.frontmatter import check_frontmatter
from arcli.skills.credentials import mask_credentials
from arcli.skills.discovery import FILE_NAME, SkillFile
from arcli.skills.document import Document, decode_document
from arcli.skills.fields import REQUIRED_KEYS
from arcli.skills.report import Edit, apply_edits

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# One repair can uncover another, but never many in a row.
_MOST_PASSES = 10
# Where the repairs are not safe together, this many are tried alone.
_MOST_TRIALS = 20


class FixRules(NamedTuple):
    """What decides a skill's findings, and so its repairs."""

    rules: Collection[str]
    strict: bool = False
    allowed_keys: Collection[str] = ()

    def wants(self, found: Diagnostic) -> bool:
        """Whether a finding is to be reported."""
        if found.code == "misspelt-key" and found.source_line:
            key = found.source_line[found.column - 1 :].partition(":")[0].strip("\"' ")
            if key in self.allowed_keys:
                return False
        return found.code in self.rules


class Fix(NamedTuple):
    """The change to one file. `mended` are the findings that it does away with."""

    path: Path
    new_path: Path
    before: str
    after: str
    encoding: str
    new_encoding: str
    mended: list[Diagnostic]

    def apply(self) -> None:
        if self.before != self.after or self.encoding != self.new_encoding:
            write_atomically(self.path, self.after.encode(self.new_encoding))
        if self.new_path != self.path:
            self.path.rename(self.new_path)

    def diff(self) -> str:
        from difflib import unified_diff

        old = shown_path(self.path)
        new = shown_path(self.new_path)
        before = _LINE.findall(mask_credentials(self.before))
        after = _LINE.findall(mask_credentials(self.after))
        lines = [line.rstrip("\r\n") for line in unified_diff(before, after, old, new)]
        if old != new:
            lines.insert(0, f"rename {old} to {new}")
        if self.encoding != self.new_encoding:
            lines.insert(0, f"convert {old} from {self.encoding} to {self.new_encoding}")
        return "\n".join(lines)


class _CheckedText(NamedTuple):
    """A file's text with its own line ends, and what the linter makes of its frontmatter."""

    text: str
    document: Document


def plan_fix(file: SkillFile, chosen: FixRules) -> Fix:
    """What `--fix` would do to a file that has a fixable finding. Nothing is written."""
    path = Path(file.path)
    data = path.read_bytes()
    original = _checked(data, file, chosen)
    encoding = original.encoding or "utf-8"
    before = data.decode(encoding)
    draft = _mend(_CheckedText(before, original), file, chosen)
    new_encoding = encoding
    if "encoding" in chosen.rules and not _is_damaged_utf8(data):
        new_encoding = "utf-8"
    new_path = path.with_name(FILE_NAME)
    is_free = not new_path.exists() or new_path.samefile(path)
    if not (file.folder and "file-name" in chosen.rules and is_free):
        new_path = path

    left = {(found.code, found.message) for found in draft.document.report.diagnostics}
    done = {"encoding": new_encoding != encoding, "file-name": new_path != path}
    mended = [
        found
        for found in filter(chosen.wants, original.report.edits)
        if done.get(found.code, (found.code, found.message) not in left)
    ]
    return Fix(path, new_path, before, draft.text, encoding, new_encoding, mended)


def _is_damaged_utf8(data: bytes) -> bool:
    """Converting a UTF-8 file for the sake of a stray byte would garble all its other accents."""
    text = data.decode(errors="replace")
    invalid = text.count("\ufffd")
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return 0 < invalid <= valid


def _checked(data: bytes, file: SkillFile, chosen: FixRules) -> Document:
    document = decode_document(data, file)
    check_frontmatter(document, strict=chosen.strict, allowed_keys=chosen.allowed_keys)
    return document


def _mend(start: _CheckedText, file: SkillFile, chosen: FixRules) -> _CheckedText:
    """All the repairs if they are safe together, and otherwise those that are safe alone."""
    draft = start
    for _ in range(_MOST_PASSES):
        edits = [edit for repair in _repairs(draft, chosen) for edit in repair]
        if not edits:
            if not _has_new_findings(start, draft, chosen):
                return draft
            break
        edited = _edited(draft, edits, file, chosen)
        if not _keeps_values(draft.document, edited.document, edits):
            break
        draft = edited

    draft = start
    refused = 0
    for _ in range(_MOST_TRIALS):
        repairs = _repairs(draft, chosen)[refused:]
        if not repairs:
            break
        edited = _edited(draft, repairs[0], file, chosen)
        is_safe = _keeps_values(draft.document, edited.document, repairs[0])
        if is_safe and not _has_new_findings(start, edited, chosen):
            draft = edited
        else:
            refused += 1
    return draft


def _repairs(draft: _CheckedText, chosen: FixRules) -> list[tuple[Edit, ...]]:
    """The edits of each wanted finding, but only of the first on any line.

    A later edit to the same line may count its columns from after the earlier one.
    """
    repairs = []
    touched: set[int] = set()
    for found, edits in draft.document.report.edits.items():
        lines = {edit.line for edit in edits}
        if edits and chosen.wants(found) and lines.isdisjoint(touched):
            repairs.append(edits)
        touched |= lines
    return repairs


def _edited(
    draft: _CheckedText, edits: Collection[Edit], file: SkillFile, chosen: FixRules
) -> _CheckedText:
    line_end = "\r\n" if "\r\n" in draft.text[:500] else "\n"
    edits = [edit._replace(text=edit.text.replace("\n", line_end)) for edit in edits]
    text = "".join(apply_edits(_LINE.findall(draft.text), edits))
    return _CheckedText(text, _checked(text.encode(), file, chosen))


def _has_new_findings(start: _CheckedText, draft: _CheckedText, chosen: FixRules) -> bool:
    def counts(each: _CheckedText) -> Counter[str]:
        findings = filter(chosen.wants, each.document.report.diagnostics)
        return Counter(found.code for found in findings)

    return bool(counts(draft) - counts(start))


def _keeps_values(before: Document, after: Document, edits: Collection[Edit]) -> bool:
    """Whether the body, and each value that the edits are not about, reads as it did."""
    if before.body != after.body:
        return False
    # As arcli reads the file, only the name may change.
    for key, node in before.fields.items():
        is_absent = key in REQUIRED_KEYS and node.key is None
        if key != "name" and not is_absent and _content(node) != _content(after.fields.get(key)):
            return False
    if before.unrepaired is None or not isinstance(before.unrepaired.value, dict):
        return True
    if after.unrepaired is None:
        return False
    # As other tools read it, only the entries on the edited lines may change.
    entries = list(before.unrepaired.children.items())
    starts = [(node.key or node).line for _, node in entries]
    ends = [*starts[1:], before.yaml.count("\n") + 1]
    edited = {edit.line for edit in edits}
    for (name, node), start, end in zip(entries, starts, ends, strict=True):
        # The line after an entry counts too: it may be indented to continue the value.
        is_edited = not edited.isdisjoint(range(start, end + 1))
        if not is_edited and _content(node) != _content(after.unrepaired.children.get(name)):
            return False
    return True


def _content(node: Node | None) -> object:
    """A value with its scalars as they were written, so that quoting one changes nothing."""
    if node is None:
        return None
    if node.written is not None:
        return node.written
    return {key: _content(child) for key, child in node.children.items()}
