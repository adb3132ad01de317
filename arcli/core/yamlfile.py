"""Reading YAML and JSON into values that remember where they were written."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError
from arcli.core.files import read_text
from arcli.core.node import Node, Source

MAX_DEPTH = 100
MAX_VALUES = 500_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# YAML 1.2's plain scalars, so that `no`, `12:30` and `2026-01-01` stay text.
_CONSTANTS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,200})")
_FLOAT = re.compile(r"[-+]?(?:[0-9]*\.[0-9]+|[0-9]+\.|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
# What JSON allows in a string and YAML does not: an emoji as two escapes, and some raw controls.
_JSON_ONLY = r"\\\\|\\ud[89ab]..\\ud[c-f]..|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"


def read_yaml(path: Path) -> Node:
    """Read a YAML or JSON file. Raises `DefinitionError` if it cannot be parsed."""
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, path: str) -> Node:
    source = Source(path)
    if text.lstrip().startswith(("{", "[")):
        text = _json_as_yaml(text)
    try:
        return _Builder(source, text).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        unclosed = "quoted scalar" in (error.context or "") or "':'" in (error.problem or "")
        if error.context_mark and unclosed:
            mark = error.context_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        cause = " ".join(filter(None, (error.problem, error.context)))
    except yaml.reader.ReaderError as error:
        index = max(text.find(chr(error.character)), 0) if error.character >= 0 else 0
        line, column = _place(text, index)
        cause = error.reason
    raise DefinitionError([_syntax_error(text, path, line, column, cause)])


def _syntax_error(text: str, path: str, line: int, column: int, cause: str) -> Diagnostic:
    """The parser's complaint or, where the line shows one of the usual causes, that cause."""
    written = "".join(text.split("\n")[line - 1 : line])
    remedy = "Indent with spaces, and quote a value that holds `: ` or starts with a symbol."
    if text.lstrip().startswith("{"):
        remedy = "Check the commas, quotes and brackets just before this place."
    if written[column - 1 : column] == "\t":
        cause, remedy = "it is indented with a tab", "Indent with spaces."
    elif written.startswith("```"):
        cause, remedy = "it is wrapped in a Markdown fence", "Remove the ``` lines."
    elif odd := re.search(r"(?m)^ *\u00a0|:\u00a0", text):
        line, column = _place(text, odd.end() - 1)
        cause, remedy = "it has a no-break space where a space is needed", "Type a plain space."
    message = f"The file cannot be parsed: {cause}."
    return Diagnostic(path, line, column, "syntax", "error", message, remedy)


def _place(text: str, index: int) -> tuple[int, int]:
    return text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)


def _json_as_yaml(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        character = json.loads(f'"{match[0]}"')
        return match[0] if character == "\\" else f"\\U{ord(character):08x}"

    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return re.sub(_JSON_ONLY, escaped, text, flags=re.IGNORECASE)


class _Builder:
    """Builds from the parser's events, so that limits hold before any time or stack is spent."""

    def __init__(self, source: Source, text: str) -> None:
        self.source = source
        self.events = yaml.parse(text, Loader=_Loader)
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.values = 0
        self.deepest = 0

    def document(self) -> Node:
        roots = [
            self.build(next(self.events), 0)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise self.refuse(
                roots[1], "The file holds a second document.", "Give it its own file."
            )
        return roots[0] if roots else Node(self.source, None)

    def build(self, event: Any, depth: int) -> Node:
        node = Node(self.source, None, event.start_mark.line + 1, event.start_mark.column + 1)
        values_before, deepest_before = self.values, self.deepest
        self.deepest = depth
        self.values += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"`*{event.anchor}` names no anchor above it."
                raise self.refuse(node, message, "Quote a value that starts with `*`.")
            target, size, height = self.anchors[event.anchor]
            node.value, node.written, node.children = target.value, target.written, target.children
            self.values += size
            self.deepest = depth + height
        if self.deepest > MAX_DEPTH:
            raise self.refuse(node, f"Nested more than {MAX_DEPTH} deep.", "Flatten the data.")
        if self.values > MAX_VALUES:
            message = f"The file expands to more than {MAX_VALUES:,} values."
            raise self.refuse(node, message, "Split it, or use fewer aliases.")
        if isinstance(event, yaml.ScalarEvent):
            node.written = event.value
            plain = not event.style and event.tag != "tag:yaml.org,2002:str"
            node.value = _plain_scalar(event.value) if plain else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            self.fill_list(node, depth)
        elif isinstance(event, yaml.MappingStartEvent):
            self.fill_mapping(node, depth)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = node, self.values - values_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return node

    def fill_list(self, node: Node, depth: int) -> None:
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            node.children[len(node.children)] = self.build(event, depth + 1)
        node.value = [child.value for child in node.children.values()]

    def fill_mapping(self, node: Node, depth: int) -> None:
        merged: dict[str | int, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            is_merge = (
                isinstance(event, yaml.ScalarEvent) and event.value == "<<" and not event.style
            )
            key = self.build(event, depth + 1)
            child = self.build(next(self.events), depth + 1)
            child.key = key
            if key.written is None:
                remedy = "Quote a value that starts with `{{`."
                raise self.refuse(key, "A key must be text.", remedy)
            if is_merge:
                parents = child.children.values() if isinstance(child.value, list) else [child]
                for parent in parents:
                    merged = parent.children | merged
                continue
            if first := node.children.get(key.written):
                line = (first.key or first).line
                message = f"`{key.written}` is already set on line {line}."
                key.error("duplicate-key", message, "Keep one of them.")
            node.children[key.written] = child
        node.children = merged | node.children
        node.value = {name: child.value for name, child in node.children.items()}

    def refuse(self, node: Node, message: str, remedy: str) -> DefinitionError:
        node.error("syntax", message, remedy)
        return DefinitionError(self.source.diagnostics)


def _plain_scalar(text: str) -> Any:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


class ReadableDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if any(line_break in data for line_break in "\x85\u2028\u2029"):
            style = '"'
        elif "\n" in data:
            style = "|"
        elif not isinstance(_plain_scalar(data), str) or data == "<<":
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


ReadableDumper.add_representer(str, ReadableDumper.represent_str)


def dump_yaml(data: Any) -> str:
    """Write plain data for people to read: keys in order, long text as blocks."""
    return yaml.dump(data, Dumper=ReadableDumper, sort_keys=False, allow_unicode=True, width=100)
