"""One run of a flow: from its start, or from where it paused, to an end."""

import time
from collections.abc import Callable
from functools import partial

from arcli.core.budget import BudgetExceeded
from arcli.core.errors import AgentFailed, ArcliError, Cancelled, describe
from arcli.core.events import NodeFinished, NodeStarted
from arcli.teams.flow.context import FlowContext, FlowStopped, NodeFailed, Paused
from arcli.teams.flow.graph import EndNode, Flow, GraphNode, NodeResult, SavedProgress, Values
from arcli.teams.flow.values import Variables, as_declared


def run_flow(
    flow: Flow, inputs: Values, context: FlowContext, saved: SavedProgress | None = None
) -> NodeResult:
    """Give the flow's outputs and its exit branch. Raises `Paused` or `NodeFailed`."""
    if saved is None:
        node = flow.nodes[flow.start]
        variables = Variables(flow, {})
        given = {**_defaults(flow), **inputs}
        node_progress = None
    else:
        node = flow.nodes[saved["node"]]
        variables = Variables(flow, saved["variables"])
        given = dict(variables.for_node(node))
        node_progress = saved["within"]
    for _ in range(context.turn.max_steps):
        try:
            result = _run_node(node, given, context, node_progress)
        except Paused as pause:
            pause.progress = {
                "node": node.id,
                "variables": variables.stored,
                "within": pause.progress,
            }
            raise
        if isinstance(node, EndNode):
            return NodeResult(_flow_outputs(flow, node, result.outputs), result.branch)
        variables.pass_on(node, result.outputs)
        node = _next_node(flow, node, result.branch)
        given = dict(variables.for_node(node))
        node_progress = None
    raise FlowStopped(
        f"The flow `{flow.name}` reached no end within {context.turn.max_steps:,} steps, "
        f"and was stopped at the node `{node.name}`.",
        "Give its cycle a way out, or raise `max_steps` under the flow's `metadata.arcli`.",
    )


def _run_node(
    node: GraphNode, given: Values, context: FlowContext, saved: SavedProgress | None
) -> NodeResult:
    started = time.monotonic()
    step: Callable[[Values, FlowContext], NodeResult] = node.run
    if saved is None:
        context.run.emit(NodeStarted(node.name, node.kind))
    else:
        step = partial(node.resume, saved=saved)
    try:
        result = step(as_declared(given, node.inputs, "input"), context)
        outputs = as_declared(result.outputs, node.outputs, "output")
    except (Paused, FlowStopped, BudgetExceeded, Cancelled):
        raise
    except NodeFailed as failure:
        raise failure.within(node.name) from failure.__cause__
    except Exception as error:
        context.run.check()
        raise _as_failure(node, error) from error
    context.run.emit(NodeFinished(node.name, result.branch, time.monotonic() - started))
    return NodeResult(outputs, result.branch)


def _as_failure(node: GraphNode, error: Exception) -> ArcliError:
    cause: BaseException | None = error
    while isinstance(cause, AgentFailed):
        cause = cause.__cause__
    # These end the whole run, also when they come out of a node's agent.
    if isinstance(cause, BudgetExceeded | FlowStopped):
        return cause
    if isinstance(error, ArcliError):
        return NodeFailed([node.name], error.message, error.remedy)
    return NodeFailed([node.name], describe(error))


def _next_node(flow: Flow, node: GraphNode, branch: str) -> GraphNode:
    target = flow.control_edges.get((node.id, branch))
    if target is None:
        raise FlowStopped(
            f"The node `{node.name}` took its branch `{branch}`, from which no edge leads on.",
            f"Add a ControlFlowEdge with `from_branch: {branch}`.",
        )
    return flow.nodes[target]


def _defaults(flow: Flow) -> dict[str, object]:
    return {title: each["default"] for title, each in flow.inputs.items() if "default" in each}


def _flow_outputs(flow: Flow, end: EndNode, values: Values) -> Values:
    try:
        return as_declared(values, flow.outputs, "output")
    except ArcliError as error:
        raise NodeFailed([end.name], error.message, error.remedy) from None
