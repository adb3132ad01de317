"""Telling a Markdown agent from other Markdown, and splitting it into settings and prompt."""

import re
from contextlib import suppress
from pathlib import Path

from arcli.core.errors import DefinitionError
from arcli.core.node import Node
from arcli.core.yamlfile import parse_yaml
from arcli.skills.frontmatter import read_frontmatter
from arcli.skills.report import FileReport

_FRONTMATTER = re.compile(
    r"[\s\ufeff]*---[ \t]*\n(.*?)(?:^---[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)
_TOP_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t\xa0]*:""", re.MULTILINE)
_NEVER_AGENTS = {"readme", "skill", "agents", "claude", "changelog", "contributing", "license"}
_AGENT_KEYS = {"model", "tools", "skills", "allowed_commands", "ask_commands", "inputs"}


def is_agent(path: Path, text: str) -> bool:
    """Judged without parsing, so that a broken agent is reported and a broken page is not."""
    frontmatter = _FRONTMATTER.match(text)
    if not frontmatter or path.name.lower().partition(".")[0] in _NEVER_AGENTS:
        return False
    found = {key.lower() for key in _TOP_KEY.findall(frontmatter[1])}
    if {"name", "description"} <= found:
        return True
    # A page of a site has a `title`, and a prompt file for another tool has keys of its own.
    return found == {"description"} or ("title" not in found and bool(found & _AGENT_KEYS))


def split_markdown(text: str, path: Path) -> tuple[Node, Node]:
    """The frontmatter, and the text below it. Raises `DefinitionError`."""
    report = FileReport(str(path), text)
    # Agents are written as loosely as skills, with `: ` in an unquoted description, for one.
    frontmatter = read_frontmatter(report)
    if frontmatter.root is None:
        raise DefinitionError([each for each in report.diagnostics if each.severity == "error"])
    root = None
    # Repairs are made for a skill's keys, so what is valid as it stands is taken as it stands.
    with suppress(DefinitionError):
        root = parse_yaml(text[: frontmatter.end].replace("\ufeff", ""), str(path))
    if root is None or not isinstance(root.value, dict) or root["description"].children:
        root = parse_yaml(frontmatter.yaml, str(path))
    body = text[frontmatter.end :]
    line = text.count("\n", 0, frontmatter.end) + 1
    return root, Node(root.source, body, line, written=body)
