"""Checks of a skill's text: its length, and what should not be in it."""

import re
import unicodedata

from arcli.skills.credentials import find_credentials
from arcli.skills.document import Document
from arcli.skills.report import Place, Report

MOST_BODY_LINES = 500
# One is enough to show that a file needs reading, and a binary dump would give thousands.
MOST_PER_FILE = 20

_HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e"
    "\u2060-\u2064\u2066-\u2069\u3164\ufeff\U000e0000-\U000e01ef]+"
)
_HIDDEN_ASCII = bytes([*range(9), 0x0B, *range(0x0E, 0x20), 0x7F])
# Emoji and many scripts are spelt with joiners and direction marks.
_JOINERS = "\u200c\u200d\u200e\u200f\u061c"
_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f")
_ASCII = bytes(set(range(0x80)) - set(_HIDDEN_ASCII))


def check_body(document: Document) -> None:
    if not document.body_start:
        return
    report, body = document.report, document.body.strip()
    fence = report.text.count("\n", 0, document.body_start - 1) + 1
    if not body:
        message, remedy = "The skill has no instructions.", "Write them below the frontmatter."
        report.add("warning", "empty-body", Place(fence, 1, 3), message, remedy)
    elif (lines := body.count("\n") + 1) > MOST_BODY_LINES:
        message = f"The body has {lines:,} lines, and the advised most is {MOST_BODY_LINES}."
        remedy = "Move detail to files in references/, which the model reads only when needed."
        report.add("warning", "long-body", Place(fence + MOST_BODY_LINES + 1), message, remedy)


def check_text(report: Report) -> None:
    """These apply to bundled files as much as to SKILL.md."""
    for kind, start, end in list(find_credentials(report.text))[:MOST_PER_FILE]:
        message, remedy = f"This looks like {kind}.", "Revoke it, and read it from the environment."
        report.add("warning", "credential", report.place(start, end), message, remedy)
    if has_hidden(report.text):
        _report_hidden(report)


def has_hidden(text: str) -> bool:
    # Dropping the ordinary bytes first is several times quicker than searching them.
    return bool(_HIDDEN.search(text.encode().translate(None, _ASCII).decode()))


def _report_hidden(report: Report) -> None:
    lines: set[int] = set()
    for match in _HIDDEN.finditer(report.text):
        if _is_spelling(match) or (place := report.place(*match.span())).line in lines:
            continue
        char = match[0][0]
        name = unicodedata.name(char, "a control character").lower()
        message = f"U+{ord(char):04X} ({name}) is hidden from readers, and not from the model."
        report.add("warning", "hidden-character", place, message, "Remove it.")
        lines.add(place.line)
        if len(lines) == MOST_PER_FILE:
            return


def _is_spelling(match: re.Match[str]) -> bool:
    text, (start, end) = match.string, match.span()
    if len(match[0]) > 1:
        flag = _FLAG.match(text, max(start - 1, 0))
        return flag is not None and flag.end() == end
    in_other_script = (
        not text[max(start - 2, 0) : start].isascii() or not text[end : end + 1].isascii()
    )
    return in_other_script and (match[0] in _JOINERS or match[0] >= "\U000e0100")
