"""Retry a request without the optional parameters that the server rejected."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from arcli.models.assembler import Chunks
from arcli.models.failures import Rejected
from arcli.models.wire import Json

Fallback = Callable[[Json], Json]

_UNKNOWN = r"unsupported|not supported|unrecogni[sz]ed|unknown|not permitted|not allowed|extra_forb"
_SCHEMA_MODE = r"(?:\b|_)format|schema|grammar|structured|guided|json mode"


def _without(*names: str) -> Fallback:
    return lambda body: {name: value for name, value in body.items() if name not in names}


def _rename_token_limit(body: Json) -> Json:
    return {name.replace("max_tokens", "max_completion_tokens"): body[name] for name in body}


def _without_reasoning(body: Json) -> Json:
    if "messages" not in body:
        return body
    drop = _without("reasoning", "reasoning_content", "reasoning_details")
    return {**body, "messages": [drop(message) for message in body["messages"]]}


def _unstreamed(body: Json) -> Json:
    return {**_without("stream_options")(body), "stream": False}


# Each applies when the server's error matches all of its patterns.
_FALLBACKS: tuple[tuple[Fallback, tuple[str, ...]], ...] = (
    (_without("stream_options"), ("stream_options|include_usage",)),
    (_rename_token_limit, ("max_tokens", f"max_completion_tokens|{_UNKNOWN}")),
    (_without("include"), (r"encrypted.content|'include'",)),
    (_without("response_format", "format", "text"), (_SCHEMA_MODE,)),
    (_without_reasoning, (r"reasoning(?:_content|_details)?\b", _UNKNOWN)),
    (_unstreamed, (r"\bstream(?:ing)?\b", f"verified|not support|{_UNKNOWN}")),
)


class ParameterFallbacks:
    """Remembers what worked, so that a server rejects each parameter only once."""

    def __init__(self) -> None:
        self._applied: tuple[Fallback, ...] = ()

    def send(self, body: Json, send: Callable[[Json], Chunks]) -> Chunks:
        applied = self._applied
        for fallback in applied:
            body = fallback(body)
        while True:
            chunks = send(body)
            try:
                first = list(islice(chunks, 1))
                break
            except Rejected as error:
                useful = [each for each in _suggested(error) if each(body) != body]
                if not useful:
                    raise
                body = useful[0](body)
                applied = (*applied, useful[0])
        self._applied = applied
        try:
            yield from first
            yield from chunks
        finally:
            chunks.close()


def _suggested(error: Rejected) -> Iterable[Fallback]:
    # llama.cpp and Ollama answer 500 to a schema that they cannot turn into a grammar.
    if error.status in (400, 422, 500, 501):
        for fallback, patterns in _FALLBACKS:
            if all(re.search(pattern, error.said, re.IGNORECASE) for pattern in patterns):
                yield fallback
