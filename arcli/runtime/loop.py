"""The loop: ask the model, run its calls, add the results, and ask again within a bound."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import cast

from arcli.core.errors import ArcliError, ContextWindowExceeded, ModelError
from arcli.core.events import (
    Event,
    ModelFinished,
    ModelStarted,
    ReasoningDelta,
    Retrying,
    TextDelta,
)
from arcli.core.messages import Message
from arcli.core.model import Model, Reply, Request
from arcli.runtime.calls import run_call
from arcli.runtime.compaction import compact, compact_if_due
from arcli.runtime.plan import Plan

MAX_REPAIRS = 2


def run_loop(plan: Plan, model: Model) -> Generator[Event, None, Message]:
    """Give the model's final message. Everything before it is added to the transcript."""
    agent, transcript = plan.thread.agent, plan.thread.messages
    repair: tuple[Message, ...] = ()
    repairs = 0
    for number in range(1, agent.max_rounds + 1):
        reply = yield from _ask_within_window(plan, model, number, repair)
        repair = ()
        if reply.tool_calls:
            # Output filters judge answers. Remarks between calls are dropped, so none slips past.
            transcript.append(replace(reply, content="") if agent.filter_output else reply)
            for call in reply.tool_calls:
                yield from run_call(call, plan)
            continue
        try:
            return _conforming(reply, plan)
        except ValueError as problem:
            repairs += 1
            if repairs > MAX_REPAIRS:
                raise _unfit(problem, plan) from None
            yield Retrying("the answer does not fit the declared output", repairs)
            correction = f"That answer does not fit the schema: {problem}. Send the corrected JSON."
            repair = reply, Message("user", correction)
    raise ArcliError(
        f"The model gave no answer within {agent.max_rounds} rounds.",
        "Raise `max_rounds`, or make the prompt say when to stop calling tools.",
    )


def is_held_back(plan: Plan) -> bool:
    """Whether the answer must be filtered or validated before anybody sees it."""
    return bool(plan.thread.agent.filter_output or plan.output)


def _conforming(reply: Message, plan: Plan) -> Message:
    return replace(reply, content=plan.output.tidy(reply.content)) if plan.output else reply


def _unfit(problem: ValueError, plan: Plan) -> ModelError:
    # The problem may quote the answer, which no output filter has seen.
    detail = "" if plan.thread.agent.filter_output else f": {problem}"
    return ModelError(
        f"The model's answer does not fit the declared output{detail}.",
        "Simplify the output, describe its fields, or use a stronger model.",
    )


def _ask_within_window(
    plan: Plan, model: Model, number: int, repair: tuple[Message, ...]
) -> Generator[Event, None, Message]:
    request = plan.request(*repair)
    if (yield from compact_if_due(plan, model, request)):
        request = plan.request(*repair)
    while True:
        try:
            return (yield from _ask(plan, model, number, request))
        except ContextWindowExceeded:
            if not (yield from compact(plan, model, refused=True)):
                raise
            request = plan.request(*repair)


def _ask(
    plan: Plan, model: Model, number: int, request: Request
) -> Generator[Event, None, Message]:
    yield ModelStarted(model.name, number, tuple(plan.tools))
    started, shown = time.monotonic(), []
    hidden: tuple[type[Event], ...] = (TextDelta,) if is_held_back(plan) else ()
    if plan.thread.agent.filter_output:
        hidden += (ReasoningDelta,)
    try:
        with closing(cast("Generator[Event | Reply]", model.stream(request))) as stream:
            for item in stream:
                if isinstance(item, Reply):
                    reply = item
                elif not isinstance(item, hidden):
                    if isinstance(item, TextDelta):
                        shown.append(item.text)
                    yield item
    except (KeyboardInterrupt, GeneratorExit, SystemExit):
        if shown:
            plan.thread.messages.append(Message("assistant", "".join(shown), is_error=True))
        raise
    calls = len(reply.message.tool_calls)
    yield ModelFinished(model.name, reply.usage, time.monotonic() - started, calls)
    return reply.message
