"""Doing without the optional parts of a request that a server turns out to refuse."""

import re
from collections.abc import Callable, Iterable
from itertools import chain, islice

from arcli.models.assembler import Chunks
from arcli.models.failures import Rejected
from arcli.models.wire import Json

Concession = Callable[[Json], Json]

_UNKNOWN = r"unsupported|not supported|unrecogni[sz]ed|unknown|not permitted|not allowed|extra_forb"
_SCHEMA_MODE = r"(?:\b|_)format|schema|grammar|structured|guided|json mode"


def _without(*names: str) -> Concession:
    return lambda body: {name: value for name, value in body.items() if name not in names}


def _rename_token_limit(body: Json) -> Json:
    return {name.replace("max_tokens", "max_completion_tokens"): body[name] for name in body}


def _without_reasoning(body: Json) -> Json:
    drop = _without("reasoning", "reasoning_content", "reasoning_details")
    return {**body, "messages": [drop(message) for message in body["messages"]]}


def _unstreamed(body: Json) -> Json:
    return {**_without("stream_options")(body), "stream": False}


# Each applies when the refusal matches all of its patterns.
_CONCESSIONS: tuple[tuple[Concession, tuple[str, ...]], ...] = (
    (_without("stream_options"), ("stream_options|include_usage",)),
    (_rename_token_limit, ("max_tokens", f"max_completion_tokens|{_UNKNOWN}")),
    (_without("include"), (r"encrypted.content|'include'",)),
    (_without("response_format", "format", "text"), (_SCHEMA_MODE,)),
    (_without_reasoning, (r"reasoning(?:_content|_details)?\b", _UNKNOWN)),
    (_unstreamed, (r"\bstream(?:ing)?\b", f"verified|not support|{_UNKNOWN}")),
)


class Concessions:
    """Remembers what worked, so that a server refuses each thing only once."""

    def __init__(self) -> None:
        self._made: tuple[Concession, ...] = ()

    def send(self, body: Json, send: Callable[[Json], Chunks]) -> Chunks:
        made = self._made
        for concede in made:
            body = concede(body)
        while True:
            chunks = send(body)
            try:
                first = list(islice(chunks, 1))
                break
            except Rejected as refusal:
                useful = (each for each in _suggested(refusal) if each(body) != body)
                if (concession := next(useful, None)) is None:
                    raise
                body, made = concession(body), (*made, concession)
        self._made = made
        try:
            yield from chain(first, chunks)
        finally:
            chunks.close()


def _suggested(refusal: Rejected) -> Iterable[Concession]:
    # llama.cpp and Ollama answer 500 to a schema that they cannot turn into a grammar.
    if refusal.status in (400, 422, 500, 501):
        for concession, patterns in _CONCESSIONS:
            if all(re.search(pattern, refusal.said, re.IGNORECASE) for pattern in patterns):
                yield concession
