"""From a name or a file to a checked `Agent`, with every problem reported at once."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from arcli.core.diagnostics import Diagnostic, in_reading_order
from arcli.core.errors import SetupError
from arcli.core.files import absolute, shown_path
from arcli.core.node import Node, Source
from arcli.core.text import suggest
from arcli.core.yamlfile import read_yaml
from arcli.definitions import python_files
from arcli.definitions.assistant import assistant
from arcli.definitions.discovery import ASSISTANT, locate, split_path
from arcli.definitions.places import Places
from arcli.definitions.project import Project, open_project
from arcli.definitions.tool_entries import read_tool, reporting_at
from arcli.definitions.validation import check_declarations, check_skills, check_tool_names
from arcli.definitions.yaml_agent import read_yaml_agent
from arcli.runtime.agent import Agent, AnyAgent
from arcli.runtime.delegation import AgentTool
from arcli.runtime.group import Agents
from arcli.skills.skill import Skill


@dataclass(frozen=True)
class Definition:
    """An agent as its files had it when they were read."""

    # As declared: its skills are looked for at each request.
    agent: AnyAgent
    # The same with the skills as they were read, so that an edit takes effect only on a reload.
    pinned: AnyAgent
    # Those skills. Empty where a function chooses them for each request.
    skills: Sequence[Skill]
    # What to load it by again, from any folder.
    reference: str
    # Every file that it was made from: its own, tools' code, skills, and other agents'.
    files: Sequence[Path]
    warnings: Sequence[Diagnostic]
    places: Places

    @property
    def rights(self) -> list[Path]:
        """The files and folders that decide what the agent may do."""
        scripts = (self.agent._folder / each for each in self.agent.allowed_script_dirs)
        return [*self.files, *scripts, *(skill.folder for skill in self.skills if skill.folder)]


@dataclass
class Loader:
    """Reads each file once, so use a new one to see changes."""

    project: Project
    # `--tools` and `--components`.
    tools: Path | None = None
    components: Path | None = None
    # What only a run needs, such as a function to bind, is then a note and not an error.
    checking: bool = False
    # Further checks on each agent, whose findings are reported with the loader's own.
    review: Callable[[AnyAgent, Places], None] = lambda agent, places: None
    _loaded: dict[tuple[Path, str], Definition | None] = field(default_factory=dict)

    def load(self, reference: str, base: Path | None = None) -> Definition:
        """Raises `DefinitionError` with all of the agent's problems, or `SetupError`."""
        if not self._loaded:
            python_files.forget_if_changed()
        if reference == ASSISTANT:
            places = Places(Source(ASSISTANT))
            return self._complete(self._with_extra_tools(assistant()), ASSISTANT, places)
        return self._load(*locate(reference, self.project.root, base))

    def read_tool(self, entry: Any, folder: Path) -> Any:
        """An entry that a Python agent wrote as YAML would."""
        node = Node.of(entry, Source(str(folder / "tools")))
        found = read_tool(node)
        for problem in node.source.diagnostics:
            if problem.severity == "error" and problem.path == node.source.path:
                raise SetupError(f"In the agent's `tools`: {problem.message}", problem.remedy)
        node.source.raise_errors()
        return found

    def functions(self) -> dict[str, Any]:
        """The functions in the `--tools` file, by name."""
        if self.tools is None:
            return {}
        return python_files.public_functions(python_files.run_file(self.tools))

    def _load(self, path: Path, member: str) -> Definition:
        path = absolute(path)
        if known := self._loaded.get((path, member)):
            return known
        is_first = not self._loaded
        self._loaded[path, member] = None
        try:
            agent, places, is_spec = self._read(path, member)
            if is_first and not is_spec:
                agent = self._with_extra_tools(agent)
            definition = self._complete(agent, f"{path}:{member}" if member else str(path), places)
        finally:
            del self._loaded[path, member]
        self._loaded[path, member] = definition
        return definition

    def _read(self, path: Path, member: str) -> tuple[AnyAgent, Places, bool]:
        if path.suffix.lower() == ".py":
            return _python_agent(path, member), Places(Source(str(path))), False
        root = read_yaml(path)
        places = Places(root.source)
        if {"component_type", "$component_ref", "$referenced_components"} & root.children.keys():
            from arcli.definitions.agentspec.reader import read_agent_spec

            return read_agent_spec(root, places, self), places, True
        if self.components:
            raise SetupError("--components is for Agent Spec files.", "Leave it out.")
        return read_yaml_agent(root, places), places, False

    def _with_extra_tools(self, agent: AnyAgent) -> AnyAgent:
        extra, own = self.functions().values(), agent.tools
        if not extra:
            return agent
        if callable(own):
            return replace(agent, tools=lambda ctx: [*own(ctx), *extra])
        held = [getattr(entry, "function", entry) for entry in own]
        new = [each for each in extra if getattr(each, "function", each) not in held]
        return replace(agent, tools=[*own, *new])

    def _complete(self, agent: AnyAgent, reference: str, places: Places) -> Definition:
        """Check what the agent refers to: tools, other agents and skills."""
        files = [path for path in (agent.path, self.components) if path]
        if not callable(agent.tools):
            entries = [self._link(entry, agent, places, files) for entry in agent.tools]
            agent = replace(agent, tools=[entry for entry in entries if entry is not None])
        skills = check_skills(agent, self.project, places)
        check_tool_names(agent, bool(skills), places)
        check_declarations(agent, places)
        self.review(agent, places)
        places.source.raise_errors()
        files += [skill.path for skill in skills if skill.path]
        files += python_files.user_code()
        return Definition(
            agent,
            agent if callable(agent.skills) else replace(agent, skills=skills),
            skills,
            reference,
            tuple(dict.fromkeys(files)),
            in_reading_order(places.source.diagnostics),
            places,
        )

    def _link(self, entry: Any, agent: AnyAgent, places: Places, files: list[Path]) -> Any:
        """The entry with any agent that it names loaded, or None after reporting why not."""
        if isinstance(entry, dict) or (isinstance(entry, str) and ":" in entry):
            node = places.of("tools", entry)
            with reporting_at(node, "bad-tool"):
                read = places.note("tools", self.read_tool(entry, agent._folder), node)
                return self._link(read, agent, places, files)
            return None
        files += getattr(entry, "code", ())
        if not isinstance(entry, AgentTool) or not isinstance(entry.agent, str):
            return entry
        if entry.agent == ASSISTANT or any(a.name == entry.agent for a in agent._group or ()):
            return entry
        node = places.of("tools", entry, entry.agent)
        with reporting_at(node.children.get("agent", node), "agent-not-found"):
            path, member = locate(entry.agent, self.project.root, agent._folder)
            path = absolute(path)
            if path == agent.path and not member:
                raise SetupError("An agent cannot be its own tool.", "Remove this entry.")
            if python_files.is_reading_only():
                return entry
            if self._loaded.get((path, member), True) is None:
                # Each names the other. The circle is refused only if a model really closes it.
                linked = replace(entry, agent=f"{path}:{member}" if member else str(path))
            else:
                other = self._load(path, member)
                files += other.files
                places.source.diagnostics += other.warnings
                linked = replace(entry, agent=other.pinned)
            return places.note("tools", linked, node)
        return None


def project_for(reference: str | None, *, trusted: bool = True) -> Project:
    """The project that an agent belongs to: its file's, or else the working folder's."""
    parts = split_path(reference or "")
    return open_project(parts[0].absolute().parent if parts else None, trusted=trusted)


def load_agent(
    path: str | os.PathLike[str],
    *,
    tools: str | os.PathLike[str] | None = None,
    components: str | os.PathLike[str] | None = None,
) -> AnyAgent:
    """Read an agent from YAML, Python (`FILE.py` or `FILE.py:NAME`) or Agent Spec.

    `tools` and `components` are the files that `--tools` and `--components` take. Raises
    `DefinitionError` with every problem in the agent.
    """
    reference = os.fspath(path)
    given = [None if each is None else Path(each).absolute() for each in (tools, components)]
    return Loader(project_for(reference), given[0], given[1]).load(reference).agent


def _python_agent(path: Path, member: str) -> AnyAgent:
    agents = _agents_by_variable(path)
    own = [a for a in agents.values() if a.path == path.resolve()] or list(agents.values())
    own = list(dict.fromkeys([*own, *(a for a in agents.values() if a._group)]))
    named = next((agent for agent in own if agent.name == (member or path.stem)), None)
    wanted = named or (agents.get(member) if member else own[0] if len(own) == 1 else None)
    if wanted:
        return replace(wanted, name=path.stem) if wanted.name == "agent" else wanted
    file = shown_path(path)
    names = sorted({v if a.name == "agent" else a.name for v, a in agents.items() if a in own})
    if not names:
        raise SetupError(f"{file} defines no agent.", "Add `agent = Agent(...)` at its top level.")
    if member:
        raise SetupError(f"{file} has no agent `{member}`.", suggest(member, names))
    choices = ", ".join(f"{file}:{name}" for name in names)
    raise SetupError(f"{file} defines several agents.", f"Name one of: {choices}")


def _agents_by_variable(path: Path) -> dict[str, AnyAgent]:
    """Run the file. A group's member has the group's skills, so it stands in for the original."""
    values = vars(python_files.run_file(path))
    groups = [each for each in values.values() if isinstance(each, Agents)]
    members = {given: made for group in groups for given, made in group._members.items()}
    agents = {name: members.get(a, a) for name, a in values.items() if isinstance(a, Agent)}
    # One that was made inside `Agents(...)` has only its name.
    return {a.name: a for a in reversed(members.values()) if a not in agents.values()} | agents
