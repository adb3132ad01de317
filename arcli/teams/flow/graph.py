"""A flow's graph, and what every node in it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any

from arcli.core.frozen import frozen
from arcli.tools.contract import Properties

if TYPE_CHECKING:
    from arcli.teams.flow.context import FlowContext

NEXT = "next"

# Plain data by title.
Values = Mapping[str, Any]
# Plain data from which a paused node or flow goes on.
SavedProgress = Mapping[str, Any]


@frozen
class NodeResult:
    outputs: Values = field(default_factory=dict)
    branch: str = NEXT


@frozen(kw_only=True, eq=False)
class GraphNode:
    """Each subclass is named after its component type."""

    # Unique in its flow, unlike the name.
    id: str
    name: str
    inputs: Properties = field(default_factory=dict)
    outputs: Properties = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def branches(self) -> Sequence[str]:
        """The branches that it may leave by."""
        return (NEXT,)

    @property
    def subflows(self) -> "Sequence[Flow]":
        return ()

    def prepare(self, context: "FlowContext") -> None:
        """Open what a run will need, so that what is missing stops it before anything is done."""

    def run(self, inputs: Values, context: "FlowContext") -> NodeResult:
        """Raises `Paused` to ask the user something."""
        raise NotImplementedError

    def resume(self, inputs: Values, context: "FlowContext", saved: SavedProgress) -> NodeResult:
        """Go on from the progress that `Paused` carried. The user's answer is the last message."""
        raise NotImplementedError


@frozen(kw_only=True, eq=False)
class StartNode(GraphNode):
    def run(self, inputs: Values, context: "FlowContext") -> NodeResult:
        return NodeResult(inputs)


@frozen(kw_only=True, eq=False)
class EndNode(GraphNode):
    # The branch that the whole flow leaves by.
    branch_name: str = NEXT

    @property
    def branches(self) -> Sequence[str]:
        return ()

    def run(self, inputs: Values, context: "FlowContext") -> NodeResult:
        return NodeResult(inputs, self.branch_name)


@frozen
class DataEdge:
    """Kept under the id of its source node."""

    output: str
    destination: str
    input: str


@frozen(kw_only=True, eq=False)
class Flow:
    name: str
    inputs: Properties
    outputs: Properties
    # Nodes are named by their ids.
    start: str
    nodes: Mapping[str, GraphNode]
    # From a node and its branch to the next node.
    control_edges: Mapping[tuple[str, str], str]
    # With None, an output goes to every input of the same name.
    data_edges: Mapping[str, Sequence[DataEdge]] | None

    @property
    def exits(self) -> list[str]:
        """The branches that it may leave by."""
        ends = [node for node in self.nodes.values() if isinstance(node, EndNode)]
        return list(dict.fromkeys(end.branch_name for end in ends))

    def all_nodes(self) -> Iterator[GraphNode]:
        """Its own and those of its subflows. A subflow that serves several nodes counts once."""
        flows = [self]
        seen = {self}
        for flow in flows:
            for node in flow.nodes.values():
                yield node
                flows += [each for each in node.subflows if each not in seen]
                seen.update(node.subflows)
