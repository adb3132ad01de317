"""Gemini's responses as OpenAI-shaped chunks."""

from collections.abc import Iterator

from arcli.models.chunks import Chunk, delta_chunk, finish_chunk, usage_chunk
from arcli.models.endings import BAD_ENDINGS, FAILED
from arcli.models.gemini.contents import PARTS, SERVICE_ID, SIGNATURE
from arcli.models.wire import Json


class GeminiReply:
    def __init__(self) -> None:
        self._layout: list[Json] = []

    def translate(self, response: Chunk) -> Iterator[Chunk]:
        if response.get("error"):
            yield {"error": response["error"]}
        if response.get("usageMetadata"):
            yield _usage(response["usageMetadata"])
        candidates = response.get("candidates")
        if not candidates:
            blocked = (response.get("promptFeedback") or {}).get("blockReason")
            if blocked:
                yield finish_chunk("content_filter", blocked)
            return
        for part in (candidates[0].get("content") or {}).get("parts") or ():
            yield self._add_part(part)
        if any(SIGNATURE in part for part in self._layout):
            yield delta_chunk(keep={PARTS: self._layout})
        if candidates[0].get("finishReason"):
            yield _ending(candidates[0])

    def _add_part(self, part: Json) -> Chunk:
        signed = {}
        if part.get(SIGNATURE):
            signed[SIGNATURE] = part[SIGNATURE]
        if "functionCall" in part:
            self._layout.append({"call": True})
            called = part["functionCall"]
            call = {
                "index": len(self._layout),
                "id": called.get("id"),
                "function": {"name": called.get("name"), "arguments": called.get("args") or {}},
                SERVICE_ID: called.get("id"),
                **signed,
            }
            return delta_chunk(tool_calls=[call])
        text = part.get("text") or ""
        if part.get("thought"):
            if signed:
                self._layout.append({"text": text, "thought": True, **signed})
            return delta_chunk(reasoning_content=text)
        if not signed and self._layout and self._layout[-1].keys() == {"length"}:
            self._layout[-1]["length"] += len(text)
        elif text or signed:
            self._layout.append({"length": len(text), **signed})
        return delta_chunk(content=text)


def _usage(counts: Chunk) -> Chunk:
    written = counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0)
    cache_reads = counts.get("cachedContentTokenCount", 0)
    return usage_chunk(counts.get("promptTokenCount", 0), written, cache_reads)


def _ending(candidate: Chunk) -> Chunk:
    reason = candidate["finishReason"]
    explanation = ": ".join(filter(None, [reason, candidate.get("finishMessage")]))
    if reason == "STOP" or reason.lower() in BAD_ENDINGS:
        return finish_chunk(reason, explanation)
    return finish_chunk(FAILED, explanation)
