"""The built-in agent. It reads freely in the working folder, and asks before anything else."""

from dataclasses import replace
from pathlib import Path

from arcli.agent.config import AgentConfig, AnyAgent, Internal
from arcli.core.node import Node
from arcli.definitions.discovery import ASSISTANT, ASSISTANT_DESCRIPTION
from arcli.definitions.places import Places
from arcli.definitions.yaml_agent import read_agent_keys
from arcli.skills.query import EVERY_SKILL

_PROMPT = """
You are a helpful assistant in the user's terminal. Answer plainly and briefly.
Use a tool only when the request needs one.

$ENVIRONMENT
"""
_TOOLS = (
    "read_file",
    "list_files",
    "search_files",
    "write_file",
    "edit_file",
    "fetch_url",
    "ask_user",
)


def assistant(settings: Node, places: Places) -> AnyAgent:
    """`settings` is `assistant:` in the user's config. Its problems go to its source."""
    agent: AnyAgent = AgentConfig(
        name=ASSISTANT,
        description=ASSISTANT_DESCRIPTION,
        prompt=_PROMPT,
        tools=_TOOLS,
        skills=(EVERY_SKILL,),
        ask_commands=("*",),
        path=None,
        internal=Internal(built_in=True),
    )
    if not settings.given:
        return agent
    values = read_agent_keys(settings, places)
    # These two add to what it has. Every other key replaces it.
    values["tools"] = [*agent.tools, *values["tools"]]  # type: ignore[misc]
    values["skills"] = [*agent.skills, *values["skills"]]  # type: ignore[misc]
    values["name"] = ASSISTANT
    return replace(agent, **values, path=Path(settings.source.path))
