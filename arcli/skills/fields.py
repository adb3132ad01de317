"""The keys of a skill's frontmatter, and what the Agent Skills specification asks of them."""

import re
import unicodedata
from functools import lru_cache

from arcli.core.node import Node
from arcli.core.text import nearest
from arcli.skills.repairs import quoted
from arcli.skills.report import Edit, FileReport, Place

REQUIRED_KEYS = ("name", "description")
SPECIFIED_KEYS = (*REQUIRED_KEYS, "license", "compatibility", "metadata", "allowed-tools")
# Read by Claude Code, Copilot, Cursor and other hosts, or by the catalogs that list skills.
VENDOR_KEYS = (
    *("agent", "argument-hint", "arguments", "background", "context", "disable-model-invocation"),
    *("disallowed-tools", "effort", "hooks", "mode", "model", "paths", "shell", "user-invocable"),
    *("when_to_use", "alwaysApply", "globs", "tools", "triggers", "dependencies", "platforms"),
    *("author", "category", "homepage", "keywords", "repository", "source", "tags", "version"),
)
LONGEST = {"name": 64, "description": 1024, "compatibility": 500}

_PLAIN_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_KNOWN_KEYS = frozenset(SPECIFIED_KEYS + VENDOR_KEYS)


def read_fields(root: Node, report: FileReport) -> dict[str, Node]:
    """The entries by key, where `Name` counts as `name` and `allowed_tools` as `allowed-tools`."""
    fields = {str(key): node for key, node in root.children.items()}
    misspelt = set()
    for key in [key for key in fields if key not in _KNOWN_KEYS]:
        meant = _meant_key(key)
        written = fields[key].key
        if meant is None or meant in fields or meant in misspelt or written is None:
            continue
        same_letters = _letters(key) == _letters(meant)
        message = f"Other tools do not read `{key}` as `{meant}`."
        if not same_letters:
            message = f"`{key}` looks like a misspelling of `{meant}`."
        report.add(
            "error" if meant in REQUIRED_KEYS else "warning",
            "misspelt-key",
            Place.of(written),
            message,
            f"Write `{meant}`.",
            replacement(written, meant, report),
        )
        misspelt.add(meant)
        node = fields.pop(key)
        if same_letters:
            fields[meant] = node
    for key in REQUIRED_KEYS:
        if key not in fields and key not in misspelt:
            fields[key] = root[key]
    return fields


def required_text(key: str, node: Node, report: FileReport, default: str = "") -> str:
    """The value as it was written, or "" after reporting why there is none."""
    text = node.written
    if text is None and node.given:
        # `[draft]` is a list to YAML, and plainly text to its author.
        line = report.line(node.line)
        text = line[node.column - 1 :].strip()
        bracketed = text[:1] + text[-1:] in ("[]", "{}")
        edits = []
        if bracketed and not _is_structured(node):
            edits.append(Edit(node.line, node.column - 1, len(line), quoted(text)))
        shape = "a list" if isinstance(node.value, list) else "a mapping"
        message = f"`{key}` must be text, not {shape}."
        remedy = "Put the value in double quotes."
        report.add("error", "wrong-type", Place.of(node), message, remedy, edits)
        if bracketed:
            return text
        return ""
    if text and text.strip() and (node.given or key == "name"):
        return text.strip()
    remedy = f"Add `name: {default or '...'}`."
    if key == "description":
        remedy = "Add `description:` with what the skill does and when to use it."
    if node.key:
        report.add("error", "missing-key", Place.of(node.key), f"`{key}` is empty.", remedy)
    else:
        addable = default and node.column == 1 and node.line > 1
        edits = [Edit(node.line, 0, 0, f"{key}: {default}\n")] if addable else []
        report.add("error", "missing-key", Place(), f"`{key}` is missing.", remedy, edits)
    return ""


def _is_structured(node: Node) -> bool:
    """Whether a value in brackets is a real list or mapping, such as `{en: Reports}`."""
    if isinstance(node.value, dict):
        return any(child.given for child in node.children.values())
    return any(child.written is None for child in node.children.values())


def check_lengths(fields: dict[str, Node], report: FileReport) -> None:
    for key, longest in LONGEST.items():
        node = fields.get(key)
        if node is None or not node.written:
            continue
        length = len(node.written)
        if key == "name":
            length = len(normal(node.written))
        if length > longest:
            message = f"`{key}` has {length:,} characters, and at most {longest:,} are allowed."
            report.add("error", "too-long", Place.of(node), message, "Shorten it.")


def name_fault(name: str) -> str | None:
    """What the specification has against the characters of a name."""
    if _PLAIN_NAME.fullmatch(name):
        return None
    name = normal(name)
    odd = next((char for char in name if not char.isalnum() and char != "-"), None)
    if odd:
        what = "a space" if odd == " " else f"`{odd}`"
        return f"holds {what}, and only letters, digits and hyphens are allowed"
    if name != name.lower():
        return "must be in lower case"
    if name.startswith("-") or name.endswith("-"):
        return "must not start or end with a hyphen"
    if "--" in name:
        return "must not have two hyphens in a row"
    return None


def styled_name(name: str, folder: str = "") -> str:
    """The nearest name that is allowed, which is the folder's if only punctuation differs."""
    if folder and not name_fault(folder) and _letters(name) == _letters(folder):
        return folder
    return re.sub(r"[\W_]+", "-", normal(name).lower()).strip("-")


def normal(name: str) -> str:
    # macOS may store an accented letter in a folder's name as two characters.
    return unicodedata.normalize("NFKC", name)


def replacement(node: Node, text: str, report: FileReport) -> list[Edit]:
    """The edit that swaps a scalar for `text`, if it is written on one line without escapes."""
    line = report.line(node.line)
    start = line.find(node.written, node.column - 1) if node.written else -1
    if start not in (node.column - 1, node.column) or start < 0 or "\\" in line[start:]:
        return []
    return [Edit(node.line, start, start + len(node.written or ""), text)]


@lru_cache(maxsize=1024)
def _meant_key(key: str) -> str | None:
    letters = _letters(key)
    for known in _KNOWN_KEYS:
        if _letters(known) == letters and (known in SPECIFIED_KEYS or not known.isalpha()):
            return known
    if letters == "desc":
        return "description"
    # Only a slip of a letter or two: `filename` and `descriptions-url` are keys of their own.
    close = nearest(key, (*SPECIFIED_KEYS, *(known for known in VENDOR_KEYS if "-" in known)))
    if not close or abs(len(close) - len(key)) > 1 or close[0] != letters[:1]:
        return None
    if len(set(close) ^ set(key.lower())) > 2:
        return None
    return close


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", normal(text).lower())
