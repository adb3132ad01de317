"""Finding a project's agents by reading its files. No code is run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from arcli.core.errors import DefinitionError, SetupError
from arcli.core.files import expand_home, read_text, shown_path
from arcli.core.text import suggest
from arcli.core.yamlfile import parse_yaml

ASSISTANT = "assistant"
ASSISTANT_DESCRIPTION = "Has every skill, reads this folder, and asks before anything else."

_SUFFIXES = (".yaml", ".yml", ".json", ".py")
_SKIPPED_FOLDERS = {"skills", "tests", "node_modules", "__pycache__"}
# A YAML file with none of these is data that happens to lie among the agents.
_TELLING_KEYS = {"prompt", "promt", "system_prompt", "instructions", "model", "tools", "skills"}


@dataclass(frozen=True)
class AgentFile:
    name: str
    path: Path
    kind: Literal["yaml", "python", "agent-spec"]
    description: str = ""
    # Which of a Python file's agents this is.
    member: str = ""
    # Why the file cannot be parsed.
    problem: str = ""

    @property
    def reference(self) -> str:
        """What to type to get exactly this agent."""
        return shown_path(self.path) + (f":{self.member}" if self.member else "")


def split_path(reference: str) -> tuple[Path, str] | None:
    """The file and the member, where a reference is a path and not a name."""
    file, colon, member = reference.rpartition(":")
    if colon and file.lower().endswith(".py"):
        return expand_home(file), member
    if reference.lower().endswith(_SUFFIXES) or "/" in reference or os.sep in reference:
        return expand_home(reference), ""
    return None


def list_agents(root: Path) -> list[AgentFile]:
    return [agent for path in _files(root / "agents") for agent in agents_in(path)]


def locate(reference: str, root: Path, base: Path | None = None) -> tuple[Path, str]:
    """The file and member that a name or a path means. `base` is the folder of a referring file."""
    if parts := split_path(reference):
        path = (base or Path.cwd()) / parts[0]
        if not path.is_file():
            nearby = (each.name for each in path.parent.glob("*") if each.suffix in _SUFFIXES)
            remedy = suggest(path.name, nearby) or "Check the path."
            raise SetupError(f"There is no file {shown_path(path)}.", remedy)
        return path, parts[1]
    matches = [agent for path in _files(root / "agents") for agent in _named(reference, path)]
    if base and not base.is_relative_to(root / "agents"):
        beside = (path for path in sorted(base.iterdir()) if path.suffix.lower() in _SUFFIXES)
        matches = [agent for path in beside for agent in _named(reference, path)] or matches
    if len(matches) > 1:
        candidates = ", ".join(agent.reference for agent in matches)
        raise SetupError(f"`{reference}` could be several agents.", f"Name one of: {candidates}")
    if not matches:
        names = {agent.name for agent in list_agents(root)}
        remedy = suggest(reference, {*names, ASSISTANT})
        if (unseen := root / "agents" / f"{reference}.py").is_file():
            remedy = f"If its agent is made by other code, name the file: {shown_path(unseen)}"
        elif not names:
            remedy += " `arcli init` starts a project with examples."
        raise SetupError(f"There is no agent named `{reference}`.", remedy)
    return matches[0].path, matches[0].member


def agents_in(path: Path) -> list[AgentFile]:
    kind: Any = "python" if path.suffix.lower() == ".py" else "yaml"
    try:
        text = read_text(path)
        return _python_agents(path, text) if kind == "python" else _declared_agents(path, text)
    except DefinitionError as error:
        first = error.diagnostics[0]
        return [AgentFile(path.stem, path, kind, problem=f"line {first.line}: {first.message}")]


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SKIPPED_FOLDERS)
        for name in sorted(names):
            is_ours = name.lower().endswith("arcli.yaml")
            if name.lower().endswith(_SUFFIXES) and name[0] != "." and not is_ours:
                yield Path(parent, name)


def _named(name: str, path: Path) -> list[AgentFile]:
    if path.stem != name:
        try:
            if name not in read_text(path):  # Far quicker than parsing every file.
                return []
        except DefinitionError:
            return []
    agents = agents_in(path)
    if not agents and path.stem == name and path.suffix.lower() in (".yaml", ".yml"):
        return [AgentFile(name, path, "yaml")]  # Loading it will say what it lacks.
    return [a for a in agents if a.name == name] or (agents if path.stem == name else [])


def _declared_agents(path: Path, text: str) -> list[AgentFile]:
    root = parse_yaml(text, str(path))
    if not isinstance(root.value, dict):
        return []
    if reference := root["$component_ref"].written:
        root = root["$referenced_components"][reference]
    is_spec = root["component_type"].given or bool(reference)
    if not is_spec and not _TELLING_KEYS & {str(key).lower() for key in root.children}:
        return []
    name, description = root["name"].text(path.stem), root["description"].text()
    return [AgentFile(name, path, "agent-spec" if is_spec else "yaml", description)]


def _python_agents(path: Path, text: str) -> list[AgentFile]:
    if "Agent" not in text:
        return []
    import ast

    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = f"line {getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}"
        return [AgentFile(path.stem, path, "python", problem=problem)] if "Agent(" in text else []
    nodes = list(ast.walk(tree))
    spellings = {
        "Agent",
        *(n.asname for n in nodes if isinstance(n, ast.alias) and n.name == "Agent"),
    }
    variables = {
        node.value: ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign)
    }

    def makes_agent(node: ast.AST | None) -> bool:
        called = node.func if isinstance(node, ast.Call) else None
        called = called.value if isinstance(called, ast.Subscript) else called
        return getattr(called, "id", getattr(called, "attr", "")) in spellings

    # An agent made inside a function may be only that function's helper, unless it is returned.
    local = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body = list(ast.walk(node))
            local.update(body)
            if any(isinstance(each, ast.Return) and makes_agent(each.value) for each in body):
                spellings.add(node.name)
    agents = []
    for node in nodes:
        if isinstance(node, ast.Call) and makes_agent(node) and node not in local:
            given = {
                k.arg: str(k.value.value)
                for k in node.keywords
                if isinstance(k.value, ast.Constant)
            }
            if member := given.get("name") or variables.get(node, ""):
                name = given.get("name", path.stem)
                agents.append(AgentFile(name, path, "python", given.get("description", ""), member))
    return agents
