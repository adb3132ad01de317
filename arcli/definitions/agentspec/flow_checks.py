"""What only the whole of a flow's graph shows: loose ends, dead ends and inputs with no value."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from arcli.core.diagnostics import Severity
from arcli.core.node import Node
from arcli.definitions.agentspec.node_properties import title_node
from arcli.teams.flow.graph import EndNode, Flow, GraphNode
from arcli.tools.conversion import can_convert, describe_type


def check_connections(flow: Flow, written: Mapping[str, Node]) -> None:
    """`written` has each node's component, by its id."""
    following: defaultdict[str, set[str]] = defaultdict(set)
    preceding: defaultdict[str, set[str]] = defaultdict(set)
    for (source, branch), target in flow.control_edges.items():
        if branch in flow.nodes[source].branches:
            following[source].add(target)
            preceding[target].add(source)
    targets = set(flow.control_edges.values())
    reached = _reachable([flow.start], following)
    # An end stops a run, and so does a branch with no edge.
    stops = [
        node.id
        for node in flow.nodes.values()
        if isinstance(node, EndNode) or _open_branches(flow, node)
    ]
    can_stop = _reachable(stops, preceding)
    for node in flow.nodes.values():
        place = written[node.id]["name"]
        if isinstance(node, EndNode) and node.id not in targets:
            message = f"No edge leads to the end `{node.name}`."
            place.error("unreachable-node", message, "Add a ControlFlowEdge, or remove the node.")
        elif node.id not in reached:
            message = f"No path from the start reaches `{node.name}`, so it never runs."
            place.report("warning", "unreachable-node", message, "Connect it, or remove it.")
        else:
            _check_branches(flow, node, place)
    trapped = [key for key in flow.nodes if key in reached and key not in can_stop]
    if trapped:
        last = flow.nodes[trapped[-1]]
        message = f"No path leads from `{last.name}` to an end, so the flow goes round for ever."
        remedy = "Put a BranchingNode in the cycle, with an edge that leaves it."
        written[last.id]["name"].report("warning", "endless-cycle", message, remedy)
    _check_inputs(flow, [flow.nodes[key] for key in reached - {flow.start}], written)


def _reachable(starts: Iterable[str], neighbours: Mapping[str, set[str]]) -> set[str]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = neighbours[waiting.pop()] - found
        found |= new
        waiting += new
    return found


def _open_branches(flow: Flow, node: GraphNode) -> list[str]:
    return [branch for branch in node.branches if (node.id, branch) not in flow.control_edges]


def _check_branches(flow: Flow, node: GraphNode, place: Node) -> None:
    for branch in _open_branches(flow, node):
        message = f"No edge leaves `{node.name}` by its branch `{branch}`."
        remedy = f"A run that takes it fails. Add a ControlFlowEdge with `from_branch: {branch}`."
        severity: Severity = "error" if node.id == flow.start else "warning"
        place.report(severity, "open-branch", message, remedy)


def _check_inputs(flow: Flow, nodes: Iterable[GraphNode], written: Mapping[str, Node]) -> None:
    by_name: defaultdict[str, list[GraphNode]] = defaultdict(list)
    for node in flow.nodes.values():
        if not isinstance(node, EndNode):
            for title in node.outputs:
                by_name[title].append(node)
    edges = [edge for each in (flow.data_edges or {}).values() for edge in each]
    fed = {(edge.destination, edge.input) for edge in edges}
    for node in nodes:
        component = written[node.id]
        for title, schema in node.inputs.items():
            place = component["name"]
            if component["inputs"].given:
                place = title_node(component["inputs"], title)
            if flow.data_edges is None:
                sources = [each for each in by_name[title] if each is not node]
                has_source = bool(sources)
                remedy = f"Give an earlier node an output named `{title}`, or this a `default`."
                _check_shared_type(node, title, sources, place)
            else:
                has_source = (node.id, title) in fed
                remedy = "Add a DataFlowEdge to it, or give it a `default`."
            if not has_source and "default" not in schema:
                message = f"Nothing gives `{node.name}` its input `{title}`."
                place.report("warning", "unfed-input", message, remedy)


def _check_shared_type(node: GraphNode, title: str, sources: list[GraphNode], place: Node) -> None:
    """Which output an input reads by name depends on the path, so one that fits is enough."""
    wanted = node.inputs[title]
    if sources and not any(can_convert(each.outputs[title], wanted) for each in sources):
        have = describe_type(sources[0].outputs[title])
        message = (
            f"`{title}` of `{sources[0].name}` is {have}, which cannot become "
            f"the {describe_type(wanted)} that it is here."
        )
        place.error("type-mismatch", message, "Change one of the types.")
