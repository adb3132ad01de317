"""The agents, flows and teams of one document, each read once however many others hold it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcli.agent.config import AnyAgent
from arcli.core.node import Node
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.agent_reader import read_agent, read_specialized_agent
from arcli.definitions.agentspec.kinds import identity, kind_of
from arcli.definitions.places import Places

if TYPE_CHECKING:
    from arcli.teams.flow.graph import Flow


@dataclass
class ComponentReader:
    """Its methods give None for a component whose problems have been reported."""

    path: Path
    places: Places
    # Those of the `--tools` file.
    functions: dict[str, Any]
    # Checks and links an agent that another component holds.
    complete: Callable[[AnyAgent], AnyAgent]
    _agents: dict[int, AnyAgent | None] = field(default_factory=dict)
    _flows: "dict[int, Flow | None]" = field(default_factory=dict)

    def read_root(self, node: Node) -> AnyAgent | None:
        """Any of `kinds.AGENTS`, whose fields have been checked."""
        kind = node["component_type"].text()
        if kind == "Agent":
            return read_agent(node, self.path, self.places, self.functions)
        if kind == "SpecializedAgent":
            return read_specialized_agent(node, self.path, self.places, self.functions)
        # Imported here, so that a plain agent starts without them.
        from arcli.definitions.agentspec.team_reader import TEAM_READERS

        return TEAM_READERS[kind](node, self)

    def read_member(self, node: Node) -> AnyAgent | None:
        """An agent, a flow or a team that another component holds."""
        if not node.children:
            kind_of(node, kinds.AGENTS)
            return None
        if identity(node) not in self._agents:
            agent = self.read_root(node) if kind_of(node, kinds.AGENTS) else None
            self._agents[identity(node)] = agent and self.complete(agent)
        return self._agents[identity(node)]

    def read_flow(self, node: Node) -> "Flow | None":
        from arcli.definitions.agentspec.flow_reader import read_flow

        if not kind_of(node, ["Flow"]):
            return None
        if identity(node) not in self._flows:
            self._flows[identity(node)] = read_flow(node, self)
        return self._flows[identity(node)]
