"""OpenAI-shaped chunks, in which every route gives its reply.

Routes add three fields of their own. A choice's `finish_message` explains a bad ending. A delta's
`keep` goes into the message's `extra`, and its `working` says only that the model is not silent.
"""

from collections.abc import Generator, Mapping
from typing import Any

from arcli.core.events import Event

Chunk = Mapping[str, Any]
Chunks = Generator[Chunk | Event, None, None]

# Stands for the end of a stream that was closed in good order, with or without a finish reason.
DONE: Chunk = {"done": True}


def delta_chunk(**delta: Any) -> Chunk:
    return {"choices": [{"delta": delta}]}


def finish_chunk(reason: str, message: str = "") -> Chunk:
    return {"choices": [{"finish_reason": reason, "finish_message": message}]}


def usage_chunk(read: int, written: int, cache_reads: int = 0, cache_writes: int = 0) -> Chunk:
    """The counts so far. `read` includes the cache's reads and writes."""
    details = {"cached_tokens": cache_reads, "cache_write_tokens": cache_writes}
    counts = {"prompt_tokens": read, "completion_tokens": written}
    return {"usage": {**counts, "prompt_tokens_details": details}}
