"""The edges of a flow."""

from collections.abc import Mapping

from arcli.core.node import Node
from arcli.core.text import suggest
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.kinds import kind_of
from arcli.definitions.agentspec.node_reader import node_id
from arcli.teams.flow.graph import NEXT, DataEdge, EndNode, GraphNode, StartNode
from arcli.teams.flow.simple_nodes import DEFAULT_BRANCH, BranchingNode
from arcli.tools.contract import Properties
from arcli.tools.conversion import can_convert, describe_type


class EdgeReader:
    def __init__(self, nodes: Mapping[str, GraphNode | None]) -> None:
        # By id. None is a node that is listed, but could not be read.
        self._nodes = nodes
        # False once an edge is left out. What seems unconnected may then only follow from that.
        self.is_complete = True

    def control_edges(self, edges: Node) -> dict[tuple[str, str], str]:
        targets: dict[tuple[str, str], str] = {}
        lines: dict[tuple[str, str], int] = {}
        for edge in edges.items():
            ends = self._ends(edge, "ControlFlowEdge", "from_node", "to_node")
            if ends is None:
                continue
            source, target = ends
            if isinstance(target, StartNode):
                message = f"No edge may lead into the start, `{target.name}`."
                _field(edge, "to_node").error("bad-edge", message, "Lead it to the next node.")
            if isinstance(source, EndNode):
                message = f"No edge may leave the end `{source.name}`."
                _field(edge, "from_node").error("bad-edge", message, "Remove this edge.")
                continue
            branch = _read_branch(edge, source)
            key = (source.id, branch)
            if key in targets:
                message = (
                    f"The branch `{branch}` of `{source.name}` already has an edge, "
                    f"at line {lines[key]}."
                )
                remedy = "Keep one. To run both targets, put them in a ParallelFlowNode."
                _field(edge, "from_node").error("duplicate-edge", message, remedy)
                self.is_complete = False
            else:
                targets[key] = target.id
                lines[key] = edge.line
        return targets

    def data_edges(self, edges: Node) -> dict[str, list[DataEdge]] | None:
        if not edges.given:
            return None
        by_source: dict[str, list[DataEdge]] = {}
        for edge in edges.items():
            ends = self._ends(edge, "DataFlowEdge", "source_node", "destination_node")
            if ends is None:
                continue
            source, destination = ends
            output = self._title(edge["source_output"], source, source.outputs, "output")
            input_ = self._title(
                edge["destination_input"], destination, destination.inputs, "input"
            )
            if not (output and input_):
                continue
            have = source.outputs[output]
            want = destination.inputs[input_]
            if not can_convert(have, want):
                message = (
                    f"`{output}` of `{source.name}` is {describe_type(have)}, which cannot become "
                    f"the {describe_type(want)} that `{input_}` of `{destination.name}` is."
                )
                remedy = "Change one of the types."
                edge["destination_input"].error("type-mismatch", message, remedy)
            by_source.setdefault(source.id, []).append(DataEdge(output, destination.id, input_))
        return by_source

    def _ends(
        self, edge: Node, kind: str, start: str, finish: str
    ) -> tuple[GraphNode, GraphNode] | None:
        if kind_of(edge, [kind]):
            source = self.listed_node(edge, start)
            target = self.listed_node(edge, finish)
            if source and target:
                return source, target
        self.is_complete = False
        return None

    def listed_node(self, owner: Node, field: str) -> GraphNode | None:
        """The node that a field points at."""
        linked = owner[field]
        if linked.written is not None:
            remedy = f'Write {{"{kinds.REFERENCE}": "{linked.written}"}}.'
            linked.expected("a reference to a node", remedy)
            return None
        if node_id(linked) in self._nodes:
            return self._nodes[node_id(linked)]
        if kind_of(linked, kinds.NODES):
            message = f"The node `{linked['name'].text()}` is not among the flow's `nodes`."
            _field(owner, field).error("unlisted-node", message, "Add it there.")
        return None

    def _title(self, written: Node, node: GraphNode, known: Properties, role: str) -> str:
        title = written.text()
        if title in known:
            return title
        self.is_complete = False
        if title:
            remedy = suggest(title, known) or f"It has no {role}s."
            written.error("unknown-property", f"`{node.name}` has no {role} `{title}`.", remedy)
        return ""


def _read_branch(edge: Node, source: GraphNode) -> str:
    branch = edge["from_branch"].text()
    if not branch:
        is_choice = isinstance(source, BranchingNode) and NEXT not in source.branches
        branch = DEFAULT_BRANCH if is_choice else NEXT
    if branch not in source.branches:
        message = f"`{source.name}` has no branch `{branch}`, so this edge is never taken."
        remedy = suggest(branch, source.branches)
        edge["from_branch"].report("warning", "unknown-branch", message, remedy)
    return branch


def _field(owner: Node, name: str) -> Node:
    """A reference's own place. Its value stands where the component is defined."""
    return owner[name].key or owner
