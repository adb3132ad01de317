"""The tools of one request: the agent's own, and those that its skills bring."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.files import expand_home
from arcli.core.text import suggest
from arcli.core.tool import Tool
from arcli.runtime.agent import Agent, AnyAgent
from arcli.runtime.context import Context
from arcli.runtime.delegation import AgentTool, agent_tool
from arcli.runtime.fields import as_sandbox, as_tuple
from arcli.skills.disclosure import skill_tool
from arcli.skills.skill import Skill
from arcli.tools.function import FunctionTool
from arcli.tools.shell.policy import ShellPolicy

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def built_in_tools() -> Mapping[str, Tool]:
    from arcli.tools.files import FILE_TOOLS

    return FILE_TOOLS


def request_tools(
    ctx: Context, skills: Sequence[Skill], loaded_skills: Callable[[], Sequence[str]]
) -> dict[str, Tool]:
    agent = ctx.agent
    declared = agent.tools(ctx) if callable(agent.tools) else agent.tools
    entries = [*as_tuple(declared), *ctx._added_tools]
    unique = {entry if isinstance(entry, str) else id(entry): entry for entry in entries}
    named_bash = unique.pop("bash", None)
    tools = [tool for entry in unique.values() for tool in _expand(entry, ctx)]
    if skills:
        tools.append(replace(skill_tool(skills, agent.skill_tool), pure=True))
    if named_bash or has_shell(agent, bool(skills)):
        tools.append(_bash(agent, skills, loaded_skills))
    by_name: dict[str, Tool] = {}
    for tool in tools:
        if not TOOL_NAME.fullmatch(tool.name):
            raise SetupError(
                f"Providers refuse the tool name `{tool.name}`.",
                "Name it with up to 64 letters, digits, `_` and `-`: `tool(function, name=...)`.",
            )
        if by_name.setdefault(tool.name, tool) is not tool:
            raise SetupError(
                f"Two tools of `{agent.name}` are named `{tool.name}`.",
                "Give one another `name`, or give an MCP server `only` or `prefix`.",
            )
    return {name: ctx._host.wrap_tool(tool) for name, tool in by_name.items()}


def has_shell(agent: AnyAgent, has_skills: bool) -> bool:
    granted = agent.allowed_commands or agent.ask_commands or agent.allowed_script_dirs
    return bool(granted) or (has_skills and agent.skill_tool == "load_skill")


def _expand(entry: Any, ctx: Context) -> Iterator[Tool]:
    if isinstance(entry, Tool):
        yield entry
    elif isinstance(entry, FunctionTool):
        yield entry.as_tool
    elif isinstance(entry, Agent | AgentTool):
        yield agent_tool(entry if isinstance(entry, AgentTool) else AgentTool(entry), ctx)
    elif isinstance(entry, Mapping) or (isinstance(entry, str) and ":" in entry):
        yield from _expand(ctx._host.read_tool(entry, ctx.agent._folder), ctx)
    elif isinstance(entry, str):
        yield from _named(entry, ctx)
    elif hasattr(entry, "open_tools"):
        yield from ctx._host.open_toolbox(entry, ctx._host)
    elif callable(entry):
        yield FunctionTool(entry).as_tool
    else:
        raise SetupError(f"{entry!r} is not a tool.", "Give a function, an agent or a name.")


def _named(name: str, ctx: Context) -> list[Tool]:
    group = ctx.agent._group
    shared = [tool for entry in (group._tools if group else ()) for tool in _expand(entry, ctx)]
    if name == "*" and group:
        return shared
    known = {**built_in_tools(), **{tool.name: tool for tool in shared}}
    if name not in known:
        raise SetupError(f"There is no tool named `{name}`.", suggest(name, [*known, "bash"]))
    return [known[name]]


def _bash(
    agent: AnyAgent, skills: Sequence[Skill], loaded_skills: Callable[[], Sequence[str]]
) -> Tool:
    from arcli.tools.shell.tool import bash_tool

    folders = {skill.name: skill.folder for skill in skills if skill.folder}

    def loaded_folders() -> list[Path]:
        return [folders[name] for name in loaded_skills() if name in folders]

    return bash_tool(shell_policy(agent), list(folders.values()), loaded_folders)


def shell_policy(agent: AnyAgent) -> ShellPolicy:
    def absolute(paths: Sequence[str | Path]) -> tuple[Path, ...]:
        return tuple(agent._folder / expand_home(path) for path in as_tuple(paths))

    sandbox = as_sandbox(agent.sandbox)
    return ShellPolicy(
        allowed_commands=agent.allowed_commands,
        ask_commands=agent.ask_commands,
        script_dirs=absolute(agent.allowed_script_dirs),
        allowed_env=agent.allowed_env,
        allow_redirects=agent.allow_redirects,
        pass_env=agent.pass_env,
        sandbox=replace(sandbox, write=absolute(sandbox.write)),
        ask_scripts=agent._ask_scripts,
    )
