"""The nodes of a flow that hold no other flow."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from arcli.agent.shapes import input_shape
from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.text import PLACEHOLDER
from arcli.definitions.agentspec.agent_reader import check_placeholders
from arcli.definitions.agentspec.models import read_llm
from arcli.definitions.agentspec.node_properties import declared, refined, title_node
from arcli.definitions.agentspec.tools import read_request, read_tool
from arcli.teams.flow.agent_node import AgentNode
from arcli.teams.flow.graph import NEXT, EndNode, GraphNode, StartNode
from arcli.teams.flow.llm_node import LlmNode
from arcli.teams.flow.simple_nodes import BranchingNode, InputMessageNode, OutputMessageNode
from arcli.teams.flow.subflow_nodes import FlowAgentNode
from arcli.teams.flow.tool_node import ApiNode, ToolNode
from arcli.tools.contract import DeclaredTool
from arcli.tools.contract_kinds import ContractedServer
from arcli.tools.conversion import type_names

if TYPE_CHECKING:
    from arcli.definitions.agentspec.component_reader import ComponentReader

NodeReader = Callable[[Node, "ComponentReader"], GraphNode | None]

_TEXT: Schema = {"type": "string"}


def node_id(node: Node) -> str:
    """A node that YAML shares by an anchor needs no id, and is known by its name."""
    return node["id"].written or node["name"].written or ""


def naming(node: Node) -> dict[str, Any]:
    """The `id` and the `name` of a `GraphNode`."""
    return {"id": node_id(node), "name": node["name"].text(node_id(node))}


def _start(node: Node, reader: "ComponentReader") -> GraphNode:
    passed_on = _passed_on(node)
    return StartNode(**naming(node), inputs=passed_on, outputs=passed_on)


def _end(node: Node, reader: "ComponentReader") -> GraphNode:
    passed_on = _passed_on(node)
    branch = node["branch_name"].text() or NEXT
    return EndNode(**naming(node), inputs=passed_on, outputs=passed_on, branch_name=branch)


def _passed_on(node: Node) -> dict[str, Schema]:
    inputs = declared(node["inputs"])
    if not inputs:
        return declared(node["outputs"])
    return refined(node["outputs"], inputs, "the node's inputs, which it passes on")


def _llm(node: Node, reader: "ComponentReader") -> GraphNode:
    return LlmNode(
        **naming(node),
        inputs=_template_inputs(node, node["prompt_template"]),
        outputs=declared(node["outputs"]) or {"generated_text": _TEXT},
        model=read_llm(node["llm_config"]),
        template=node["prompt_template"].text(),
    )


def _output_message(node: Node, reader: "ComponentReader") -> GraphNode:
    return OutputMessageNode(
        **naming(node),
        inputs=_template_inputs(node, node["message"]),
        outputs=refined(node["outputs"], {}, "an OutputMessageNode"),
        message=node["message"].text(),
    )


def _input_message(node: Node, reader: "ComponentReader") -> GraphNode:
    outputs = declared(node["outputs"]) or {"user_input": _TEXT}
    first_kinds = type_names(next(iter(outputs.values())))
    if len(outputs) > 1 or (first_kinds and "string" not in first_kinds):
        message = "An InputMessageNode has one output, a string: the user's answer."
        (node["outputs"].key or node).error("wrong-type", message, "Declare just that.")
    return InputMessageNode(
        **naming(node),
        inputs=_template_inputs(node, node["message"]),
        outputs=outputs,
        message=node["message"].text(),
    )


def _template_inputs(node: Node, template: Node) -> dict[str, Schema]:
    used = PLACEHOLDER.findall(template.text())
    if not node["inputs"].given:
        return dict.fromkeys(used, _TEXT)
    inputs = declared(node["inputs"])
    if check_placeholders(template, template.text(), inputs):
        for title in inputs.keys() - set(used):
            message = f"The node's text does not use its input `{title}`."
            remedy = f"Put {{{{{title}}}}} in it, or remove the input."
            title_node(node["inputs"], title).report("warning", "unused-input", message, remedy)
    return inputs


def _branching(node: Node, reader: "ComponentReader") -> GraphNode:
    inputs = declared(node["inputs"]) or {"branching_mapping_key": _TEXT}
    if len(inputs) > 1:
        message = f"A BranchingNode has one input, and this has {len(inputs)}."
        (node["inputs"].key or node).error("wrong-type", message, "Keep the one that decides.")
    mapping = {}
    for value, branch in node["mapping"].mapping().items():
        mapping[(branch.key and branch.key.written) or value] = branch.text(NEXT)
    outputs = refined(node["outputs"], {}, "a BranchingNode")
    return BranchingNode(**naming(node), inputs=inputs, outputs=outputs, mapping=mapping)


def _tool(node: Node, reader: "ComponentReader") -> GraphNode | None:
    component = node["tool"]
    tool = read_tool(component, reader.functions)
    if tool is None:
        return None
    if isinstance(tool, DeclaredTool):
        tool = replace(tool, in_flow=True)
    elif isinstance(tool, ContractedServer):
        # The node reads the server's text itself, so that a string output gets it verbatim.
        tool = replace(tool, contracts=tuple(replace(each, outputs={}) for each in tool.contracts))
    reader.places.note("tools", tool, component["name"])
    owner = f"the tool `{component['name'].text()}`"
    tool_outputs = declared(component["outputs"])
    tool_inputs = declared(component["inputs"]) or getattr(tool, "inputs", {})
    return ToolNode(
        **naming(node),
        inputs=refined(node["inputs"], tool_inputs, owner),
        outputs=refined(node["outputs"], tool_outputs, owner),
        tool=tool,
    )


def _api(node: Node, reader: "ComponentReader") -> GraphNode:
    tool = replace(read_request(node), in_flow=True)
    if not node["outputs"].given:
        tool = replace(tool, outputs={"response": {}})
    return ApiNode(**naming(node), inputs=tool.inputs, outputs=tool.outputs, tool=tool)


def _agent(node: Node, reader: "ComponentReader") -> GraphNode | None:
    component = node["agent"]
    owner = f"the agent `{component['name'].written}`"
    if component["component_type"].written == "Flow":
        flow = reader.read_flow(component)
        if flow is None:
            return None
        inputs = refined(node["inputs"], flow.inputs, owner)
        outputs = refined(node["outputs"], flow.outputs, owner)
        return FlowAgentNode(**naming(node), inputs=inputs, outputs=outputs, subflow=flow)
    agent = reader.read_member(component)
    if agent is None:
        return None
    # A specialised agent has those of the agent that it builds on.
    outputs = declared(component["agent"]["outputs"]) | declared(component["outputs"])
    return AgentNode(
        **naming(node),
        inputs=refined(node["inputs"], input_shape(agent.inputs).properties, owner),
        outputs=refined(node["outputs"], outputs, owner),
        agent=agent,
    )


NODE_READERS: dict[str, NodeReader] = {
    "StartNode": _start,
    "EndNode": _end,
    "LlmNode": _llm,
    "OutputMessageNode": _output_message,
    "InputMessageNode": _input_message,
    "BranchingNode": _branching,
    "ToolNode": _tool,
    "ApiNode": _api,
    "AgentNode": _agent,
}
