"""The nodes that run one other flow, once."""

import re
from collections.abc import Sequence
from dataclasses import replace

from arcli.core.frozen import frozen
from arcli.core.secrets import redact
from arcli.teams.flow.context import FlowContext, NodeFailed, Paused
from arcli.teams.flow.graph import NEXT, Flow, GraphNode, NodeResult, SavedProgress, Values
from arcli.teams.flow.walk import run_flow

CAUGHT_BRANCH = "caught_exception_branch"
CAUGHT_OUTPUT = "caught_exception_info"

_PATH = re.compile(r"""(?<![\w:/.])(?:~|\.{1,2}|[A-Za-z]:)?[/\\][\w.][^\s'"`,;)]*""")
_LONGEST_INFO = 500


@frozen(kw_only=True, eq=False)
class FlowNode(GraphNode):
    subflow: Flow

    @property
    def branches(self) -> Sequence[str]:
        return self.subflow.exits

    @property
    def subflows(self) -> Sequence[Flow]:
        return (self.subflow,)

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        return self.resume(inputs, context, None)

    def resume(
        self, inputs: Values, context: FlowContext, saved: SavedProgress | None
    ) -> NodeResult:
        with context.child() as child:
            return run_flow(self.subflow, inputs, child, saved)


@frozen(kw_only=True, eq=False)
class CatchExceptionNode(FlowNode):
    @property
    def branches(self) -> Sequence[str]:
        return [*self.subflow.exits, CAUGHT_BRANCH]

    def resume(
        self, inputs: Values, context: FlowContext, saved: SavedProgress | None
    ) -> NodeResult:
        try:
            result = super().resume(inputs, context, saved)
        except NodeFailed as failure:
            # The other outputs take their defaults.
            return NodeResult({CAUGHT_OUTPUT: _safe_to_pass_on(failure.message)}, CAUGHT_BRANCH)
        return NodeResult({**result.outputs, CAUGHT_OUTPUT: None}, result.branch)


@frozen(kw_only=True, eq=False)
class FlowAgentNode(FlowNode):
    """An `AgentNode` that holds a flow, whose agents do not see the earlier conversation."""

    @property
    def kind(self) -> str:
        return "AgentNode"

    @property
    def branches(self) -> Sequence[str]:
        return (NEXT,)

    def resume(
        self, inputs: Values, context: FlowContext, saved: SavedProgress | None
    ) -> NodeResult:
        first_visible = len(context.conversation())
        subflow_progress = None
        if saved:
            first_visible = saved["first_visible"]
            subflow_progress = saved["subflow"]
        separate = replace(context, first_visible=first_visible)
        try:
            return NodeResult(super().resume(inputs, separate, subflow_progress).outputs)
        except Paused as pause:
            pause.progress = {"first_visible": first_visible, "subflow": pause.progress}
            raise


def _safe_to_pass_on(message: str) -> str:
    """A model or the user may read it, so it holds no secret, path or traceback."""
    first_line = redact(message).partition("\n")[0].partition("Traceback (most recent")[0]
    return _PATH.sub("[path]", first_line)[:_LONGEST_INFO]
