"""A `Flow` component, with the mistakes in its graph."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.text import suggest
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.edge_reader import EdgeReader
from arcli.definitions.agentspec.flow_checks import check_connections
from arcli.definitions.agentspec.kinds import identity, kind_of
from arcli.definitions.agentspec.node_properties import declared, refined, title_node
from arcli.definitions.agentspec.node_reader import NODE_READERS, node_id
from arcli.definitions.agentspec.subflow_reader import SUBFLOW_READERS
from arcli.teams.flow.graph import EndNode, Flow, GraphNode, StartNode
from arcli.tools.conversion import can_convert, describe_type

if TYPE_CHECKING:
    from arcli.definitions.agentspec.component_reader import ComponentReader

_READERS = NODE_READERS | SUBFLOW_READERS


def read_flow(node: Node, reader: "ComponentReader") -> Flow | None:
    """None where it has no start. Any other mistake is reported, and leaves a part out."""
    written = _listed_nodes(node["nodes"])
    listed: dict[str, GraphNode | None] = {}
    for key, each in written.items():
        kind = kind_of(each, kinds.NODES)
        listed[key] = _READERS[kind](each, reader) if kind else None
    nodes = {key: each for key, each in listed.items() if each}
    edges = EdgeReader(listed)
    control_edges = edges.control_edges(node["control_flow_connections"])
    data_edges = edges.data_edges(node["data_flow_connections"])
    start = _read_start(node, edges, nodes, written)
    all_read = len(nodes) == len(listed)
    ends = [each for each in nodes.values() if isinstance(each, EndNode)]
    if not ends and all_read and node["nodes"].given:
        message = "The flow has no EndNode."
        (node["nodes"].key or node).error("no-end", message, "Add one, with an edge into it.")
    outputs = _read_outputs(node["outputs"], ends, written)
    if start is None:
        return None
    flow = Flow(
        name=node["name"].text(),
        inputs=refined(node["inputs"], start.inputs, f"the flow's start, `{start.name}`"),
        outputs=outputs,
        start=start.id,
        nodes=nodes,
        control_edges=control_edges,
        data_edges=data_edges,
    )
    if all_read and edges.is_complete:
        check_connections(flow, written)
    return flow


def _listed_nodes(nodes: Node) -> dict[str, Node]:
    by_id: dict[str, Node] = {}
    for each in nodes.items():
        first = by_id.setdefault(node_id(each), each)
        is_another = identity(first) != identity(each)
        # A repeated id has been reported with the references.
        if is_another and each["name"].written and not each["id"].given:
            message = f"Another node is named `{node_id(each)}`, and this one has no id."
            each["name"].error("duplicate-id", message, "Give each an `id`.")
    return by_id


def _read_start(
    node: Node, edges: EdgeReader, nodes: Mapping[str, GraphNode], written: Mapping[str, Node]
) -> StartNode | None:
    start = edges.listed_node(node, "start_node")
    if start is None:
        return None
    if not isinstance(start, StartNode):
        message = f"`start_node` must be a StartNode, which `{start.name}` is not."
        remedy = "Name the flow's StartNode."
        (node["start_node"].key or node).error("wrong-component", message, remedy)
        return None
    for other in nodes.values():
        if isinstance(other, StartNode) and other is not start:
            message = f"A flow has one StartNode, and that is `{start.name}`."
            written[other.id]["component_type"].error("second-start", message, "Remove this one.")
    return start


def _read_outputs(
    node: Node, ends: Sequence[EndNode], written: Mapping[str, Node]
) -> dict[str, Schema]:
    at_any_end = _outputs_of_ends(ends, written)
    if not node.given:
        shared = [title for title in at_any_end if all(title in end.outputs for end in ends)]
        return {title: at_any_end[title] for title in shared}
    outputs = declared(node)
    for title, schema in outputs.items():
        lacking = [end.name for end in ends if title not in end.outputs]
        if lacking and "default" not in schema:
            message = f"The end `{lacking[0]}` does not give the flow's output `{title}`."
            remedy = "Add it to that node, or give it a `default` here."
            if title not in at_any_end:
                remedy = suggest(title, at_any_end) or remedy
            title_node(node, title).error("missing-default", message, remedy)
        elif not can_convert(at_any_end.get(title), schema):
            message = (
                f"The output `{title}` is {describe_type(schema)} here, "
                f"but {describe_type(at_any_end[title])} at the flow's end."
            )
            title_node(node, title).error("type-mismatch", message, "Give both the same type.")
    return outputs


def _outputs_of_ends(ends: Sequence[EndNode], written: Mapping[str, Node]) -> dict[str, Schema]:
    outputs: dict[str, Schema] = {}
    for end in ends:
        for title, schema in end.outputs.items():
            earlier = describe_type(outputs.setdefault(title, schema))
            if earlier != describe_type(schema):
                message = (
                    f"`{title}` is {describe_type(schema)} here, but {earlier} at another end."
                )
                node = written[end.id]
                place = title_node(
                    node["outputs"] if node["outputs"].given else node["inputs"], title
                )
                place.error("type-mismatch", message, "Give it one type at every end.")
    return outputs
