"""Summarising older messages, so that a long conversation still fits the model."""

import json
from collections.abc import Iterator, Sequence

from arcli.agent.summary_rule import LongMessageRule, Summariser, SummaryRule
from arcli.core.events import Compacted, ReasoningDelta, TextDelta
from arcli.core.images import image_label
from arcli.core.messages import Message
from arcli.core.model import Model, Request, ToolSpec
from arcli.core.text import estimate_tokens, keep_ends
from arcli.runtime.asking import ask_model
from arcli.runtime.history import Summary, for_the_model, is_turn_start, message_tokens
from arcli.runtime.long_messages import message_summaries, with_long_messages_summarised
from arcli.runtime.plan import Plan
from arcli.runtime.scope import Scope
from arcli.runtime.spending import require_prices

# Shares of the context window. Estimates are rough, and the reply needs room too.
_NEARLY_FULL = 0.8
_KEPT_VERBATIM = 0.3
_SUMMARISED_AT_ONCE = 0.5
_SHORTEST_PASSAGE = 500

_INSTRUCTIONS = (
    "Summarise this conversation so that an assistant can carry on from the summary alone. "
    "Keep the user's goals and preferences, decisions, facts, names, numbers, paths, what tools "
    "did and found, and what is still open. Be brief. Write only the summary."
)


def tool_tokens(tool: ToolSpec) -> int:
    return estimate_tokens(f"{tool.name} {tool.description} {json.dumps(tool.parameters)}")


def request_tokens(request: Request) -> int:
    return sum(map(message_tokens, request.messages)) + sum(map(tool_tokens, request.tools))


def compact_if_due(plan: Plan, model: Model, request: Request) -> bool:
    """Summarise if the window is nearly full or the agent's rule says so. Say whether it did."""
    state = plan.scope.state
    rule = state.agent.internal.summary_rule
    changed = False
    if rule and rule.long_messages and _summarise_long_messages(rule.long_messages, plan, model):
        changed = True
        request = plan.request()
    window = model.context_window
    if window is not None and request_tokens(request) > window * _NEARLY_FULL:
        return compact(plan, model) or changed
    if rule and rule.is_due(state.messages[_covered(state.summary) :]):
        return compact(plan, model, keep=max(rule.keep, 1)) or changed
    return changed


def _summarise_long_messages(rule: LongMessageRule, plan: Plan, model: Model) -> bool:
    """Write the summaries that are still missing, and say whether there were any."""
    state = plan.scope.state
    summaries = message_summaries(state)
    known = len(summaries)
    for message in state.messages[_covered(state.summary) :]:
        if rule.applies_to(message) and message.content not in summaries:
            summary = _summarise(message.content, rule.summariser, model, plan.scope)
            summaries[message.content] = summary
    return len(summaries) > known


def compact(plan: Plan, model: Model, *, refused: bool = False, keep: int | None = None) -> bool:
    """Summarise all but the newest messages, and say whether there was anything to summarise.

    `refused` means that the provider found the request too long. `keep` is a number of messages.
    """
    state = plan.scope.state
    before = request_tokens(plan.request())
    window = model.context_window or before
    if refused:
        window = min(window, before)
    start = _covered(state.summary)
    if keep is None:
        end = _cut_by_tokens(state.messages, start, window * _KEPT_VERBATIM)
    else:
        end = _cut_by_count(state.messages, start, keep)
    older = with_long_messages_summarised(state.messages[start:end], state)
    if not _is_worth_summarising(older):
        return False
    rule = state.agent.internal.summary_rule or SummaryRule()
    room = before
    if model.context_window or refused:
        room = max(int(window * _SUMMARISED_AT_ONCE), _SHORTEST_PASSAGE)
    summary = state.summary.text if state.summary else ""
    for passage in _passages(older, room):
        text = passage
        if summary:
            text = f"Summary of what came before:\n{summary}\n\n{passage}"
        summary = _summarise(text, rule.summariser, model, plan.scope)
    state.summary = Summary(summary, end)
    plan.scope.run.emit(Compacted(end - start, before, request_tokens(plan.request())))
    return True


def _is_worth_summarising(messages: Sequence[Message]) -> bool:
    """One request and its skills are not: they are sent word for word in any case."""
    has_reply = any(message.role == "assistant" for message in messages)
    return has_reply or sum(map(is_turn_start, messages)) > 1


def _covered(summary: Summary | None) -> int:
    if summary:
        return summary.covers
    return 0


def _cut_by_count(messages: Sequence[Message], start: int, keep: int) -> int:
    end = max(len(messages) - keep, start)
    while keep and end > start and messages[end].role == "tool":
        end -= 1  # A result stays with its call.
    return end


def _cut_by_tokens(messages: Sequence[Message], start: int, budget: float) -> int:
    """Where the verbatim part begins: at a turn if one fits, and never between call and result."""
    turns: list[int] = []
    replies: list[int] = []
    spent = 0
    for index in reversed(range(start, len(messages))):
        message = messages[index]
        spent += message_tokens(message)
        if spent > budget and (turns or replies):
            break
        if is_turn_start(message):
            turns.append(index)
        elif message.role == "assistant":
            replies.append(index)
    return min(turns or replies, default=start)


def _passages(messages: Sequence[Message], tokens: int) -> Iterator[str]:
    """The messages as plain text, in pieces that each fit the model."""
    lines: list[str] = []
    spent = 0
    for message in messages:
        line = keep_ends(_as_line(message), tokens * 3)
        if lines and spent + estimate_tokens(line) > tokens:
            yield "\n\n".join(lines)
            lines = []
            spent = 0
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
    images = [f"[{image_label(image)}]" for image in message.images if message.role == "user"]
    return " ".join([f"{speaker}:", for_the_model(message).content, *images, *calls])


def _summarise(text: str, summariser: Summariser, model: Model, scope: Scope) -> str:
    """`model` is the agent's, which writes the summary unless the author names another."""
    if summariser.model is not None:
        model = scope.host.open_model(summariser.model)
        require_prices(model, scope.agent, scope.host)
    system = _INSTRUCTIONS
    if summariser.instructions:
        system = "Write only the summary."
        # Instructions that end in a space lead straight into the text.
        gap = "" if summariser.instructions[-1].isspace() else "\n\n"
        text = summariser.instructions + gap + text
    # The text repeats messages that a recording has compared already.
    messages = [Message("system", system, bare=""), Message("user", text, bare="")]
    hidden = (TextDelta, ReasoningDelta)
    return ask_model(model, Request(messages), scope, round=0, hidden=hidden).content
