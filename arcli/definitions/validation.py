"""What would fail an agent's first request, found as it is loaded."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentConfig, AgentTool, AnyAgent, folder_of_agent
from arcli.agent.shapes import input_shape, output_shape
from arcli.core.errors import SetupError
from arcli.core.text import suggest
from arcli.definitions.discovery import ASSISTANT, locate
from arcli.definitions.places import Places
from arcli.definitions.project import Project, find_root
from arcli.definitions.python_files import is_reading_only
from arcli.definitions.tool_entries import reporting_at
from arcli.runtime.delegation import tool_name
from arcli.runtime.handover import HANDOFF_TOOL
from arcli.runtime.skillset import find_skills, skill_search
from arcli.runtime.toolset import TOOL_NAME, built_in_tools, has_shell
from arcli.skills.skill import Skill
from arcli.tools.function import checked_name, tool


def check_skills(agent: AnyAgent, project: Project, places: Places) -> tuple[Skill, ...]:
    """Read the skills that the agent lists, placing each problem that lies in no file of theirs."""
    if callable(agent.skills) or not agent.skills:
        return ()
    search = skill_search(agent, project)
    if is_reading_only() and any(s.is_remote for s in (*search.sources, *search.project_sources)):
        return ()
    found = find_skills(agent.skills, search)
    for problem in found.diagnostics:
        if not problem.path:
            named = (e for e in reversed(agent.skills) if f"`{_skill_name(e)}`" in problem.message)
            entry = next(named, None)
            node = places.of("skills", entry, _skill_name(entry))
            if entry is None and agent.skill_sources:
                node = places.of("skill_sources", None)
            place: dict[str, Any] = {"line": node.line, "column": node.column}
            problem = replace(
                problem, path=node.source.path, length=len(node.written or "."), **place
            )
        places.source.diagnostics.append(problem)
    return found.skills


def check_declarations(agent: AnyAgent, places: Places) -> None:
    """What a Python agent declares with types, which only a request would read."""
    for key, read in (("inputs", input_shape), ("output", output_shape)):
        try:
            read(getattr(agent, key))
        except SetupError as error:
            places.of(key, None).error("wrong-type", error.message, error.remedy)


def hand_over_targets(agent: AnyAgent, places: Places) -> list[tuple[Path, str]]:
    """The file and member of each agent that `handoffs` and `next_agent` name. Reports the rest."""
    entries = [("handoffs", entry) for entry in agent.handoffs]
    entries.append(("next_agent", agent.next_agent or agent))
    group = agent.internal.group
    targets = []
    for key, entry in entries:
        if not isinstance(entry, str) or entry in (agent.name, ASSISTANT):
            continue
        if group and group.named(entry):
            continue
        folder = folder_of_agent(agent)
        with reporting_at(places.of(key, entry), "agent-not-found"):
            targets.append(locate(entry, find_root(folder), folder))
    return targets


def check_tool_names(agent: AnyAgent, has_skills: bool, places: Places) -> None:
    if callable(agent.tools):
        return
    reserved: dict[str, str] = {}
    if has_skills:
        reserved[agent.skill_tool] = "the skill loader"
    if has_shell(agent, has_skills):
        reserved["bash"] = "the shell"
    if agent.handoffs:
        reserved[HANDOFF_TOOL] = "`handoffs`"
    for entry in agent.tools:
        # A user's own tool replaces one of the assistant's that has its name.
        if entry == "bash" or (agent.internal.built_in and isinstance(entry, str)):
            continue
        node = places.of("tools", entry, getattr(entry, "__name__", ""))
        with reporting_at(node, "bad-tool"):
            name = _tool_name(entry, agent)
            if name is None:
                continue
            if not TOOL_NAME.fullmatch(name):
                remedy = "Give it a `name` of up to 64 letters, digits, `_` and `-`."
                raise SetupError(f"Providers refuse the tool name `{name}`.", remedy)
            if name in reserved:
                message = f"The name `{name}` is already taken by {reserved[name]}."
                node.error("duplicate-tool", message, "Remove one, or give it another `name`.")
            reserved[name] = "another tool"


def _tool_name(entry: Any, agent: AnyAgent) -> str | None:
    """None where only a request can tell, as with an MCP server."""
    if isinstance(entry, str):
        if not agent.internal.group and entry not in built_in_tools():
            raise SetupError(f"There is no tool named `{entry}`.", suggest(entry, built_in_tools()))
        if entry == "*":
            return None
        return entry
    if isinstance(entry, AgentConfig):
        return tool_name(entry)
    if isinstance(entry, AgentTool):
        if isinstance(entry.agent, str):
            return entry.name or None
        return entry.name or tool_name(entry.agent)
    if callable(entry):
        return checked_name(tool(entry))
    return getattr(entry, "name", None)


def _skill_name(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    return getattr(entry, "id", getattr(entry, "name", ""))
