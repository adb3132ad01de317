"""The components that take an agent's turns in place of its loop: flows, teams, remote agents."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from arcli.agent.config import AgentConfig, AnyAgent, Internal
from arcli.agent.shapes import input_shape
from arcli.agent.team import Team
from arcli.core.errors import SetupError
from arcli.core.frozen import frozen
from arcli.core.model import ModelChoice
from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.agent_reader import read_settings
from arcli.definitions.agentspec.kinds import identity, own_settings
from arcli.definitions.agentspec.models import UnusableModel
from arcli.definitions.agentspec.properties import answer_schema, read_properties
from arcli.definitions.agentspec.remote_reader import read_remote_agent
from arcli.teams.flow.agent_node import AgentNode
from arcli.teams.flow.context import DEFAULT_MAX_ITEMS, DEFAULT_MAX_STEPS
from arcli.teams.flow.llm_node import LlmNode
from arcli.teams.flow.team import FlowTeam
from arcli.teams.manager import ManagerWorkers
from arcli.teams.swarm import Handoff, Swarm
from arcli.tools.contract import Properties

if TYPE_CHECKING:
    from arcli.definitions.agentspec.component_reader import ComponentReader

# The keys of arcli's own YAML that their `metadata.arcli` may hold.
_TEAM_KEYS = ("version", "max_cost", "limit", "filter_input", "on_fail")
_FLOW_KEYS = (*_TEAM_KEYS, "tool_timeout")
_FLOW_LIMITS = ("max_steps", "max_items")
_HANDOFF_MODES: tuple[Handoff, ...] = ("never", "optional", "always")


def _flow(node: Node, reader: "ComponentReader") -> AnyAgent | None:
    flow = reader.read_flow(node)
    if flow is None:
        return None
    own = own_settings(node)
    kinds.warn_of_unknown(own, [*_FLOW_KEYS, *_FLOW_LIMITS], "Remove it.")
    team = FlowTeam(
        flow,
        max_steps=own["max_steps"].integer(DEFAULT_MAX_STEPS, least=1),
        max_items=own["max_items"].integer(DEFAULT_MAX_ITEMS, least=1),
    )
    models: list[Any] = [each.model for each in flow.all_nodes() if isinstance(each, LlmNode)]
    models += [each.agent.model for each in flow.all_nodes() if isinstance(each, AgentNode)]
    return _as_agent(node, reader, team, flow.inputs, flow.outputs, models, _FLOW_KEYS)


def _swarm(node: Node, reader: "ComponentReader") -> AnyAgent | None:
    first = reader.read_member(node["first_agent"])
    pairs = _read_pairs(node["relationships"])
    members = _read_members([node["first_agent"], *(each for p in pairs for each in p)], reader)
    handoff = _read_handoff(node["handoff"])
    if first is None or members is None:
        return None
    if pairs and all(identity(caller) != identity(node["first_agent"]) for caller, _ in pairs):
        message = f"`{first.name}` is the caller of no pair, so it can reach no other agent."
        place = node["first_agent"].key or node
        place.report("warning", "unreachable-agent", message, "Add a pair that starts with it.")
    relationships = [(members[identity(one)], members[identity(other)]) for one, other in pairs]
    swarm = Swarm(first_agent=first, relationships=relationships, handoff=handoff)
    return _team_as_agent(node, reader, swarm, list(members.values()))


def _read_pairs(node: Node) -> list[tuple[Node, Node]]:
    if node.value == []:
        message = "A Swarm needs at least one pair of a caller and a recipient."
        node.error("missing-key", message, "Add one, or use an Agent.")
    pairs = {}
    for pair in node.items():
        if not isinstance(pair.value, list) or len(pair.value) != 2:
            pair.error("wrong-type", "A relationship is a list of two: a caller and a recipient.")
            continue
        key = (identity(pair[0]), identity(pair[1]))
        if key in pairs:
            pair.error("duplicate-pair", "This pair is listed twice.", "Remove one.")
        elif key[0] == key[1]:
            pair.error("bad-pair", "An agent cannot be its own recipient.", "Remove this pair.")
        else:
            pairs[key] = (pair[0], pair[1])
    return list(pairs.values())


def _read_handoff(node: Node) -> Handoff:
    if isinstance(node.value, bool):
        return "optional" if node.value else "never"
    return node.choice(_HANDOFF_MODES, "optional")


def _manager_workers(node: Node, reader: "ComponentReader") -> AnyAgent | None:
    boss = node["group_manager"]
    listed = node["workers"].items()
    place = node["workers"].key or node
    if node["workers"].value == []:
        place.error("missing-key", "The manager has no workers.", "Add one, or use an Agent.")
    if identity(boss) in map(identity, listed):
        message = "The manager cannot be one of its own workers."
        place.error("wrong-component", message, "Remove it from `workers`.")
    members = _read_members([boss, *listed], reader)
    if members is None:
        return None
    manager, *workers = members.values()
    team = ManagerWorkers(manager=manager, workers=workers)
    return _team_as_agent(node, reader, team, [manager, *workers])


def _read_members(nodes: Sequence[Node], reader: "ComponentReader") -> dict[int, AnyAgent] | None:
    """Each agent by the `identity` of its component. None if any could not be read."""
    components = {identity(each): each for each in nodes}
    members: dict[int, AnyAgent] = {}
    names = set()
    for key, component in components.items():
        agent = reader.read_member(component)
        if agent is None:
            continue
        if agent.name in names:
            message = f"Another member of the team is already named `{agent.name}`."
            remedy = "Rename one: members address each other by name."
            component["name"].error("duplicate-agent", message, remedy)
        names.add(agent.name)
        members[key] = agent
    if len(members) == len(components):
        return members
    return None


def _a2a_agent(node: Node, reader: "ComponentReader") -> AnyAgent:
    return _team_as_agent(node, reader, read_remote_agent(node), [])


@frozen
class OciAgent:
    """It is read, so that the rest of its file can be checked, but it cannot run."""

    def take_turn(self, scope: object) -> Any:
        raise SetupError(_NO_OCI_AGENTS)


_NO_OCI_AGENTS = "arcli cannot run an OciAgent, which is hosted by Oracle Cloud."


def _oci_agent(node: Node, reader: "ComponentReader") -> AnyAgent:
    kinds.kind_of(node["client_config"], kinds.OCI_CLIENTS)
    remedy = "Use an Agent with an OciGenAiConfig, or an A2AAgent."
    node["component_type"].report("note", "needs-runtime", _NO_OCI_AGENTS, remedy)
    return _team_as_agent(node, reader, OciAgent(), [])


def _team_as_agent(
    node: Node, reader: "ComponentReader", team: Team, members: Sequence[AnyAgent]
) -> AnyAgent:
    """Its inputs are those that it declares and those of its members, which get them by title."""
    kinds.warn_of_unknown(own_settings(node), _TEAM_KEYS, "Remove it.")
    inputs: dict[str, Schema] = {}
    for member in reversed(members):
        inputs.update(input_shape(member.inputs).properties)
    inputs.update(read_properties(node["inputs"]))
    outputs = read_properties(node["outputs"])
    models = [member.model for member in members]
    return _as_agent(node, reader, team, inputs, outputs, models, _TEAM_KEYS)


def _as_agent(
    node: Node,
    reader: "ComponentReader",
    team: Team,
    inputs: Properties,
    outputs: Properties,
    models: Iterable[Any],
    keys: Sequence[str],
) -> AnyAgent:
    name = node["name"].text(reader.path.stem)
    # Its first model serves what is done outside a turn, such as `/compact`.
    none: ModelChoice = UnusableModel("no model", SetupError(f"`{name}` has no model of its own."))
    return AgentConfig(
        name=name,
        description=node["description"].text(),
        prompt="",
        model=next(iter(models), none),
        inputs=dict(inputs),
        output=answer_schema(outputs),
        path=reader.path,
        internal=Internal(team=team),
        **read_settings(own_settings(node), keys, reader.places),
    )


TEAM_READERS: dict[str, Callable[[Node, "ComponentReader"], AnyAgent | None]] = {
    "Flow": _flow,
    "Swarm": _swarm,
    "ManagerWorkers": _manager_workers,
    "A2AAgent": _a2a_agent,
    "OciAgent": _oci_agent,
}
