"""From the stored transcript to the messages that a model is sent."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from arcli.core.messages import Message
from arcli.core.text import estimate_tokens

INTERRUPTED = "The call was interrupted before it gave a result. It may have had effects."
# Providers want a user's message even where the prompt holds the whole request.
_GO_AHEAD = "Follow the instructions above."
_IMAGE_TOKENS = 1_000


@dataclass(frozen=True)
class Summary:
    """Stands in for the first `covers` messages."""

    text: str
    covers: int


@dataclass(frozen=True)
class SummaryRule:
    """Summarise once either figure is passed, however large the window, keeping the newest."""

    max_messages: int | None
    max_characters: int | None
    keep: int

    def is_due(self, messages: Sequence[Message]) -> bool:
        size = sum(len(message.content) for message in messages)
        figures = ((len(messages), self.max_messages), (size, self.max_characters))
        return any(most is not None and figure > most for figure, most in figures)


def is_turn_start(message: Message) -> bool:
    return message.role == "user" and not message.skill


def last_turn_start(messages: Sequence[Message]) -> int | None:
    return next((at for at in reversed(range(len(messages))) if is_turn_start(messages[at])), None)


def summarised(messages: Sequence[Message], summary: Summary | None) -> list[Message]:
    """The summary, what must survive it, and the messages after it."""
    if summary is None:
        return list(messages)
    covered, rest = messages[: summary.covers], messages[summary.covers :]
    skills = {message.skill: message for message in covered if message.skill}
    inputs = next((message.inputs for message in reversed(covered) if message.inputs), {})
    kept = [Message("user", f"A summary of our conversation so far:\n\n{summary.text}")]
    if inputs:
        kept[0] = replace(kept[0], inputs=inputs)
    kept += [Message("user", message.content, skill=name) for name, message in skills.items()]
    if rest and rest[0].role != "user":
        # The cut fell inside a turn, whose request is still wanted word for word.
        kept += [message for message in covered if is_turn_start(message)][-1:]
    return [*kept, *rest]


def answered(messages: Iterable[Message]) -> Iterator[Message]:
    """Give every call a result and drop results without a call, as providers insist."""
    pending: dict[str, str] = {}
    for message in messages:
        if message.role == "tool":
            if pending.pop(message.call_id, None) is not None:
                yield message
            continue
        yield from _interrupted(pending)
        pending = {call.id: call.name for call in message.tool_calls}
        yield message
    yield from _interrupted(pending)


def _interrupted(pending: Mapping[str, str]) -> Iterator[Message]:
    for call_id, tool in pending.items():
        yield Message("tool", INTERRUPTED, call_id=call_id, tool=tool, is_error=True)


def for_the_model(message: Message, skill_texts: Mapping[str, str]) -> Message:
    """Put in a skill's current text, and write out the inputs that go with a user's message."""
    if message.skill:
        text = skill_texts.get(message.skill, message.content)
        if message.role == "user":
            text = f"Follow the skill `{message.skill}`, which is already loaded:\n\n{text}"
        return replace(message, content=text)
    if message.inputs:
        parts = [json.dumps(message.inputs, ensure_ascii=False)]
        # A message that filled an input is sent once, as that input.
        if message.content and message.content not in message.inputs.values():
            parts.append(message.content)
        return replace(message, content="\n\n".join(parts), inputs={})
    if message.role == "user" and not message.content and not message.images:
        return replace(message, content=_GO_AHEAD)
    return message


def rewritten(message: Message, changes: Sequence[Callable[[str], str | None]]) -> Message:
    """Apply `ctx.map_history` to what the user or the model said."""
    if message.role == "tool" or message.skill or not message.content:
        return message
    text: str | None = message.content
    for change in changes:
        text = text and change(text)
    return replace(message, content=text or "")


def is_blank(message: Message) -> bool:
    return not (message.content or message.tool_calls or message.images or message.role == "tool")


def message_tokens(message: Message) -> int:
    calls = sum(estimate_tokens(f"{call.name}{call.arguments}") for call in message.tool_calls)
    return 4 + estimate_tokens(message.content) + calls + _IMAGE_TOKENS * len(message.images)
