"""The settings that Agent Spec has no field for, as an agent's `metadata.arcli` spells them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentConfig, AnyAgent, SkillEntry, folder_of_agent
from arcli.agent.limit import Limit
from arcli.agent.rules import Recovery, Replace
from arcli.core.frozen import frozen
from arcli.definitions.agentspec.agent_reader import OWN_KEYS
from arcli.definitions.agentspec.model_writer import Json
from arcli.definitions.agentspec.tool_writer import ToolWriter
from arcli.definitions.project import Project
from arcli.runtime.shell_policy import shell_policy
from arcli.runtime.skillset import find_skills, skill_search
from arcli.skills.skill import Skill, SkillInfo
from arcli.skills.sources import SkillSource
from arcli.tools.shell.policy import Sandbox

# Agent Spec has a field for these, or they are no settings at all.
_NOT_METADATA = (
    "prompt",
    "name",
    "description",
    "model",
    "inputs",
    "output",
    "tools",
    "human_in_the_loop",
    "handoffs",
    "path",
    "internal",
)
_USUAL: AnyAgent = AgentConfig(prompt="")


@frozen
class SettingsWriter:
    agent: AnyAgent
    project: Project
    tools: ToolWriter

    def write(self) -> Json:
        own = {}
        lost = self.tools.lost
        for name in (field.name for field in fields(AgentConfig)):
            if name in _NOT_METADATA or getattr(self.agent, name) == getattr(_USUAL, name):
                continue
            data = self._setting(name) if name in OWN_KEYS else None
            if data is not None:
                own[name] = data
                lost.append(f"{name}: kept in `metadata`, where only arcli reads it")
            else:
                lost.append(f"{name}: left out, as no file can say it")
        return own

    def _setting(self, name: str) -> Any:
        agent = self.agent
        if name == "skills":
            # A file cannot say that scripts need approval, so they would run unasked.
            if callable(agent.skills) or agent.internal.built_in:
                return None
            return self._data([each for entry in agent.skills for each in self._findable(entry)])
        if name == "skill_sources":
            return self._data(skill_search(agent, self.project).sources)
        if name == "allowed_script_dirs":
            return self._data(shell_policy(agent).script_dirs)
        return self._data(shell_policy(agent).sandbox if name == "sandbox" else vars(agent)[name])

    def _data(self, value: Any) -> Any:
        """None where any part of the value cannot be written."""
        match value:
            case str() | int() | float():
                return value
            case Path():
                return self._path(value)
            case tuple() | list():
                items = [self._data(item) for item in value]
                if None in items:
                    return None
                return items
            case Mapping():
                given = {k: self._data(item) for k, item in value.items() if item not in (None, ())}
                if None in given.values():
                    return None
                return given
            case Replace():
                return {"replace": value.pattern.pattern, "with": value.replacement}
            case Recovery():
                return self._data({"retry": value.retries, "reply": value.reply})
            case Limit() | Sandbox() | SkillInfo():
                return self._data(asdict(value))
            case Skill(path=Path() as path):
                return self._path(path)
            case Skill(model_invocable=True):
                return {key: getattr(value, key) for key in ("name", "description", "instructions")}
            case SkillSource():
                return self._source(value)
        return self.tools.reference(value)

    def _findable(self, entry: SkillEntry) -> Sequence[SkillEntry]:
        """The entry, if it finds the same skills from the document's folder. Else those skills."""
        here = skill_search(self.agent, self.project)
        folder = self.tools.folder.resolve()
        there = replace(here, base=folder, inline=(), provider=None)
        if not folder.is_relative_to(here.root.resolve()):
            there = replace(there, root=folder, project_sources=())
        found = find_skills([entry], here).skills
        if not found or found == find_skills([entry], there).skills:
            return [entry]
        if isinstance(entry, SkillInfo) and found[0].path:
            return [replace(entry, id=self._path(found[0].path))]
        return found

    def _source(self, source: SkillSource) -> str:
        if source.kind == "local":
            return self._path(folder_of_agent(self.agent) / source.location)
        if source.is_remote and str(source) != source.location:
            self.tools.lost.append(f"skill_sources: the login and query of {source} are left out")
        if source.sha256:
            return f"{source}#sha256={source.sha256}"
        return str(source)

    def _path(self, path: Path) -> str:
        """What is in the project moves with it. Anything else stays where it is."""
        path = path.resolve()
        home = Path.home().resolve()
        if path.is_relative_to(self.project.root.resolve()):
            return self.tools.relative(path)
        if path.is_relative_to(home):
            return f"~/{path.relative_to(home)}"
        return str(path)
