"""The nodes that run a subflow for each item of a list, or several subflows at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from arcli.core.errors import ArcliError
from arcli.core.frozen import frozen
from arcli.teams.flow.context import FlowContext, FlowStopped
from arcli.teams.flow.graph import Flow, GraphNode, NodeResult, SavedProgress, Values
from arcli.teams.flow.repeated_runs import SubflowRun, run_in_order, run_side_by_side
from arcli.tools.conversion import alternatives, type_names

ITERATED = "iterated_"
COLLECTED = "collected_"

REDUCERS: Mapping[str, Callable[[list[Any]], Any]] = {
    "append": list,
    "sum": sum,
    "average": lambda numbers: sum(numbers) / len(numbers),
    "max": max,
    "min": min,
}
# The others have no value for an empty list.
_TAKE_EMPTY_LISTS = ("append", "sum")


@frozen(kw_only=True, eq=False)
class MapNode(GraphNode):
    subflow: Flow
    # From the titles of the subflow's outputs to names in `REDUCERS`.
    reducers: Mapping[str, str]

    @property
    def subflows(self) -> Sequence[Flow]:
        return (self.subflow,)

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        return self.resume(inputs, context, None)

    def resume(
        self, inputs: Values, context: FlowContext, saved: SavedProgress | None
    ) -> NodeResult:
        results = self.run_all(self._runs(inputs, context), context, saved)
        outputs = {}
        for title, reducer in self.reducers.items():
            if results or reducer in _TAKE_EMPTY_LISTS:
                outputs[COLLECTED + title] = REDUCERS[reducer]([each[title] for each in results])
        return NodeResult(outputs)

    def run_all(
        self, runs: Sequence[SubflowRun], context: FlowContext, saved: SavedProgress | None
    ) -> list[Values]:
        return run_in_order(runs, context, saved)

    def _runs(self, inputs: Values, context: FlowContext) -> list[SubflowRun]:
        given = {title: inputs[ITERATED + title] for title in self.subflow.inputs}
        lists = self._lists_to_iterate(given)
        lengths = {len(each) for each in lists.values()}
        if len(lengths) > 1:
            sizes = ", ".join(f"`{ITERATED}{title}` has {len(v):,}" for title, v in lists.items())
            raise ArcliError(f"its lists differ in length: {sizes}.")
        count = max(lengths, default=1)
        if count > context.turn.max_items:
            raise FlowStopped(
                f"The node `{self.name}` got {count:,} items, and may map over at most "
                f"{context.turn.max_items:,}.",
                "Give it fewer, or raise `max_items` under the flow's `metadata.arcli`.",
            )
        runs = []
        for index in range(count):
            items = {title: each[index] for title, each in lists.items()}
            runs.append(SubflowRun(f"item {index + 1}", self.subflow, given | items))
        return runs

    def _lists_to_iterate(self, given: Values) -> dict[str, list[Any]]:
        """Any other value is repeated for each run, even if it is a list itself."""
        lists = {}
        # Empty lists for inputs that are lists: no items, or one item that is empty.
        ambiguous = {}
        for title, value in given.items():
            schema = self.subflow.inputs[title]
            if not isinstance(value, list):
                continue
            if "array" not in type_names(schema):
                lists[title] = value
            elif not value:
                ambiguous[title] = value
            elif all(_is_nested_like(item, schema) for item in value):
                lists[title] = value
        return lists or ambiguous


@frozen(kw_only=True, eq=False)
class ParallelMapNode(MapNode):
    def run_all(
        self, runs: Sequence[SubflowRun], context: FlowContext, saved: SavedProgress | None
    ) -> list[Values]:
        return run_side_by_side(runs, context, saved)


@frozen(kw_only=True, eq=False)
class ParallelFlowNode(GraphNode):
    flows: Sequence[Flow]

    @property
    def subflows(self) -> Sequence[Flow]:
        return self.flows

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        return self.resume(inputs, context, None)

    def resume(
        self, inputs: Values, context: FlowContext, saved: SavedProgress | None
    ) -> NodeResult:
        runs = []
        for flow in self.flows:
            own_inputs = {title: inputs[title] for title in flow.inputs}
            runs.append(SubflowRun(flow.name, flow, own_inputs))
        outputs: dict[str, Any] = {}
        for each in run_side_by_side(runs, context, saved):
            outputs.update(each)
        return NodeResult(outputs)


def _is_nested_like(value: Any, schema: Any) -> bool:
    """Whether the value has lists where the schema has. Other differences can be converted."""
    for member in alternatives(schema):
        kind = member.get("type")
        if kind is None or (kind != "array" and not isinstance(value, list)):
            return True
        is_list = kind == "array" and isinstance(value, list)
        if is_list and all(_is_nested_like(item, member.get("items")) for item in value):
            return True
    return False
