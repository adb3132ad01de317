"""A Swarm: agents that message each other, and hand the conversation over for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from arcli.agent.config import AnyAgent
from arcli.runtime.scope import Scope

Handoff = Literal["never", "optional", "always"]


@dataclass(frozen=True, kw_only=True)
class Swarm:
    """Members are told apart by name, so no two may share one."""

    first_agent: AnyAgent
    # One-way pairs of a caller and a recipient.
    relationships: Sequence[tuple[AnyAgent, AnyAgent]]
    # With `never`, members only send messages. With `always`, they only hand over.
    handoff: Handoff = "optional"

    def take_turn(self, scope: Scope) -> Any:
        raise NotImplementedError
