"""Finding the agent that a Python file defines."""

from dataclasses import replace
from pathlib import Path

from arcli.agent.config import AgentConfig, AnyAgent
from arcli.agent.group import GroupHolder
from arcli.core.errors import SetupError
from arcli.core.files import shown_path
from arcli.core.text import suggest
from arcli.definitions.python_files import run_file

_DEFAULT_NAME = "agent"


def read_python_agent(path: Path, member: str) -> AnyAgent:
    """Run the file. `member` is an agent's name or its variable, and may be empty."""
    agents = _agents_by_variable(path)
    candidates = _own_agents(list(agents.values()), path)
    wanted = next((agent for agent in candidates if agent.name == (member or path.stem)), None)
    if wanted is None and member:
        wanted = agents.get(member)
    elif wanted is None and len(candidates) == 1:
        wanted = candidates[0]
    if wanted is None:
        names = {_name(variable, each) for variable, each in agents.items() if each in candidates}
        raise _not_found(shown_path(path), member, sorted(names))
    if wanted.name == _DEFAULT_NAME:
        return replace(wanted, name=path.stem)
    return wanted


def _agents_by_variable(path: Path) -> dict[str, AnyAgent]:
    """A group's member has the group's skills, so it stands in for the agent that was given."""
    variables = vars(run_file(path))
    members: dict[AnyAgent, AnyAgent] = {}
    for value in variables.values():
        if isinstance(value, GroupHolder):
            members.update(value.internal.members)
    agents = {
        variable: members.get(value, value)
        for variable, value in variables.items()
        if isinstance(value, AgentConfig)
    }
    # One that was made inside `Agents(...)` has only its name.
    unbound = [member for member in members.values() if member not in agents.values()]
    return {member.name: member for member in reversed(unbound)} | agents


def _own_agents(agents: list[AnyAgent], path: Path) -> list[AnyAgent]:
    """Those that the file made, unless it only imports them, and the members of its groups."""
    made_here = [agent for agent in agents if agent.path == path.resolve()]
    members = [agent for agent in agents if agent.internal.group]
    return list(dict.fromkeys([*(made_here or agents), *members]))


def _name(variable: str, agent: AnyAgent) -> str:
    if agent.name == _DEFAULT_NAME:
        return variable
    return agent.name


def _not_found(file: str, member: str, names: list[str]) -> SetupError:
    if not names:
        return SetupError(f"{file} defines no agent.", "Add `agent = Agent(...)` at its top level.")
    if member:
        return SetupError(f"{file} has no agent `{member}`.", suggest(member, names))
    choices = ", ".join(f"{file}:{name}" for name in names)
    return SetupError(f"{file} defines several agents.", f"Name one of: {choices}")
