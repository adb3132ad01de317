"""Taking in a request: its message and inputs are checked, filtered and made one message."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

from arcli.core.errors import ArcliError
from arcli.core.events import Event
from arcli.core.messages import Image, Message
from arcli.runtime.agent import AnyAgent
from arcli.runtime.context import Context
from arcli.runtime.filters import apply_filters, filter_value
from arcli.runtime.prompt import placeholders
from arcli.runtime.shapes import json_types
from arcli.runtime.thread import Thread


def message_input(agent: AnyAgent, inputs: Mapping[str, Any]) -> str | None:
    """The input that the message fills: the one required string that is still unset."""
    shape = agent._inputs
    unset = [
        name
        for name in shape.missing(inputs)
        if "string" in json_types(shape.properties[name], shape.schema)
    ]
    return unset[0] if len(unset) == 1 else None


def placed_inputs(agent: AnyAgent) -> list[str]:
    return placeholders(agent.prompt) if isinstance(agent.prompt, str) else []


def check_inputs(thread: Thread, text: str) -> dict[str, Any]:
    """Every input of this request, with the message and the defaults filled in."""
    slot = message_input(thread.agent, thread.inputs) if text else None
    return thread.agent._inputs.check_inputs({**thread.inputs, **({slot: text} if slot else {})})


def take_in(
    thread: Thread, ctx: Context, images: Sequence[Image]
) -> Generator[Event, None, Message]:
    """Filter `ctx.message` and `ctx.inputs`, and give the message for the transcript."""
    agent, filters = thread.agent, thread.agent.filter_input
    slot = message_input(agent, thread.inputs) if ctx.message else None
    if ctx.message:
        text = yield from apply_filters(filters, ctx.message, "input", ctx)
        if not text:
            raise ArcliError("The input filters left nothing to send, so no model was called.")
        ctx.message = text
    # A default is the author's own text. Anything else came from the user, if only by way of a
    # validator or a computed field.
    defaults = agent._inputs.with_defaults({})
    given = {
        name: value
        for name, value in ctx.inputs.items()
        if name != slot and (name in thread.inputs or (name, value) not in defaults.items())
    }
    filtered = yield from filter_value(filters, given, ctx)
    thread.filtered_inputs = {name: filtered[name] for name in filtered if name in thread.inputs}
    ctx.inputs = {**ctx.inputs, **filtered, **({slot: ctx.message} if slot else {})}

    placed = placed_inputs(agent)
    loose = {name: value for name, value in ctx.inputs.items() if name not in placed}
    if len(loose) == 1 and not agent._inputs.adapter and (slot in loose or not ctx.message):
        (only,) = loose.values()
        if isinstance(only, str):
            return Message("user", only, tuple(images))
    already_sent = next((m.inputs for m in reversed(thread.messages) if m.inputs), {})
    if loose == already_sent and ctx.message and slot not in loose:
        loose = {}
    return Message("user", ctx.message, tuple(images), inputs=loose)
