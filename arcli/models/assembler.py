"""OpenAI-shaped chunks, from any route, turned into events and one `Reply`."""

import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from arcli.core.errors import ContextWindowExceeded, ModelError, ModelTimeout
from arcli.core.events import Event, Notice, ReasoningDelta, TextDelta
from arcli.core.messages import Message, Usage
from arcli.core.model import Reply, ToolSpec
from arcli.core.text import well_formed
from arcli.models.calls import CallCollector
from arcli.models.catalog import Listing
from arcli.models.failures import SHAPE_ERRORS, ConnectionLost, cut_short, malformed, streamed_error

Chunk = Mapping[str, Any]
Chunks = Generator[Chunk | Event, None, None]

# Stands for the end of a stream that was closed in good order, with or without a finish reason.
DONE: Chunk = {"done": True}

_TOKEN_LIMIT = frozenset({"length", "max_tokens", "model_length"})
_FILTERED = frozenset({"content_filter", "safety", "refusal"})
_BROKEN = frozenset({"error", "abort", "insufficient_system_resource"})
_OPAQUE_LISTS = ("reasoning_details", "reasoning_items", "thinking_blocks")
_OPAQUE_MAPPINGS = ("extra_content", "provider_specific_fields")


def assemble(
    chunks: Iterable[Chunk | Event],
    *,
    source: str = "The model",
    provider: str = "",
    tools: Sequence[ToolSpec] = (),
    listing: Listing | None = None,
) -> Generator[Event | Reply, None, None]:
    """Yield events and then the `Reply`, or raise `ModelError`.

    A chunk may also be a whole completion, and events among the chunks pass through. `source` is
    for error messages, `provider` marks opaque fields as its own, and `listing` gives the price.
    """
    partial = _PartialReply(source)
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
        if not partial.finish:
            raise
    finally:
        if isinstance(chunks, Generator):
            chunks.close()
    partial.check_ending()
    message = partial.message(provider)
    yield from partial.warnings(message, tools)
    yield Reply(message, partial.usage(listing))


class _Text:
    """Text that arrives in pieces, which may split a surrogate pair."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._held = ""

    def add(self, piece: str) -> str:
        if self._held or not piece.isascii():
            piece, self._held = self._held + piece, ""
            if "\ud800" <= piece[-1] <= "\udbff":
                piece, self._held = piece[:-1], piece[-1]
            piece = well_formed(piece)
        self.pieces.append(piece)
        return piece

    def __str__(self) -> str:
        return "".join(self.pieces)


class _PartialReply:
    def __init__(self, source: str) -> None:
        self.source = source
        self.text, self.reasoning, self.refusal = _Text(), _Text(), _Text()
        self.calls = CallCollector()
        self.extra: dict[str, Any] = {}
        self.counts: dict[str, float] = {}
        self.finish = ""
        self.done = False

    def add(self, chunk: Chunk) -> list[Event]:
        if chunk is DONE:
            self.done = True
        if error := chunk.get("error") or (chunk.get("object") == "error" and chunk):
            raise streamed_error(self.source, error)
        if usage := chunk.get("usage"):
            counts = {**(usage.get("prompt_tokens_details") or {}), **usage}
            self.counts |= {key: n for key, n in counts.items() if n and type(n) in (int, float)}
        events: list[Event] = []
        for choice in chunk.get("choices") or ():
            if choice.get("index"):  # Only the first of several alternatives is the reply.
                continue
            if error := choice.get("error"):
                raise streamed_error(self.source, error)
            if delta := choice.get("delta"):
                self._add_delta(delta, events)
            elif (whole := choice.get("message")) and not self.text.pieces:
                calls = enumerate(whole.get("tool_calls") or ())
                numbered = [{**call, "index": index} for index, call in calls]
                self._add_delta({**whole, "tool_calls": numbered}, events)
            if reason := choice.get("finish_reason"):
                self.finish = reason.lower()
        return events

    def _add_delta(self, delta: Chunk, events: list[Event]) -> None:
        content = delta.get("content")
        if len(delta) > 1 or content is None:
            self._add_other_fields(delta, events)
        if isinstance(content, list):
            for part in content:
                thoughts = "".join(each.get("text", "") for each in part.get("thinking", ()))
                self._add_delta({"content": part.get("text"), "thinking": thoughts}, events)
        elif content and (piece := self.text.add(content)):
            events.append(TextDelta(piece))

    def _add_other_fields(self, delta: Chunk, events: list[Event]) -> None:
        thought = delta.get("reasoning_content") or delta.get("thinking")
        if not thought and (thought := delta.get("reasoning")):
            self.extra["reasoning_field"] = "reasoning"
        if thought and (piece := self.reasoning.add(thought)):
            events.append(ReasoningDelta(piece))
        if refusal := delta.get("refusal"):
            self.refusal.add(refusal)
        for call in delta.get("tool_calls") or ():
            self.calls.add(call)
        for name in _OPAQUE_LISTS:
            if items := delta.get(name):
                self.extra.setdefault(name, []).extend(map(dict, items))
        for name in _OPAQUE_MAPPINGS:
            if fields := delta.get(name):
                self.extra.setdefault(name, {}).update(fields)

    def check_ending(self) -> None:
        if self.finish in _BROKEN or not (self.finish or self.done):
            raise cut_short(self.source)
        if refusal := str(self.refusal):
            raise ModelError(f"{self.source} refused to answer: {refusal}", "Reword the request.")
        if self.finish in _FILTERED:
            raise ModelError(
                f"{self.source} was stopped by the provider's content filter.",
                "Reword the request, or choose another model with -m.",
            )
        if self.finish == "model_context_window_exceeded":
            raise ContextWindowExceeded(f"{self.source} filled its context window while replying.")

    def message(self, provider: str) -> Message:
        limited = self.finish in _TOKEN_LIMIT
        calls = self.calls.finish(cut_off=limited)
        text, reasoning = str(self.text), str(self.reasoning)
        if not calls and not text.strip():
            if limited:
                raise ModelError(
                    f"{self.source} reached its token limit before it wrote an answer.",
                    "Raise the model's `max_tokens`, or lower its `reasoning_effort`.",
                )
            raise ModelError(
                f"{self.source} sent an empty reply.", "Try again, or choose another model with -m."
            )
        extra = {
            name: _join_blocks(value) if name in _OPAQUE_LISTS else value
            for name, value in self.extra.items()
        }
        opaque = reasoning or extra or any(call.extra for call in calls)
        return Message(
            "assistant",
            text,
            tool_calls=calls,
            provider=provider if opaque else "",
            reasoning=reasoning,
            extra=extra,
        )

    def warnings(self, message: Message, tools: Sequence[ToolSpec]) -> Iterator[Notice]:
        if self.finish in _TOKEN_LIMIT:
            yield Notice("The reply was cut off at the token limit. Raise `max_tokens`.")
        elif not self.finish:
            yield Notice("The server gave no finish reason, so the reply may be incomplete.")
        if not message.tool_calls and (name := _imitated_tool(message.content, tools)):
            yield Notice(
                f"The reply looks like a call to `{name}` written as text, so it was not run. "
                "The model or its server may not support tools."
            )

    def usage(self, listing: Listing | None) -> Usage:
        read, written, cached = (
            int(self.counts.get(name, 0))
            for name in ("prompt_tokens", "completion_tokens", "cached_tokens")
        )
        cost = self.counts.get("cost")
        if cost is None and listing and (read or written):
            cost = listing.cost(read, written, cached)
        return Usage(read, written, cost)


def _join_blocks(fragments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join streamed pieces of reasoning, since a signature is valid only for a whole block."""
    groups: list[list[dict[str, Any]]] = []
    for fragment in fragments:
        last = groups[-1][-1] if groups else {}
        same = all(fragment.get(key) == last.get(key) for key in ("type", "index"))
        if last and same and not last.get("signature") and _text_field(last):
            groups[-1].append(fragment)
        else:
            groups.append([fragment])
    blocks = []
    for group in groups:
        block = {key: item for piece in group for key, item in piece.items() if item is not None}
        if name := _text_field(group[0]):
            *earlier, final = (piece.get(name) or "" for piece in group)
            start = "".join(earlier)
            # The piece that brings the signature may repeat the whole text.
            block[name] = start if final == start and "signature" in block else start + final
        blocks.append(block)
    return blocks


def _text_field(block: Mapping[str, Any]) -> str | None:
    names = ("thinking", "text", "summary")
    return next((name for name in names if isinstance(block.get(name), str)), None)


def _imitated_tool(text: str, tools: Sequence[ToolSpec]) -> str | None:
    """The tool that a reply calls in JSON or in a chat template's tags, instead of properly."""
    if not tools:
        return None
    found = re.search(
        r"(?:\A\s*(?:```\w*\s*)?|<tool_call>\s*|\[TOOL_CALLS\]\s*|<\|python_tag\|>\s*)"
        r'(?:[\[{][^\0]{0,80}?"(?:name|tool|function)"\s*:\s*"|<function=)([\w.-]+)',
        text,
    )
    return found[1] if found and any(tool.name == found[1] for tool in tools) else None
