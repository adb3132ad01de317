"""What several agents share."""

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any

from arcli.core.frozen import frozen
from arcli.skills.skill import Skill, SkillProvider

if TYPE_CHECKING:
    from arcli.agent.config import AnyAgent


@frozen(eq=False)
class Group:
    skills: Sequence[Skill] = ()
    skill_provider: SkillProvider | Callable[[str], str | None] | None = None
    tools: Sequence[Any] = ()
    context: Sequence[object] = ()
    # Each agent as it was given, and its copy that knows of the group.
    members: "dict[AnyAgent, AnyAgent]" = field(default_factory=dict)

    def named(self, name: str) -> "AnyAgent | None":
        """The first member of that name."""
        return next((agent for agent in self.members.values() if agent.name == name), None)


class GroupHolder:
    """The base of `Agents`, by which the loader knows one among a file's variables."""

    internal: Group
