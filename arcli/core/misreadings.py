"""Warnings for text that YAML and JSON read otherwise than its author most likely meant."""

import re
from collections.abc import Sequence

import yaml

from arcli.core.node import Node

# The keys of agents, Agent Spec documents and tests that take prose, or a list of it.
_TEXT_KEYS = frozenset(
    {
        *("prompt", "system_prompt", "description", "instructions", "reply", "replace"),
        *("examples", "stop", "query", "say", "turns", "ignore", "fails"),
        *("contains", "not_contains", "matches"),
    }
)
# Below these, the author chooses the keys, and any text may be prose.
_DATA_KEYS = frozenset({"inputs", "results", "with", "output", "default"})
_NAME_KEYS = frozenset({"tool", "type", "format", "required"})
_TYPE_NAMES = frozenset({"string", "integer", "number", "boolean", "array", "object"})

# A comment has two spaces before its `#`, a space after it, or a marker word. `# 12` is a number.
_CUT_TEXT = re.compile(r" (#(?!#|TODO|FIXME|NOTE|XXX|noqa)\S.*|# \d+\W*)")
# `C:\temp` and `D:\new`, once their escapes are read. `Q:` and `A:` often end a line of a prompt.
_ESCAPED_PATH = re.compile(r"\b[C-PR-Z]:[\x00-\x1f\x85\xa0\u2028\u2029][a-z]{2}")
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")


class Misreadings:
    """Checks the scalars of one file."""

    def __init__(self, text: str) -> None:
        self._lines: list[str] = []
        if " #" in text:
            self._lines = _LINE_BREAK.split(text)

    def check(self, node: Node, event: yaml.ScalarEvent, keys: Sequence[str]) -> None:
        """`keys` lead from the top of the file to the node."""
        if event.style == '"':
            _check_path(node, event.value)
        elif not event.style and self._lines and event.end_mark and _is_free_text(node, keys):
            self._check_comment(node, event.end_mark.line, event.end_mark.column)

    def _check_comment(self, node: Node, line: int, column: int) -> None:
        written = "".join(self._lines[line : line + 1])
        cut = _CUT_TEXT.fullmatch(written[column:].rstrip())
        if not cut:
            return
        place = Node(node.source, cut[1], line + 1, column + 2, cut[1])
        message = "YAML reads ` #` as the start of a comment, so the text ends before it."
        remedy = "Put the whole text in quotes. If it is a comment, put two spaces before the `#`."
        place.report("warning", "cut-text", message, remedy)


def _is_free_text(node: Node, keys: Sequence[str]) -> bool:
    if not keys:
        return False
    if keys[-1] in _TEXT_KEYS or keys[-2:] == ["cases", "name"]:
        return True
    if keys[-1] in _NAME_KEYS or _DATA_KEYS.isdisjoint(keys):
        return False
    return isinstance(node.value, str | None) and node.value not in _TYPE_NAMES


def _check_path(node: Node, text: str) -> None:
    path = _ESCAPED_PATH.search(text)
    if path:
        message = (
            f"The backslash after `{path[0][:2]}` is read as an escape, not as part of a path."
        )
        node.report("warning", "escaped-path", message, r"Write each backslash as \\.")
