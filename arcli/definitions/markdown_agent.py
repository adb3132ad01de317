"""An agent in Markdown: our keys or Claude Code's in the frontmatter, and the prompt below."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentConfig, AnyAgent
from arcli.core.diagnostics import has_errors
from arcli.core.errors import SetupError
from arcli.core.files import read_text, shown_path
from arcli.core.node import Node
from arcli.core.text import PLACEHOLDER, nearest
from arcli.definitions.claude_tools import ClaudeTools, is_claude_name, split_names
from arcli.definitions.markdown_file import split_markdown
from arcli.definitions.places import Places
from arcli.definitions.project import Project
from arcli.definitions.yaml_agent import KEYS, read_agent_keys
from arcli.models.providers import BY_PREFIX
from arcli.runtime.skillset import find_skills, skill_search

_CLAUDE_MODELS = ("inherit", "sonnet", "opus", "haiku", "fable")
_CLAUDE_KEYS = ("disallowedTools", "mcpServers", "permissionMode", "maxTurns", "color")
# Beside other words, it is far more likely to be a shell variable than the place for our facts.
_SHELL_VARIABLE = re.compile(r"\S[ \t]*\$ENVIRONMENT\b|\$ENVIRONMENT\b[ \t]*\S")


def read_markdown_agent(path: Path, project: Project) -> tuple[AnyAgent, Places]:
    """As much of the agent as can be read. Its problems are in the source of the places."""
    if path.name.lower() == "skill.md":
        remedy = f"List it under an agent's `skills`, or type /{path.parent.name} in a chat."
        raise SetupError(f"{shown_path(path)} is a skill, not an agent.", remedy)
    root, body = split_markdown(read_text(path), path)
    places = Places(root.source)
    settings = _our_settings(root, project)
    is_literal = _has_foreign_placeholders(body.text(), root)
    if body.text().strip():
        if root["prompt"].given:
            message = "The text below the frontmatter is the prompt already."
            (root["prompt"].key or root).error("conflicting-keys", message, "Keep one of them.")
        if not is_literal:
            settings["prompt"] = body
    elif not root["prompt"].given:
        body.error("missing-key", "There is no prompt.", "Write it below the frontmatter.")
    values = read_agent_keys(_mapping(root, settings), places)
    if is_literal:
        text = body.text().strip()
        values["prompt"] = lambda ctx: text
    is_claudes = _is_for_claude_code(root, path)
    _add_claude_tools(values, root, places, inherits=is_claudes)
    agent: AnyAgent = AgentConfig(**{"name": path.stem, "prompt": "", **values}, path=path)
    if is_claudes:
        agent = _with_available_skills(agent, project, places)
    return agent, places


def _is_for_claude_code(root: Node, path: Path) -> bool:
    has_its_keys = any(key in root.children for key in _CLAUDE_KEYS)
    is_in_its_folder = (".claude", "agents") in pairwise(path.parts)
    return is_in_its_folder or has_its_keys or _is_claude_model(root["model"])


def _is_claude_model(node: Node) -> bool:
    return (node.written or "").lower().removesuffix("[1m]") in _CLAUDE_MODELS


def _has_foreign_placeholders(body: str, root: Node) -> bool:
    """Prompts about templates and pipelines show `{{name}}` and `$ENVIRONMENT` as examples."""
    return not root["inputs"].given and bool(
        PLACEHOLDER.search(body) or _SHELL_VARIABLE.search(body)
    )


def _our_settings(root: Node, project: Project) -> dict[str, Node]:
    """The frontmatter as a YAML agent would have it, without Claude Code's tools."""
    settings = {}
    for key, node in root.mapping().items():
        if key.lower() in KEYS and (key in KEYS or key.lower() not in root.children):
            settings[key.lower()] = node
        elif key not in _CLAUDE_KEYS:
            near = nearest(key, [*KEYS, *_CLAUDE_KEYS])
            remedy = f"Did you mean `{near}`?" if near else ""
            (node.key or node).report("warning", "ignored-key", f"`{key}` is ignored.", remedy)
    if "tools" in settings:
        ours = [item for item in split_names(settings["tools"]) if not is_claude_name(item)]
        settings["tools"] = _sequence(settings["tools"], ours)
    if "," in (root["skills"].written or ""):
        settings["skills"] = _sequence(root["skills"], split_names(root["skills"]))
    if root["maxTurns"].given:
        settings.setdefault("max_rounds", root["maxTurns"])
    if "model" in settings and not _is_usable_model(settings["model"], project):
        del settings["model"]
    return settings


def _is_usable_model(node: Node, project: Project) -> bool:
    name = (node.written or "").lower()
    if not _is_claude_model(node) or name in map(str.lower, project.config.models):
        return True
    if name != "inherit":
        message = f"`{node.written}` is Claude Code's name for a model, so the default one is used."
        example = BY_PREFIX["anthropic"].model
        remedy = f"To choose, write `models: {{{name}: MODEL}}` in arcli.yaml, as in {example}."
        node.report("warning", "unknown-model", message, remedy)
    return False


def _add_claude_tools(
    values: dict[str, Any], root: Node, places: Places, *, inherits: bool
) -> None:
    """With `inherits`, a file that lists no tools gets the usual ones, as in Claude Code."""
    listed = next((node for key, node in root.mapping().items() if key.lower() == "tools"), None)
    tools = ClaudeTools()
    if inherits and not (listed and listed.given):
        tools.allow_all(root)
        if values.get("allowed_commands") or "ask_commands" in values:
            tools.ask_commands = []
    # First, so that `mcp__server__tool` finds a server that is written out here.
    for node in split_names(root["mcpServers"]):
        tools.add_server(node)
    for node in filter(is_claude_name, split_names(listed) if listed else ()):
        tools.allow(node)
    for node in [
        *split_names(root["disallowedTools"]),
        *_apply_mode(root["permissionMode"], values),
    ]:
        tools.disallow(node)
        values["tools"] = [entry for entry in values["tools"] if entry != node.value]
    tools.report_unknown()
    for entry, node in tools.entries:
        if entry not in values["tools"]:
            values["tools"].append(places.note("tools", entry, node))
    commands = [*values.get("ask_commands", ()), *tools.ask_commands]
    values["ask_commands"] = tuple(dict.fromkeys(commands))
    if inherits and not (commands or values.get("allowed_commands")):
        # The usual skill tool brings a shell, which this agent was not given.
        values.setdefault("skill_tool", "activate_skill")


def _apply_mode(node: Node, values: dict[str, Any]) -> list[Node]:
    """Honour a `permissionMode` that narrows, and give the tools that it forbids."""
    mode = node.text("default")
    if mode == "plan":
        return [Node.of(name, node.source) for name in ("Write", "Edit", "Bash")]
    if mode == "dontAsk":
        values.setdefault("human_in_the_loop", False)
    elif mode != "default":
        message = f"`{mode}` is ignored: changes and commands still need approval."
        node.report("warning", "ignored-key", message, "Use `allowed_commands`, --auto or --yes.")
    return []


def _with_available_skills(agent: AnyAgent, project: Project, places: Places) -> AnyAgent:
    """Claude Code also has its plugins' skills, which are not to be found from here."""
    search = skill_search(agent, project)
    sources = (*search.sources, *search.project_sources)
    if callable(agent.skills) or any(source.is_remote for source in sources):
        return agent
    kept = []
    for entry in agent.skills:
        found = find_skills([entry], search)
        # A problem that lies in no file says that nothing has this name.
        absent = [problem for problem in found.diagnostics if not problem.path]
        if found.skills or not has_errors(absent):
            kept.append(entry)
        else:
            message = f"There is no skill `{entry}`, so the agent does without it."
            places.of("skills", entry).report("warning", absent[0].code, message, absent[0].remedy)
    return replace(agent, skills=kept)


def _mapping(place: Node, children: dict[str, Node]) -> Node:
    value = {key: node.value for key, node in children.items()}
    return replace(place, value=value, children=dict(children.items()))


def _sequence(place: Node, items: list[Node]) -> Node:
    value = [node.value for node in items]
    return replace(place, value=value, written=None, children=dict(enumerate(items)))
