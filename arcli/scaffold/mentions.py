"""Finding where a project's agents list a skill, by reading their files. No code is run."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from arcli.core.errors import DefinitionError
from arcli.core.files import read_text
from arcli.core.frozen import frozen
from arcli.core.node import Node
from arcli.core.yamlfile import read_yaml
from arcli.definitions.discovery import is_markdown, list_agents
from arcli.definitions.markdown_file import split_markdown
from arcli.skills.discovery import FILE_NAME


@frozen(slots=True)
class SkillMention:
    skill: str
    path: Path
    line: int


def skill_mentions(root: Path) -> list[SkillMention]:
    """Each skill that an agent file lists by name or by path. Broken files are skipped."""
    mentions = []
    for path in dict.fromkeys(agent.path for agent in list_agents(root) if not agent.problem):
        try:
            if path.suffix.lower() == ".py":
                entries = list(_python_entries(read_text(path)))
            elif is_markdown(path):
                entries = list(_yaml_entries(split_markdown(read_text(path), path)[0]))
            else:
                entries = list(_yaml_entries(read_yaml(path)))
        except (DefinitionError, SyntaxError):
            continue
        for entry, line in entries:
            name = PurePosixPath(entry.strip().removesuffix(FILE_NAME)).name
            mentions.append(SkillMention(name, path, line))
    return list(dict.fromkeys(mentions))


def _yaml_entries(node: Node) -> Iterator[tuple[str, int]]:
    """The `skills` key counts at any depth, as one file may hold several agents."""
    for key, child in node.children.items():
        if str(key).lower() == "skills":
            yield from ((item.written, item.line) for item in child.items() if item.written)
        else:
            yield from _yaml_entries(child)


def _python_entries(text: str) -> Iterator[tuple[str, int]]:
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
    variables = {}
    for statement in module.body:
        if isinstance(statement, ast.Assign):
            variables[ast.unparse(statement.targets[0])] = statement.value
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            variables[ast.unparse(statement.target)] = statement.value
    pending: list[ast.AST] = [
        node.value
        for node in ast.walk(module)
        if isinstance(node, ast.keyword) and node.arg == "skills"
    ]
    while pending:
        node = pending.pop(0)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value, node.lineno
        elif isinstance(node, ast.Name) and node.id in variables:
            pending.append(variables.pop(node.id))
        elif not isinstance(node, ast.Call):  # A call makes an inline skill, which has no folder.
            pending += ast.iter_child_nodes(node)
