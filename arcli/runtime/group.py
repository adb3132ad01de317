"""Several agents that share skills, tools and context."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from arcli.runtime.agent import Agent, AnyAgent
from arcli.skills.skill import Skill, SkillProvider

In = TypeVar("In")
Out = TypeVar("Out")


class Agents:
    """Agents that can name each other, and the skills, tools and objects that they share.

    The agents given are left as they are: use those that the group returns.
    """

    def __init__(
        self,
        *agents: AnyAgent,
        skills: Iterable[Skill] = (),
        skill_provider: SkillProvider | Callable[[str], str | None] | None = None,
        tools: Iterable[Any] = (),
        context: Iterable[object] = (),
    ) -> None:
        self._skills = tuple(skills)
        self._skill_provider = skill_provider
        self._tools = tuple(tools)
        self._context = tuple(context)
        # Each agent as it was given, and as a member.
        self._members = {agent: replace(agent, _group=self) for agent in agents}
        for name, count in Counter(skill.name for skill in self._skills).items():
            if count > 1:
                raise ValueError(f"Two inline skills are named {name!r}. Rename one.")

    def __iter__(self) -> Iterator[AnyAgent]:
        return iter(self._members.values())

    def __getitem__(self, name: str) -> AnyAgent:
        """The first agent of that name."""
        for agent in self:
            if agent.name == name:
                return agent
        raise KeyError(name)

    def get(self, inputs: type[In], output: type[Out], name: str | None = None) -> Agent[In, Out]:
        """The one agent that declares exactly these types. An undeclared type counts as `str`."""
        matches = [
            agent
            for agent in self
            if (agent.inputs or str, agent.output or str) == (inputs, output)
            and name in (None, agent.name)
        ]
        if len(matches) == 1:
            return matches[0]
        pair = " to ".join(getattr(kind, "__name__", str(kind)) for kind in (inputs, output))
        if matches:
            names = ", ".join(agent.name for agent in matches)
            raise ValueError(f"Several agents go from {pair}: {names}. Choose one with `name`.")
        raise ValueError(f"No agent{f' named {name!r}' if name else ''} goes from {pair}.")
