"""OpenAI-shaped chunks, from any route, turned into events and one `Reply`."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

from arcli.core.errors import ModelError, ModelTimeout
from arcli.core.events import Event, Notice, ReasoningDelta, TextDelta
from arcli.core.messages import Message
from arcli.core.model import Reply, ToolSpec
from arcli.core.text import well_formed
from arcli.models.call_repair import repair_call
from arcli.models.calls import CallCollector
from arcli.models.chunks import DONE, Chunk
from arcli.models.endings import TOKEN_LIMIT, check_ending
from arcli.models.failures import (
    SHAPE_ERRORS,
    ConnectionLost,
    EmptyReply,
    malformed,
    streamed_error,
    unfinished,
)
from arcli.models.reasoning_blocks import join_blocks
from arcli.models.think_tags import ThinkTagSplitter, split_unopened
from arcli.models.usage import UsageMeter

_OPAQUE_LISTS = ("reasoning_details", "reasoning_items", "thinking_blocks")
_OPAQUE_MAPPINGS = ("extra_content", "provider_specific_fields")


def assemble(
    chunks: Iterable[Chunk | Event],
    *,
    source: str = "The model",
    provider: str = "",
    tools: Sequence[ToolSpec] = (),
    is_typed: bool = False,
    meter: UsageMeter | None = None,
    on_content: Callable[[], object] = lambda: None,
) -> Generator[Event | Reply, None, None]:
    """Yield events and then the `Reply`, or raise `ModelError`.

    A chunk may also be a whole completion, and events among the chunks pass through. `source` is
    for error messages, and `provider` marks opaque fields as its own. The reply's usage is all
    that `meter` has counted, earlier attempts included.
    """
    meter = meter or UsageMeter()
    meter.start_attempt()
    partial = _PartialReply(source, meter, on_content)
    try:
        for chunk in chunks:
            if isinstance(chunk, Event):
                yield chunk
                continue
            try:
                events = partial.add(chunk)
            except SHAPE_ERRORS:
                raise malformed(source) from None
            yield from events
    except (ConnectionLost, ModelTimeout):
        # After the finish reason, only the count of tokens can be missing.
        if not partial.finish_reason:
            raise
    finally:
        if isinstance(chunks, Generator):
            chunks.close()
    partial.check_ending()
    last_events = partial.flush()
    message = partial.message(provider, tools, is_typed)
    yield from last_events
    yield from partial.warnings(message, tools)
    yield Reply(message, meter.total())


class _StreamedText:
    """Text that arrives in pieces, which may split a surrogate pair."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._held = ""

    def add(self, piece: str) -> str:
        if self._held or not piece.isascii():
            piece = self._held + piece
            self._held = ""
            if "\ud800" <= piece[-1] <= "\udbff":
                self._held = piece[-1]
                piece = piece[:-1]
            piece = well_formed(piece)
        self.pieces.append(piece)
        return piece

    def __str__(self) -> str:
        return "".join(self.pieces)


class _PartialReply:
    def __init__(self, source: str, meter: UsageMeter, on_content: Callable[[], object]) -> None:
        self.finish_reason = ""
        self._source = source
        self._meter = meter
        self._on_content = on_content
        self._text = _StreamedText()
        self._reasoning = _StreamedText()
        self._refusal = _StreamedText()
        self._think_tags = ThinkTagSplitter()
        self._calls = CallCollector()
        self._extra: dict[str, Any] = {}
        self._finish_message = ""
        self._has_content = False
        # The stream ended in good order, or the reply came as one whole message.
        self._is_done = False
        self._came_whole = False

    def add(self, chunk: Chunk) -> list[Event]:
        if chunk is DONE:
            self._is_done = True
        if chunk.get("usage"):
            self._meter.add(chunk["usage"])
        if chunk.get("error") or chunk.get("object") == "error":
            raise streamed_error(self._source, chunk.get("error") or chunk)
        events: list[Event] = []
        for choice in chunk.get("choices") or ():
            # Only the first of several alternatives is the reply.
            if not choice.get("index"):
                self._add_choice(choice, events)
        return events

    def _add_choice(self, choice: Chunk, events: list[Event]) -> None:
        if choice.get("error"):
            raise streamed_error(self._source, choice["error"])
        if choice.get("delta"):
            self._add_delta(choice["delta"], events)
        elif choice.get("message") and not self._has_content:
            whole = choice["message"]
            calls = enumerate(whole.get("tool_calls") or ())
            numbered = [{**call, "index": index} for index, call in calls]
            self._add_delta({**whole, "tool_calls": numbered}, events)
            self._came_whole = True
        if choice.get("finish_reason"):
            self.finish_reason = choice["finish_reason"].lower()
            self._finish_message = str(choice.get("finish_message") or "")

    def _add_delta(self, delta: Chunk, events: list[Event]) -> None:
        content = delta.get("content")
        if len(delta) > 1 or content is None:
            self._add_other_fields(delta, events)
        if isinstance(content, list):
            for part in content:
                thoughts = "".join(each.get("text", "") for each in part.get("thinking", ()))
                self._add_delta({"content": part.get("text"), "thinking": thoughts}, events)
        elif content:
            self._has_content = True
            self._on_content()
            self._add_split(*self._think_tags.add(content), events)

    def _add_split(self, reasoning: str, text: str, events: list[Event]) -> None:
        if reasoning:
            # A server that has no field for reasoning may refuse to be sent one.
            self._extra.setdefault("reasoning_field", "")
            events.append(ReasoningDelta(self._reasoning.add(reasoning)))
        piece = text and self._text.add(text)
        if piece:
            events.append(TextDelta(piece))

    def _add_other_fields(self, delta: Chunk, events: list[Event]) -> None:
        thought = delta.get("reasoning_content") or delta.get("thinking")
        if not thought and delta.get("reasoning"):
            thought = delta["reasoning"]
            self._extra["reasoning_field"] = "reasoning"
        piece = thought and self._reasoning.add(thought)
        if piece:
            events.append(ReasoningDelta(piece))
        if delta.get("refusal"):
            self._refusal.add(delta["refusal"])
        if thought or delta.get("refusal") or delta.get("working"):
            self._on_content()
        for call in delta.get("tool_calls") or ():
            if self._calls.add(call):
                self._on_content()
        for name in _OPAQUE_LISTS:
            if delta.get(name):
                self._extra.setdefault(name, []).extend(map(dict, delta[name]))
                self._on_content()
        for name in _OPAQUE_MAPPINGS:
            if delta.get(name):
                self._extra.setdefault(name, {}).update(delta[name])
        self._extra.update(delta.get("keep") or {})

    def check_ending(self) -> None:
        if not (self.finish_reason or self._is_done or self._came_whole):
            raise unfinished(self._source)
        refusal = str(self._refusal)
        if refusal:
            raise ModelError(f"{self._source} refused to answer: {refusal}", "Reword the request.")
        check_ending(self._source, self.finish_reason, self._finish_message)

    def flush(self) -> list[Event]:
        """The events for content that was held back, as it might have been a tag."""
        events: list[Event] = []
        self._add_split(*self._think_tags.finish(), events)
        return events

    def message(self, provider: str, tools: Sequence[ToolSpec], is_typed: bool) -> Message:
        is_cut_off = self.finish_reason in TOKEN_LIMIT
        calls = tuple(repair_call(call, tools) for call in self._calls.finish(cut_off=is_cut_off))
        text = str(self._text)
        reasoning = str(self._reasoning)
        if is_typed and not reasoning:
            reasoning, text = split_unopened(text)
            if reasoning:
                self._extra["reasoning_field"] = ""
        if not calls and not text.strip():
            raise self._no_answer(is_cut_off)
        extra = dict(self._extra)
        for name in extra.keys() & _OPAQUE_LISTS:
            extra[name] = join_blocks(extra[name])
        if not (reasoning or extra or any(call.extra for call in calls)):
            provider = ""
        return Message(
            "assistant", text, tool_calls=calls, provider=provider, reasoning=reasoning, extra=extra
        )

    def _no_answer(self, is_cut_off: bool) -> ModelError:
        if is_cut_off:
            return ModelError(
                f"{self._source} reached its token limit before it wrote an answer.",
                "Raise the model's `max_tokens`, or lower its `reasoning_effort`.",
            )
        return EmptyReply(
            f"{self._source} sent an empty reply.", "Try again, or choose another model with -m."
        )

    def warnings(self, message: Message, tools: Sequence[ToolSpec]) -> Iterator[Notice]:
        if self.finish_reason in TOKEN_LIMIT:
            yield Notice("The reply was cut off at the token limit. Raise `max_tokens`.")
        elif not (self.finish_reason or self._came_whole):
            yield Notice("The server gave no finish reason, so the reply may be incomplete.")
        name = not message.tool_calls and _imitated_tool(message.content, tools)
        if name:
            yield Notice(
                f"The reply looks like a call to `{name}` written as text, so it was not run. "
                "The model or its server may not support tools."
            )


def _imitated_tool(text: str, tools: Sequence[ToolSpec]) -> str | None:
    """The tool that a reply calls in JSON or in a chat template's tags, instead of properly."""
    if not tools:
        return None
    found = re.search(
        r"(?:\A\s*(?:```\w*\s*)?|<tool_call>\s*|\[TOOL_CALLS\]\s*|<\|python_tag\|>\s*)"
        r'(?:[\[{][^\0]{0,80}?"(?:name|tool|function)"\s*:\s*"|<function=)([\w.-]+)',
        text,
    )
    if found and any(tool.name == found[1] for tool in tools):
        return found[1]
    return None
