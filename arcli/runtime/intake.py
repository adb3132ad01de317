"""Taking in a request: its message and inputs are checked, filtered and made one message."""

from collections.abc import Mapping, Sequence
from typing import Any

from arcli.agent.config import AnyAgent, Filter
from arcli.agent.shapes import input_shape, json_types
from arcli.core.errors import ArcliError
from arcli.core.images import Image
from arcli.core.messages import Message
from arcli.core.text import PLACEHOLDER
from arcli.runtime.filters import apply_filters, filter_value
from arcli.runtime.scope import Scope
from arcli.runtime.state import ConversationState


def message_input(agent: AnyAgent, inputs: Mapping[str, Any]) -> str | None:
    """The input that the message fills: the one required string that is still unset."""
    shape = input_shape(agent.inputs)
    unset = [
        name
        for name in shape.missing(inputs)
        if "string" in json_types(shape.properties[name], shape.schema)
    ]
    if len(unset) == 1:
        return unset[0]
    return None


def placed_inputs(agent: AnyAgent) -> list[str]:
    """The inputs that the prompt shows."""
    if not isinstance(agent.prompt, str):
        return []
    return PLACEHOLDER.findall(agent.prompt)


def check_inputs(state: ConversationState, text: str) -> dict[str, Any]:
    """Every input of this request, with the message and the defaults filled in."""
    inputs = dict(state.inputs)
    if _answers_a_question(state):
        # The flow took its inputs when it started.
        return input_shape(state.agent.inputs).with_defaults(inputs)
    filled = message_input(state.agent, inputs)
    if text and filled:
        inputs[filled] = text
    return input_shape(state.agent.inputs).check_inputs(inputs)


def _answers_a_question(state: ConversationState) -> bool:
    """Whether a paused flow waits for the next message."""
    return any("progress" in message.team_state for message in state.messages[-1:])


def take_in(scope: Scope, images: Sequence[Image], filters: Sequence[Filter]) -> Message:
    """Filter `ctx.message` and `ctx.inputs`, and give the message for the transcript."""
    ctx = scope.ctx
    filled = None
    if ctx.message:
        if not _answers_a_question(scope.state):
            filled = message_input(scope.agent, scope.state.inputs)
        text = apply_filters(filters, ctx.message, "input", scope)
        if not text:
            raise ArcliError("The input filters left nothing to send, so no model was called.")
        ctx.message = text
    inputs = {**ctx.inputs, **_filter_inputs(scope, filled, filters)}
    if filled:
        inputs[filled] = ctx.message
    ctx.inputs = inputs
    return _user_message(scope, filled, tuple(images))


def _filter_inputs(
    scope: Scope, filled: str | None, filters: Sequence[Filter]
) -> Mapping[str, Any]:
    state = scope.state
    # A default is the author's own text. Anything else came from the user, if only by way of a
    # validator or a computed field.
    defaults = input_shape(scope.agent.inputs).with_defaults({})
    given = {
        name: value
        for name, value in scope.ctx.inputs.items()
        if name != filled and (name in state.inputs or (name, value) not in defaults.items())
    }
    filtered: Mapping[str, Any] = filter_value(filters, given, scope)
    state.filtered_inputs = {name: filtered[name] for name in filtered if name in state.inputs}
    return filtered


def _user_message(scope: Scope, filled: str | None, images: tuple[Image, ...]) -> Message:
    """The inputs that the prompt does not show go with the message."""
    ctx = scope.ctx
    if _answers_a_question(scope.state):
        return Message("user", ctx.message, images)
    placed = placed_inputs(scope.agent)
    unplaced = {name: value for name, value in ctx.inputs.items() if name not in placed}
    is_typed = input_shape(scope.agent.inputs).adapter is not None
    if len(unplaced) == 1 and not is_typed and (filled in unplaced or not ctx.message):
        (only,) = unplaced.values()
        if isinstance(only, str):
            return Message("user", only, images)
    already_sent = next((each.inputs for each in reversed(scope.state.messages) if each.inputs), {})
    if unplaced == already_sent and ctx.message and filled not in unplaced:
        unplaced = {}
    return Message("user", ctx.message, images, inputs=unplaced)
