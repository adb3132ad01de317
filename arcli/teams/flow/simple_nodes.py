"""The nodes that branch, and those that speak to the user."""

from collections.abc import Mapping, Sequence

from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.core.text import as_text
from arcli.teams.flow.context import FlowContext, Paused
from arcli.teams.flow.graph import GraphNode, NodeResult, SavedProgress, Values
from arcli.teams.flow.values import render

DEFAULT_BRANCH = "default"

# A boolean may have been converted to text on its way in.
_OTHER_SPELLING = {"true": "yes", "false": "no"}


@frozen(kw_only=True, eq=False)
class BranchingNode(GraphNode):
    # From the value of its one input to a branch.
    mapping: Mapping[str, str]

    @property
    def branches(self) -> Sequence[str]:
        return list(dict.fromkeys([*self.mapping.values(), DEFAULT_BRANCH]))

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        (value,) = inputs.values()
        key = as_text(value)
        if key not in self.mapping:
            key = _OTHER_SPELLING.get(key, key)
        return NodeResult(branch=self.mapping.get(key, DEFAULT_BRANCH))


@frozen(kw_only=True, eq=False)
class OutputMessageNode(GraphNode):
    message: str

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        context.say(Message("assistant", render(self.message, inputs), author=self.name))
        return NodeResult()


@frozen(kw_only=True, eq=False)
class InputMessageNode(GraphNode):
    message: str

    def run(self, inputs: Values, context: FlowContext) -> NodeResult:
        raise Paused(self.name, render(self.message, inputs), {})

    def resume(self, inputs: Values, context: FlowContext, saved: SavedProgress) -> NodeResult:
        answer = context.conversation()[-1].content
        return NodeResult(dict.fromkeys(self.outputs, answer))
