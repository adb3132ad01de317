"""The built-in agent. It reads freely in the working folder, and asks before anything else."""

from arcli.agent.config import AgentConfig, AnyAgent, Internal
from arcli.definitions.discovery import ASSISTANT, ASSISTANT_DESCRIPTION
from arcli.skills.query import EVERY_SKILL

_PROMPT = """
You are a helpful assistant in the user's terminal. Answer plainly and briefly.
Use a tool only when the request needs one. The user approves each command and each change.
"""


def assistant() -> AnyAgent:
    return AgentConfig(
        name=ASSISTANT,
        description=ASSISTANT_DESCRIPTION,
        prompt=_PROMPT,
        tools=("read_file", "list_files", "search_files", "write_file", "edit_file"),
        skills=(EVERY_SKILL,),
        ask_commands=("*",),
        path=None,
        internal=Internal(built_in=True),
    )
