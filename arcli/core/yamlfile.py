"""Reading YAML and JSON into values that remember where they were written."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError
from arcli.core.files import read_text
from arcli.core.jsonfile import escape_backslashes, find_fault, json_events
from arcli.core.misreadings import Misreadings
from arcli.core.node import Node, Source
from arcli.core.node_builder import NodeBuilder, plain_scalar

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NO_BREAK_SPACE = re.compile(r"(?m)^ *\u00a0|:\u00a0")
# Inside `{...}` or `[...]`, a comment takes the closing bracket with it.
_BRACKET_IN_COMMENT = re.compile(r"(?m)^[^#\n\[{]*+[\[{][^#\n\]}\"']*+(?<= )#[^\s#][^\n\]}]*+[\]}]")


def read_yaml(path: Path) -> Node:
    """Read a YAML or JSON file. Raises `DefinitionError` if it cannot be parsed.

    Its `source` holds a warning for each value that is probably not read as it was meant.
    """
    return parse_yaml(read_text(path), str(path), warn=True)


def parse_yaml(text: str, path: str, *, warn: bool = False) -> Node:
    """Parse YAML, or JSON if the text is JSON or `path` ends in `.json`."""
    builder = NodeBuilder(Source(path), Misreadings(text) if warn else None)
    is_json_file = path.lower().endswith(".json") and bool(text.strip())
    if is_json_file or text.lstrip().startswith(("{", "[")):
        if find_fault(text) is None:
            return builder.document(json_events(text))
        if is_json_file:
            return _parse_faulty_json(text, builder)
    return _parse_as_yaml(text, builder)


def _parse_faulty_json(text: str, builder: NodeBuilder) -> Node:
    """Earlier releases read JSON files as YAML, so what YAML can read loads with a warning."""
    source = builder.source
    repaired = text
    if text.lstrip().startswith(("{", "[", "#")):
        repaired = escape_backslashes(text)
    remaining = find_fault(repaired)
    if repaired != text:
        pairs = enumerate(zip(text, repaired, strict=False))
        first_change = next((index for index, (old, new) in pairs if old != new), len(text))
        line, column = _place(text, first_change - 1)
        message = "The file is not valid JSON: a backslash starts no escape. It is kept as written."
        remedy = r"Write each backslash as \\."
        Node(source, None, line, column).report("warning", "not-json", message, remedy)
    if remaining is None:
        return builder.document(json_events(repaired))
    place = Node(source, None, *_place(repaired, remaining.index))
    root = None
    if not remaining.is_fatal:
        with suppress(DefinitionError):
            root = _parse_as_yaml(repaired, builder)
    if root is None or not isinstance(root.value, dict | list):
        place.error("syntax", f"The file cannot be parsed: {remaining.cause}.", remaining.remedy)
        raise DefinitionError(source.diagnostics[-1:])
    message = f"The file is not valid JSON: {remaining.cause}. It is read as YAML."
    place.report("warning", "not-json", message, remaining.remedy)
    return root


def _parse_as_yaml(text: str, builder: NodeBuilder) -> Node:
    try:
        return builder.document(yaml.parse(text, Loader=_Loader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        is_unclosed = "quoted scalar" in (error.context or "") or "':'" in (error.problem or "")
        if error.context_mark and is_unclosed:
            mark = error.context_mark
        place = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        cause = " ".join(filter(None, (error.problem, error.context)))
    except yaml.reader.ReaderError as error:
        index = 0
        if error.character >= 0:
            index = max(text.find(chr(error.character)), 0)
        place = _place(text, index)
        cause = error.reason
    raise DefinitionError([_syntax_error(text, builder.source.path, *place, cause)])


def _syntax_error(text: str, path: str, line: int, column: int, cause: str) -> Diagnostic:
    """The parser's complaint or, where the file shows one of the usual causes, that cause."""
    written = "".join(text.split("\n")[line - 1 : line])
    no_break_space = _NO_BREAK_SPACE.search(text)
    lost_bracket = _BRACKET_IN_COMMENT.search(text)
    remedy = "Indent with spaces, and quote a value that holds `: ` or starts with a symbol."
    if text.lstrip().startswith("{"):
        remedy = "Check the commas, quotes and brackets just before this place."
    if written[column - 1 : column] == "\t":
        cause = "it is indented with a tab"
        remedy = "Indent with spaces."
    elif written.startswith("```"):
        cause = "it is wrapped in a Markdown fence"
        remedy = "Remove the ``` lines."
    elif no_break_space:
        line, column = _place(text, no_break_space.end() - 1)
        cause = "it has a no-break space where a space is needed"
        remedy = "Type a plain space."
    elif lost_bracket and "flow" in cause:
        line, column = _place(text, text.index("#", lost_bracket.start()))
        cause = "` #` starts a comment, which hides the closing bracket"
        remedy = "Put the whole text in quotes."
    message = f"The file cannot be parsed: {cause}."
    return Diagnostic(path, line, column, "syntax", "error", message, remedy)


def _place(text: str, index: int) -> tuple[int, int]:
    """The line and the column of a character."""
    return text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index)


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
        elif not isinstance(plain_scalar(data), str) or data == "<<":
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


ReadableDumper.add_representer(str, ReadableDumper.represent_str)


def dump_yaml(data: Any) -> str:
    """Write plain data for people to read: keys in order, long text as blocks."""
    return yaml.dump(data, Dumper=ReadableDumper, sort_keys=False, allow_unicode=True, width=100)
