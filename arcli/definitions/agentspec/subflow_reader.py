"""The nodes of a flow that hold other flows."""

from typing import TYPE_CHECKING

from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.text import suggest
from arcli.definitions.agentspec.node_properties import refined, title_node
from arcli.definitions.agentspec.node_reader import NodeReader, naming
from arcli.teams.flow.graph import Flow, GraphNode
from arcli.teams.flow.map_nodes import (
    COLLECTED,
    ITERATED,
    REDUCERS,
    MapNode,
    ParallelFlowNode,
    ParallelMapNode,
)
from arcli.teams.flow.subflow_nodes import (
    CAUGHT_BRANCH,
    CAUGHT_OUTPUT,
    CatchExceptionNode,
    FlowNode,
)
from arcli.tools.conversion import describe_type, type_names

if TYPE_CHECKING:
    from arcli.definitions.agentspec.component_reader import ComponentReader


def _flow_node(node: Node, reader: "ComponentReader") -> GraphNode | None:
    flow = reader.read_flow(node["subflow"])
    if flow is None:
        return None
    owner = f"the subflow `{flow.name}`"
    return FlowNode(
        **naming(node),
        inputs=refined(node["inputs"], flow.inputs, owner),
        outputs=refined(node["outputs"], flow.outputs, owner),
        subflow=flow,
    )


def _catch(node: Node, reader: "ComponentReader") -> GraphNode | None:
    flow = reader.read_flow(node["subflow"])
    if flow is None:
        return None
    for reserved in {CAUGHT_OUTPUT, CAUGHT_BRANCH} & {*flow.outputs, *flow.exits}:
        message = f"The subflow uses the name `{reserved}`, which is this node's own."
        (node["subflow"].key or node).error("reserved-name", message, "Rename it in the subflow.")
    owner = f"the subflow `{flow.name}`"
    info = {"type": ["string", "null"], "default": None}
    outputs = refined(node["outputs"], {**flow.outputs, CAUGHT_OUTPUT: info}, owner)
    for title, schema in outputs.items():
        if "default" not in schema:
            message = f"The output `{title}` has no default, which it takes after a failure."
            remedy = "Give it a `default`, here or in the subflow."
            title_node(node["outputs"], title).error("missing-default", message, remedy)
    inputs = refined(node["inputs"], flow.inputs, owner)
    return CatchExceptionNode(**naming(node), inputs=inputs, outputs=outputs, subflow=flow)


def _map(node: Node, reader: "ComponentReader") -> GraphNode | None:
    flow = reader.read_flow(node["subflow"])
    if flow is None:
        return None
    reducers = _read_reducers(node["reducers"], flow)
    inputs = {ITERATED + title: _one_or_many(schema) for title, schema in flow.inputs.items()}
    outputs = {
        COLLECTED + title: _reduced(flow.outputs[title], reducer)
        for title, reducer in reducers.items()
    }
    owner = f"a map over the subflow `{flow.name}`"
    outputs = refined(node["outputs"], outputs, owner)
    for title, reducer in reducers.items():
        if reducer == "average":
            # Serialisers copy the subflow's type, but an average of integers need not be one.
            outputs[COLLECTED + title] = {**outputs[COLLECTED + title], "type": "number"}
    is_parallel = node["component_type"].written == "ParallelMapNode"
    return (ParallelMapNode if is_parallel else MapNode)(
        **naming(node),
        inputs=refined(node["inputs"], inputs, owner),
        outputs=outputs,
        subflow=flow,
        reducers=reducers,
    )


def _read_reducers(node: Node, flow: Flow) -> dict[str, str]:
    if not node.given:
        return dict.fromkeys(flow.outputs, "append")
    reducers = {}
    for title, entry in node.mapping().items():
        if title not in flow.outputs:
            message = f"There is no output `{title}` in the subflow `{flow.name}`."
            (entry.key or entry).error("unknown-property", message, suggest(title, flow.outputs))
            continue
        reducer = entry.choice(REDUCERS, "append")
        schema = flow.outputs[title]
        is_numeric = set(type_names(schema)) <= {"integer", "number", "boolean", "null"}
        if reducer != "append" and not is_numeric:
            message = f"`{reducer}` needs numbers, and `{title}` is {describe_type(schema)}."
            entry.error("type-mismatch", message, "Use `append`, or make the output a number.")
        reducers[title] = reducer
    return reducers


def _one_or_many(schema: Schema) -> Schema:
    either = {"anyOf": [schema, {"type": "array", "items": schema}]}
    if "default" in schema:
        return {**either, "default": schema["default"]}
    return either


def _reduced(schema: Schema, reducer: str) -> Schema:
    if reducer == "append":
        return {"type": "array", "items": schema}
    # The limits of one value do not hold for a sum.
    reduced = {"type": "integer" if schema.get("type") in ("integer", "boolean") else "number"}
    if "default" in schema:
        return {**reduced, "default": schema["default"]}
    return reduced


def _parallel_flows(node: Node, reader: "ComponentReader") -> GraphNode | None:
    listed = node["subflows"].items()
    flows = list(filter(None, [reader.read_flow(each) for each in listed]))
    if len(flows) < len(listed):
        return None
    place = node["subflows"].key or node
    inputs: dict[str, Schema] = {}
    outputs: dict[str, Schema] = {}
    for flow in flows:
        for title, schema in flow.inputs.items():
            earlier = describe_type(inputs.setdefault(title, schema))
            if earlier != describe_type(schema):
                message = (
                    f"The shared input `{title}` is {describe_type(schema)} in `{flow.name}`, "
                    f"but {earlier} in an earlier subflow."
                )
                place.error("type-mismatch", message, "Give both the same type, or rename one.")
        for title in flow.outputs.keys() & outputs.keys():
            message = f"`{flow.name}` has the output `{title}`, and so has an earlier subflow."
            place.error("duplicate-title", message, "Rename one.")
        outputs.update(flow.outputs)
    return ParallelFlowNode(
        **naming(node),
        inputs=refined(node["inputs"], inputs, "the node's subflows"),
        outputs=refined(node["outputs"], outputs, "the node's subflows"),
        flows=flows,
    )


SUBFLOW_READERS: dict[str, NodeReader] = {
    "FlowNode": _flow_node,
    "CatchExceptionNode": _catch,
    "MapNode": _map,
    "ParallelMapNode": _map,
    "ParallelFlowNode": _parallel_flows,
}
