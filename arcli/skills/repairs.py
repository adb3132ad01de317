"""Frontmatter as people write it: finding values that YAML would refuse or cut short.

Every repair stays within its lines, so places in the repaired text are places in the file.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from arcli.core.errors import DefinitionError
from arcli.core.text import nearest
from arcli.core.yamlfile import parse_yaml
from arcli.skills.report import Edit, FileReport, Place, apply_edits

_ENTRY = re.compile(r"( *(?:- +)*)([\w.-]+) *:(?:[ \t]+|$)")
# With no space, a no-break space, or the full-width colon of a Chinese or Japanese keyboard.
_ODD_COLON = re.compile(
    r"(?:(?i:name|description|license|compatibility)(?=:\S|\uff1a)| *[\w-]+(?=:\xa0))(.[ \xa0]*)"
)
_BLOCK = re.compile(r"[|>][-+\d]{0,2}\s*(?:#.*)?$")
_ALIAS = re.compile(r"\*([\w-]+)\s*(?:#.*)?$")
# `last updated: ...` is a key of several words, and `Use when: ...` is more of a description.
_WORDY_KEY = re.compile(r"(?![Uu]se |USE |[Tt]rigger)\w+ \w+:(?: |$)")
_NESTED_KEY = re.compile(r"(?!- )([^:#]+):(?:[ \t]|$)")
_HASH = re.compile(r"[ \t]#")
_COMMENT = re.compile(r"(?:(?<=[ \t.!?\"'])[ \t])#(?: |$)")
_MISREAD_START = re.compile(r"![^!\s]*\s|&\s")
_ENCLOSED = re.compile(r"([\"']).+\1", re.DOTALL)
_QUOTED_WORDS = re.compile(r"([\"'])[^\"']*\w\1\s.*\s\1", re.DOTALL)
_USUAL_KEYS = ("name", "license", "compatibility", "metadata", "allowed-tools", "version")
_PROSE_KEYS = ("description", "desc", "compatibility", "when_to_use")


class _TypedValue(NamedTuple):
    """A key's value as it was typed. Each piece is a line's number, a column and the text there."""

    key: str
    line: int
    pieces: list[tuple[int, int, str]]


def repair(lines: list[str], report: FileReport) -> list[str]:
    """Report what needs mending in the lines up to the closing fence, and return them mended."""
    lines = apply_edits(lines, _spacing_edits(lines, report))
    edits = [edit for value in _values(lines) for edit in _value_edits(value, report)]
    return apply_edits(lines, edits)


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def _spacing_edits(lines: list[str], report: FileReport) -> Iterator[Edit]:
    block_indent = None
    for number, line in enumerate(lines, 1):
        indent = len(line) - len(line.lstrip(" \t\xa0"))
        if block_indent is not None and line.startswith(" " * (block_indent + 1)):
            continue
        entry = _ENTRY.match(line)
        odd_colon = _ODD_COLON.match(line)
        if entry:
            block_indent = len(entry[1]) if _BLOCK.match(line, entry.end()) else None
        is_structure = not line.startswith(" ") or _ENTRY.match(line, indent)
        if line[:indent].strip(" ") and line.strip() and is_structure:
            edit = Edit(number, 0, indent, line[:indent].expandtabs(2).replace("\xa0", " "))
            place = Place(number, 1, indent)
            remedy = "Indent with spaces."
            message = "YAML does not allow a tab or a no-break space as indentation."
        elif odd_colon:
            edit = Edit(number, *odd_colon.span(1), ": ")
            place = Place(number, odd_colon.start(1) + 1)
            remedy = "Write `: ` here."
            message = "YAML takes this as a key only with a plain colon and a plain space after it."
        elif entry and "\t" in entry[0] and entry.end() < len(line):
            edit = Edit(number, line.index(":") + 1, entry.end(), " ")
            place = Place(number, edit.start + 1)
            remedy = "Use a space."
            message = "Many YAML parsers refuse a tab after a key."
        else:
            continue
        report.add("error", "yaml-syntax", place, message, remedy, [edit])
        yield edit


def _values(lines: list[str]) -> Iterator[_TypedValue]:
    """Each value that is meant as text, with the lines that continue it."""
    index = 0
    while index < len(lines):
        entry = _ENTRY.match(lines[index])
        index += 1
        if not entry:
            continue
        indent = len(entry[1])
        key = entry[2]
        first = entry.string[entry.end() :].rstrip(" \t")
        line = index
        pieces = []
        if first and not first.startswith("# "):
            pieces.append((index, entry.end(), first))
        elif indent or not _is_prose(key):
            continue
        while index < len(lines) and _continues(lines, index, indent):
            text = lines[index].lstrip(" \t")
            if text:
                pieces.append((index + 1, len(lines[index]) - len(text), text.rstrip(" \t")))
            index += 1
        is_block = _BLOCK.match(first)
        while not is_block and len(pieces) > 1 and pieces[-1][2].startswith("# "):
            pieces.pop()
        if not pieces:
            continue
        value = _TypedValue(key, line, pieces)
        if key.lower() == "compatibility" and _nested_keys(value):
            index = line  # Its entries are values of their own.
        else:
            yield value


def _nested_keys(value: _TypedValue) -> list[str]:
    """The keys of a value that starts on a later line and is laid out as a mapping."""
    pieces = [piece for piece in value.pieces if not piece[2].startswith("#")]
    if not pieces or pieces[0][0] == value.line or pieces[0][1] == 0:
        return []
    margin = pieces[0][1]
    entries = [_NESTED_KEY.match(text) for _, column, text in pieces if column <= margin]
    if not entries[0]:
        return []
    return [entry[1] for entry in entries if entry]


def _is_mapping(value: _TypedValue) -> bool:
    """`en: ...` below a description is a mapping, and `Use when: ...` is a sentence."""
    keys = _nested_keys(value)
    if not keys or any(" " in key for key in keys):
        return False
    return len(value.pieces) > 1 or not keys[0][0].isupper()


def _is_prose(key: str) -> bool:
    """A misspelt key counts too, or its repair would make a comment of the value's last words."""
    if key.lower() in _PROSE_KEYS:
        return True
    return key.startswith(("d", "D")) and key.isalpha() and bool(nearest(key, ["description"]))


def _continues(lines: list[str], index: int, indent: int) -> bool:
    line = lines[index]
    if not line.strip() or line.startswith(" " * (indent + 1)):
        return True
    # After a gap, unindented prose is more likely a body whose closing fence is missing.
    follows_text = bool(lines[index - 1].strip())
    is_key = _ENTRY.match(line) or _WORDY_KEY.match(line)
    starts_anew = is_key or line.startswith(("#", "- ", '"', "'", "<<", "? ", "..."))
    return indent == 0 and follows_text and not starts_anew


def _value_edits(value: _TypedValue, report: FileReport) -> list[Edit]:
    edits = []
    margin = max(value.pieces[1][1], 2) if len(value.pieces) > 1 else 2
    for number, column, text in value.pieces:
        if column == 0:
            edits.append(Edit(number, 0, 0, " " * margin))
            message = f"This line continues `{value.key}`, but is not indented."
            place = Place(number, 1, len(text))
            report.add("error", "yaml-syntax", place, message, "Indent it.", edits[-1:])
    first = value.pieces[0][2]
    alias = _ALIAS.match(first)
    # Comments may stand between a key and its list.
    number, _, start = next((p for p in value.pieces if not p[2].startswith("#")), value.pieces[0])
    is_list = start.startswith("- ") and number > value.line
    if _BLOCK.match(first) or is_list or (alias and f"&{alias[1]}" in report.text):
        return edits
    pieces = _without_comment(value)
    fault = _fault(value.key, pieces)
    if not fault:
        return edits
    code, place, message = fault
    quotes = _quote(pieces)
    if _is_mapping(value):
        # It loads as its text, but only the author can say what the file should hold.
        message = f"`{value.key}` must be text, not a mapping."
        report.add("error", "wrong-type", Place(value.line), message, "Write it as a sentence.")
        return quotes + edits
    remedy = "Put the value in double quotes."
    if any('\\"' in edit.text for edit in quotes):
        remedy = 'Put the value in double quotes, and write each `"` inside it as `\\"`.'
    report.add("error", code, place, message, remedy, quotes)
    return quotes + edits


def _without_comment(value: _TypedValue) -> list[tuple[int, int, str]]:
    """In prose, a `#` starts a comment only where it is set off as one. `#42` never does."""
    *above, (number, column, text) = value.pieces
    comment = (_COMMENT if _is_prose(value.key) else _HASH).search(text)
    if comment and _parses(value.pieces) and value.pieces[0][2][0] in "\"'[{":
        return value.pieces
    if comment:
        text = text[: comment.start()].rstrip(" \t")
    return [*above, (number, column, text)]


def _fault(key: str, pieces: list[tuple[int, int, str]]) -> tuple[str, Place, str] | None:
    number, column, first = pieces[0]
    start = Place(number, column + 1)
    parses = _parses(pieces)
    if first[0] in "\"'":
        message = f"The quotes in `{key}` do not enclose the whole value."
        if parses:
            return None
        return ("yaml-syntax", start, message)
    if first[0] in "[{" and parses:
        return None
    if first[0] in "[]{}*`@%>|,#" or _MISREAD_START.match(first) or first.startswith(("- ", "? ")):
        message = f"YAML gives `{first[0]}` a meaning at the start of a value."
        return "yaml-syntax", start, message
    for number, column, text in pieces:
        colon = f"{text} ".find(": ")
        cut = _HASH.search(f" {text}")
        if cut and not 0 <= colon < cut.start():
            lost = text[cut.start() :]
            message = f"YAML takes ` #` as a comment, so other tools lose `{lost}` from `{key}`."
            return "yaml-cut-short", Place(number, column + cut.start() + 1, len(lost)), message
        if colon >= 0 and (not parses or key.lower() == "description"):
            inner = _ENTRY.match(text) if number > start.line else None
            if inner and (not _is_prose(key) or inner[2] in _USUAL_KEYS):
                return None  # A key that is indented by mistake, which quotes would swallow.
            message = f"YAML takes `: ` as the start of a mapping, so other tools refuse `{key}`."
            return "yaml-syntax", Place(number, column + colon + 1), message
    return None


def _parses(pieces: list[tuple[int, int, str]]) -> bool:
    lines = (f"\n {' ' * column}{text}" for _, column, text in pieces[1:])
    try:
        parse_yaml(f"key: {pieces[0][2]}{''.join(lines)}", "")
    except DefinitionError:
        return False
    return True


def _quote(pieces: list[tuple[int, int, str]]) -> list[Edit]:
    whole = "\n".join(text for _, _, text in pieces)
    # In 'It's done' the outer quotes were meant as such. In "Fast" or "slow" they were not.
    if _ENCLOSED.fullmatch(whole) and not _QUOTED_WORDS.match(whole):
        whole = whole[1:-1]
    texts = quoted(whole).split("\n")
    return [
        Edit(number, column, column + len(old), new)
        for (number, column, old), new in zip(pieces, texts, strict=True)
    ]
