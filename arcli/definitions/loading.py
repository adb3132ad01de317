"""From a name or a file to a checked `Agent`, with every problem reported at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentTool, AnyAgent, folder_of_agent
from arcli.core.diagnostics import in_reading_order
from arcli.core.errors import SetupError
from arcli.core.files import absolute
from arcli.core.node import Node, Source
from arcli.core.yamlfile import read_yaml
from arcli.definitions import python_files
from arcli.definitions.assistant import assistant
from arcli.definitions.definition import Definition
from arcli.definitions.discovery import ASSISTANT, is_markdown, locate, split_path
from arcli.definitions.places import Places
from arcli.definitions.project import Project, open_project
from arcli.definitions.python_agent import read_python_agent
from arcli.definitions.tool_entries import read_tool, reporting_at
from arcli.definitions.validation import (
    check_declarations,
    check_skills,
    check_tool_names,
    hand_over_targets,
)
from arcli.definitions.yaml_agent import read_yaml_agent
from arcli.skills.skill import Skill


@dataclass
class Loader:
    """Reads each file once, so use a new one to see changes."""

    project: Project
    # What is built: the public `Agent`, which lies in a higher layer.
    agent_class: type[AnyAgent]
    # `--tools` and `--components`.
    tools: Path | None = None
    components: Path | None = None
    # What only a run needs, such as a function to bind, is then a note and not an error.
    checking: bool = False
    # Further checks on each agent, whose findings are reported with the loader's own.
    review: Callable[[AnyAgent, Places], None] = lambda agent, places: None
    # Both by file and member.
    _loaded: dict[tuple[Path, str], Definition] = field(default_factory=dict)
    _being_loaded: set[tuple[Path, str]] = field(default_factory=set)

    def load(self, reference: str, base: Path | None = None) -> Definition:
        """Raises `DefinitionError` with all of the agent's problems, or `SetupError`."""
        if not self._loaded:
            python_files.forget_if_changed()
        if reference == ASSISTANT:
            settings = self.project.config.assistant
            places = Places(settings.source if settings.given else Source(ASSISTANT))
            agent = self._with_extra_tools(assistant(settings, places))
            return self._complete(agent, ASSISTANT, places)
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
        if (path, member) in self._loaded:
            return self._loaded[path, member]
        is_first = not (self._loaded or self._being_loaded)
        self._being_loaded.add((path, member))
        try:
            agent, places, is_spec = self._read(path, member)
            if is_first and not is_spec:
                agent = self._with_extra_tools(agent)
            definition = self._complete(agent, _reference(path, member), places)
        finally:
            self._being_loaded.remove((path, member))
        self._loaded[path, member] = definition
        return definition

    def _read(self, path: Path, member: str) -> tuple[AnyAgent, Places, bool]:
        if path.suffix.lower() == ".py":
            return read_python_agent(path, member), Places(Source(str(path))), False
        if is_markdown(path):
            from arcli.definitions.markdown_agent import read_markdown_agent

            self._refuse_components()
            return *read_markdown_agent(path, self.project), False
        root = read_yaml(path)
        places = Places(root.source)
        if {"component_type", "$component_ref", "$referenced_components"} & root.children.keys():
            from arcli.definitions.agentspec.reader import read_agent_spec

            def complete(held: AnyAgent) -> AnyAgent:
                return _with_skills_pinned(*self._check(held, places, places.files))

            agent = read_agent_spec(
                root,
                places,
                self.components,
                self.functions,
                checking=self.checking,
                complete=complete,
            )
            return agent, places, True
        self._refuse_components()
        return read_yaml_agent(root, places), places, False

    def _refuse_components(self) -> None:
        if self.components:
            raise SetupError("--components is for Agent Spec files.", "Leave it out.")

    def _with_extra_tools(self, agent: AnyAgent) -> AnyAgent:
        extra = self.functions().values()
        own = agent.tools
        if not extra:
            return agent
        if callable(own):
            return replace(agent, tools=lambda ctx: [*own(ctx), *extra])
        held = [getattr(entry, "function", entry) for entry in own]
        new = [each for each in extra if getattr(each, "function", each) not in held]
        return replace(agent, tools=[*own, *new])

    def _check(
        self, agent: AnyAgent, places: Places, files: list[Path]
    ) -> tuple[AnyAgent, Sequence[Skill]]:
        """Check what the agent refers to: tools, other agents and skills. Adds to `files`."""
        if not isinstance(agent, self.agent_class):
            values = {each.name: getattr(agent, each.name) for each in fields(agent)}
            agent = self.agent_class(**values)
        if not callable(agent.tools):
            entries = [self._link(entry, agent, places, files) for entry in agent.tools]
            agent = replace(agent, tools=[entry for entry in entries if entry is not None])
        skills = check_skills(agent, self.project, places)
        check_tool_names(agent, bool(skills), places)
        check_declarations(agent, places)
        for path, member in hand_over_targets(agent, places):
            # Loaded now, so that its files are checked, protected and watched with this agent's.
            if (absolute(path), member) in self._being_loaded or python_files.is_reading_only():
                continue
            with reporting_at(places.of("handoffs", None), "agent-not-found"):
                files += self._load(path, member).files
        self.review(agent, places)
        files += [skill.path for skill in skills if skill.path]
        return agent, skills

    def _complete(self, agent: AnyAgent, reference: str, places: Places) -> Definition:
        files = [path for path in (agent.path, self.components, *places.files) if path]
        agent, skills = self._check(agent, places, files)
        places.source.raise_errors()
        files += python_files.user_code()
        return Definition(
            agent,
            pinned=_with_skills_pinned(agent, skills),
            skills=skills,
            reference=reference,
            files=tuple(dict.fromkeys(files)),
            warnings=in_reading_order(places.source.diagnostics),
            places=places,
        )

    def _link(self, entry: Any, agent: AnyAgent, places: Places, files: list[Path]) -> Any:
        """The entry with any agent that it names loaded, or None after reporting why not."""
        if isinstance(entry, dict) or (isinstance(entry, str) and ":" in entry):
            node = places.of("tools", entry)
            with reporting_at(node, "bad-tool"):
                read = places.note("tools", self.read_tool(entry, folder_of_agent(agent)), node)
                return self._link(read, agent, places, files)
            return None
        files += getattr(entry, "code", ())
        if not isinstance(entry, AgentTool) or not isinstance(entry.agent, str):
            return entry
        group = agent.internal.group
        if entry.agent == ASSISTANT or (group and group.named(entry.agent)):
            return entry
        node = places.of("tools", entry, entry.agent)
        with reporting_at(node.children.get("agent", node), "agent-not-found"):
            path, member = locate(entry.agent, self.project.root, folder_of_agent(agent))
            path = absolute(path)
            if path == agent.path and not member:
                raise SetupError("An agent cannot be its own tool.", "Remove this entry.")
            if python_files.is_reading_only():
                return entry
            if (path, member) in self._being_loaded:
                # Each names the other. The circle is refused only if a model really closes it.
                linked = replace(entry, agent=_reference(path, member))
            else:
                other = self._load(path, member)
                files += other.files
                places.source.diagnostics += other.warnings
                linked = replace(entry, agent=other.pinned)
            return places.note("tools", linked, node)
        return None


def _with_skills_pinned(agent: AnyAgent, skills: Sequence[Skill]) -> AnyAgent:
    if callable(agent.skills):
        return agent
    return replace(agent, skills=skills)


def _reference(path: Path, member: str) -> str:
    if member:
        return f"{path}:{member}"
    return str(path)


def project_for(reference: str | None, *, trusted: bool = True) -> Project:
    """The project that an agent belongs to: its file's, or else the working folder's."""
    parts = split_path(reference or "")
    start = parts[0].absolute().parent if parts else None
    return open_project(start, trusted=trusted)
