"""Summarising older messages, so that a long conversation still fits the model."""

import json
import time
from collections.abc import Generator, Iterator, Sequence

from arcli.core.events import (
    Compacted,
    Event,
    ModelFinished,
    ModelStarted,
    ReasoningDelta,
    TextDelta,
)
from arcli.core.messages import Message
from arcli.core.model import Model, Reply, Request, ToolSpec
from arcli.core.text import estimate_tokens, keep_ends
from arcli.runtime.history import Summary, for_the_model, is_turn_start, message_tokens
from arcli.runtime.plan import Plan

# Shares of the context window. Estimates are rough, and the reply needs room too.
_NEARLY_FULL = 0.8
_KEPT_VERBATIM = 0.3
_SUMMARISED_AT_ONCE = 0.5

INSTRUCTIONS = (
    "Summarise this conversation so that an assistant can carry on from the summary alone. "
    "Keep the user's goals and preferences, decisions, facts, names, numbers, paths, what tools "
    "did and found, and what is still open. Be brief. Write only the summary."
)


def tool_tokens(tool: ToolSpec) -> int:
    return estimate_tokens(f"{tool.name} {tool.description} {json.dumps(tool.parameters)}")


def request_tokens(request: Request) -> int:
    return sum(map(message_tokens, request.messages)) + sum(map(tool_tokens, request.tools))


def compact_if_due(plan: Plan, model: Model, request: Request) -> Generator[Event, None, bool]:
    thread, rule, window = plan.thread, plan.thread.agent._summarise, model.context_window
    if window is not None and request_tokens(request) > window * _NEARLY_FULL:
        return (yield from compact(plan, model))
    if rule and rule.is_due(thread.messages[thread.summary.covers if thread.summary else 0 :]):
        return (yield from compact(plan, model, keep=max(rule.keep, 1)))
    return False


def compact(
    plan: Plan, model: Model, *, refused: bool = False, keep: int | None = None
) -> Generator[Event, None, bool]:
    """Summarise all but the newest messages, and say whether there was anything to summarise."""
    thread = plan.thread
    before = request_tokens(plan.request())
    window = model.context_window or before
    if refused:
        window = min(window, before)
    start = thread.summary.covers if thread.summary else 0
    if keep is None:
        end = _cut(thread.messages, start, window * _KEPT_VERBATIM)
    else:
        end = max(len(thread.messages) - keep, start)
        while keep and end > start and thread.messages[end].role == "tool":
            end -= 1  # A result stays with its call.
    # With no reply among them, the older messages are only the current request and its skills.
    if not any(message.role == "assistant" for message in thread.messages[start:end]):
        return False
    summary = thread.summary.text if thread.summary else ""
    room = (
        max(int(window * _SUMMARISED_AT_ONCE), 500) if model.context_window or refused else before
    )
    for passage in _passages(thread.messages[start:end], room):
        summary = yield from _summarise(model, summary, passage)
    thread.summary = Summary(summary, end)
    yield Compacted(end - start, before, request_tokens(plan.request()))
    return True


def _cut(messages: Sequence[Message], start: int, budget: float) -> int:
    """Where the verbatim part begins: at a turn if one fits, and never between call and result."""
    turn, reply, spent = None, None, 0
    for index in reversed(range(start, len(messages))):
        message = messages[index]
        spent += message_tokens(message)
        if spent > budget and (turn, reply) != (None, None):
            break
        if is_turn_start(message):
            turn = index
        elif message.role == "assistant":
            reply = index
    return next((index for index in (turn, reply) if index is not None), start)


def _passages(messages: Sequence[Message], tokens: int) -> Iterator[str]:
    """The messages as plain text, in pieces that each fit the model."""
    lines: list[str] = []
    spent = 0
    for message in messages:
        line = keep_ends(_as_line(message), tokens * 3)
        if lines and spent + estimate_tokens(line) > tokens:
            yield "\n\n".join(lines)
            lines, spent = [], 0
        lines.append(line)
        spent += estimate_tokens(line)
    yield "\n\n".join(lines)


def _as_line(message: Message) -> str:
    if message.skill:
        return f"(The skill {message.skill} was loaded.)"
    calls = [
        f"(calls {call.name} with {json.dumps(call.arguments)})" for call in message.tool_calls
    ]
    speaker = f"Result of {message.tool}" if message.role == "tool" else message.role.title()
    return " ".join([f"{speaker}:", for_the_model(message, {}).content, *calls])


def _summarise(model: Model, so_far: str, passage: str) -> Generator[Event, None, str]:
    text = f"Summary of what came before:\n{so_far}\n\n{passage}" if so_far else passage
    yield ModelStarted(model.name, 0)
    started = time.monotonic()
    for item in model.stream(Request([Message("system", INSTRUCTIONS), Message("user", text)])):
        if isinstance(item, Reply):
            reply = item
        elif not isinstance(item, TextDelta | ReasoningDelta):
            yield item
    yield ModelFinished(model.name, reply.usage, time.monotonic() - started, 0)
    return reply.message.content
