"""Everything about a conversation that changes, and that front ends read and store."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.agent.shapes import input_shape
from arcli.core.host import Host
from arcli.core.messages import Message, Usage
from arcli.core.resources import Resources
from arcli.runtime.exchanges import Exchanges
from arcli.runtime.history import Summary, last_turn_start


@dataclass
class ConversationState:
    """Between turns, `agent` and `host` may be replaced: the conversation goes on."""

    agent: AnyAgent
    host: Host
    # The whole transcript, without the system message. It grows during a turn, and shrinks only
    # from its end.
    messages: list[Message] = field(default_factory=list)
    inputs: Mapping[str, Any] = field(default_factory=dict)
    context: tuple[object, ...] = ()
    summary: Summary | None = None
    usage: Usage = field(default_factory=Usage)
    # `inputs` as the input filters last left them. Only these may be stored.
    filtered_inputs: Mapping[str, Any] = field(default_factory=dict)
    # The agents that are waiting for this one's answer, outermost first.
    callers: tuple[AnyAgent, ...] = ()
    # No message will follow, as in `Agent.ask` or a batch, so a flow cannot wait for one.
    is_last_turn: bool = False
    # Not shared with a copy that `replace` makes.
    resources: Resources = field(default_factory=Resources, init=False)
    # One for each turn of a flow that the terminal has shown.
    exchanges: list[Exchanges] = field(default_factory=list, init=False)
    # Owns the short-term memory. A copy has its own, and a saved conversation has its session's.
    id: str = field(default_factory=lambda: os.urandom(8).hex(), init=False)

    def for_speaker(self, agent: AnyAgent, inputs: Mapping[str, Any]) -> "ConversationState":
        """The same transcript under another agent, which gets the inputs that it declares."""
        declared = input_shape(agent.inputs).properties
        state = replace(self, agent=agent)
        state.id = self.id
        state.inputs = {name: value for name, value in inputs.items() if name in declared}
        # One agent's background commands are not another's to read or stop.
        state.resources = self.resources
        if agent.name != self.agent.name:
            state.resources = self.resources.get(("speaker", agent.name), Resources)
        return state

    def loaded_skills(self) -> list[str]:
        """Their names, the latest first."""
        return list(dict.fromkeys(each.skill for each in reversed(self.messages) if each.skill))

    def truncate(self, length: int) -> None:
        del self.messages[length:]
        if self.summary and self.summary.covers > length:
            self.summary = None

    def clear(self) -> None:
        """Keep only the agent and its inputs."""
        self.messages = []
        self.summary = None
        self.usage = Usage()
        self.exchanges = []
        self.resources.close()

    def undo(self) -> Message | None:
        """Take back the last turn, and give the user's message that began it."""
        start = last_turn_start(self.messages)
        if start is None:
            return None
        message = self.messages[start]
        self.truncate(start)
        return message
