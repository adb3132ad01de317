"""Finding the frontmatter of a SKILL.md and reading it as YAML, with repairs where needed."""

import re
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError
from arcli.core.node import Node
from arcli.core.yamlfile import parse_yaml
from arcli.skills.repairs import repair
from arcli.skills.report import Edit, FileReport, Place
from arcli.skills.simple_yaml import parse_simple_yaml

MAX_FRONTMATTER = 64 * 2**10

_OPENING = re.compile(r"([\s\ufeff]*)---[ \t]*(?:\n|\Z)")
_FENCE = re.compile(r"\n---[ \t]*(?=\n|\Z)")
# What can be misread although it parses.
_DOUBTFUL = re.compile(r"\t|\xa0| #|: +[!&]")
# Repairs would hide these refusals, by turning the offending value into text.
_PAST_A_LIMIT = r"Nested more than|nesting depth|expands to more than"


class Frontmatter(NamedTuple):
    # None if there is nothing that can be read.
    root: Node | None
    # The YAML that was read, after any repairs. Its line numbers are the file's.
    yaml: str = ""
    # Where the body starts in the file's text.
    end: int = 0
    # What the YAML gives without repairs, or None if it does not parse.
    unrepaired: Node | None = None


def read_frontmatter(report: FileReport) -> Frontmatter:
    """Read the top of the report's text, and add what is wrong with it to the report."""
    text = report.text
    opening = _OPENING.match(text)
    if not opening:
        _report_missing(report)
        return Frontmatter(None)
    above = opening[1].count("\n")
    if opening[1]:
        edits = [Edit(number + 1, 0, None, "") for number in range(above)]
        edits.append(Edit(above + 1, 0, len(opening[1].rpartition("\n")[2]), ""))
        message = "Most tools see no frontmatter unless `---` is the very start of the file."
        report.add("warning", "leading-space", Place(), message, "Remove what is before it.", edits)
    fence = Place(above + 1, 1, 3)
    closing = _FENCE.search(text, opening.end() - 1)
    if not closing:
        remedy = "End it with a line that holds only `---`."
        report.add("error", "frontmatter", fence, "The frontmatter is never closed.", remedy)
        return Frontmatter(None)
    if closing.start() > MAX_FRONTMATTER:
        message = f"The frontmatter is longer than {MAX_FRONTMATTER:,} characters."
        remedy = "Check that it ends with a `---` line, and move long text to the body."
        report.add("error", "frontmatter", fence, message, remedy)
        return Frontmatter(None)
    yaml = "\n" * (above + 1) + text[opening.end() : closing.start() + 1]
    root = parse_simple_yaml(yaml)
    if root:
        return Frontmatter(root, yaml, closing.end() + 1, root)
    root, problems = _parse(yaml)
    unrepaired = root
    doubtful = root is None or _looks_misread(root) or _DOUBTFUL.search(yaml)
    if doubtful and not any(re.search(_PAST_A_LIMIT, found.message) for found in problems):
        repaired = "\n".join(repair(yaml.split("\n"), report))
        if repaired != yaml:
            yaml = repaired
            root, problems = _parse(yaml)
    if root is None:
        # What looks like frontmatter may be a body whose fence is missing, so it is left alone.
        report.edits = {found: edits for found, edits in report.edits.items() if not edits}
    for found in problems:
        code = "yaml-syntax" if found.code == "syntax" else found.code
        message = found.message.replace("The file", "The frontmatter")
        place = Place(found.line, found.column, found.length)
        report.add("error", code, place, message, found.remedy)
    if root and root.given and not isinstance(root.value, dict):
        message = "The frontmatter holds no keys."
        remedy = "Write `name:` and `description:` lines."
        report.add("error", "frontmatter", Place(root.line, root.column), message, remedy)
        root = None
    return Frontmatter(root, yaml, closing.end() + 1, unrepaired)


def _looks_misread(root: Node) -> bool:
    """A `: ` in a description's later lines makes it a mapping, or makes a key of its words."""
    if not isinstance(root.value, dict):
        return True
    return isinstance(root.value.get("description"), dict) or any(" " in key for key in root.value)


def _parse(yaml: str) -> tuple[Node | None, list[Diagnostic]]:
    try:
        root = parse_yaml(yaml, "")
    except DefinitionError as error:
        return None, list(error.diagnostics)
    return root, root.source.diagnostics


def _report_missing(report: FileReport) -> None:
    text = report.text
    message = "The file does not start with frontmatter."
    remedy = "Start it with a `---` line, `name:` and `description:`, and another `---` line."
    late = re.search(r"\n---[ \t]*\n(?:name|description):", text, re.IGNORECASE)
    if not text.strip():
        message = "The file is empty."
    elif late:
        line = text.count("\n", 0, late.start()) + 2
        message = f"The frontmatter starts on line {line}, below other text."
        remedy = "Move that text below the frontmatter."
    report.add("error", "frontmatter", Place(), message, remedy)
