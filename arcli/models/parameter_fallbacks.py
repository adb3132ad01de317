"""Retry a request without the optional parameters that the server rejected."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from arcli.models.call_ids import MISTRAL_IDS, nine_character_id
from arcli.models.chunks import Chunks
from arcli.models.endpoint import RouteName
from arcli.models.failures import Rejected
from arcli.models.wire import Json, with_reasoning_content

Fallback = Callable[[Json], Json]
# Each fallback applies when the server's error matches all of its patterns.
Rules = tuple[tuple[Fallback, tuple[str, ...]], ...]

SAMPLING_PARAMETERS = ("temperature", "top_p", "top_k")

_UNKNOWN = r"unsupported|not supported|unrecogni[sz]ed|unknown|not permitted|not allowed|extra_forb"
_SCHEMA_MODE = r"(?:\b|_)format|schema|grammar|structured|guided|json mode"


def _without(*names: str) -> Fallback:
    return lambda body: {name: value for name, value in body.items() if name not in names}


def _without_inner(outer: str, *names: str) -> Fallback:
    def remove(body: Json) -> Json:
        inner = _without(*names)(body.get(outer, {}))
        if inner:
            return {**body, outer: inner}
        return _without(outer)(body)

    return remove


def _rename_token_limit(body: Json) -> Json:
    return {name.replace("max_tokens", "max_completion_tokens"): body[name] for name in body}


def _without_reasoning(body: Json) -> Json:
    drop = _without("reasoning", "reasoning_content", "reasoning_details")
    return {**body, "messages": [drop(message) for message in body["messages"]]}


def _unstreamed(body: Json) -> Json:
    return {**_without("stream_options")(body), "stream": False}


def _with_nine_character_ids(body: Json) -> Json:
    """For a Mistral model under a name that does not show it."""

    def accepted(call_id: str) -> str:
        if MISTRAL_IDS.fullmatch(call_id):
            return call_id
        return nine_character_id(call_id)

    messages = [dict(message) for message in body["messages"]]
    for message in messages:
        if "tool_call_id" in message:
            message["tool_call_id"] = accepted(message["tool_call_id"])
        if "tool_calls" in message:
            calls = message["tool_calls"]
            message["tool_calls"] = [{**call, "id": accepted(call["id"])} for call in calls]
    return {**body, "messages": messages}


def _with_reply_after_results(body: Json) -> Json:
    """Mistral refuses a user's message straight after a result, which is where images go."""
    messages: list[Json] = []
    for message in body["messages"]:
        if message["role"] == "user" and messages and messages[-1]["role"] == "tool":
            messages.append({"role": "assistant", "content": "Done."})
        messages.append(message)
    return {**body, "messages": messages}


_STREAMING = (_unstreamed, (r"\bstream(?:ing)?\b", f"verified|not support|{_UNKNOWN}"))
_CHAT_RULES: Rules = (
    (_without("stream_options"), ("stream_options|include_usage",)),
    (_rename_token_limit, ("max_tokens", f"max_completion_tokens|{_UNKNOWN}")),
    (_without("response_format", "format"), (_SCHEMA_MODE,)),
    (with_reasoning_content, ("reasoning_content", "passed back|missing")),
    (_without_reasoning, (r"reasoning(?:_content|_details)?\b", _UNKNOWN)),
    (_with_nine_character_ids, ("tool.call.id", "length of 9")),
    (_with_reply_after_results, ("role 'user' after role 'tool'",)),
    _STREAMING,
)
_OTHER_RULES: dict[RouteName, Rules] = {
    "responses": (
        (_without("include"), (r"encrypted.content|'include'",)),
        (_without("text"), (_SCHEMA_MODE,)),
        _STREAMING,
    ),
    "anthropic": (
        (_without_inner("output_config", "format"), (f"{_SCHEMA_MODE}|output_config",)),
        (_without(*SAMPLING_PARAMETERS), ("temperature|top_[pk]", f"deprecated|{_UNKNOWN}")),
        _STREAMING,
    ),
    "gemini": (
        (
            _without_inner("generationConfig", "responseMimeType", "responseJsonSchema"),
            (f"{_SCHEMA_MODE}|response.mime.type",),
        ),
        _STREAMING,
    ),
}


class ParameterFallbacks:
    """Remembers what worked, so that a server rejects each parameter only once."""

    def __init__(self, route: RouteName) -> None:
        self._rules = _OTHER_RULES.get(route, _CHAT_RULES)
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
                useful = [each for each in _suggested(error, self._rules) if each(body) != body]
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


def _suggested(error: Rejected, rules: Rules) -> Iterator[Fallback]:
    # llama.cpp and Ollama answer 500 to a schema that they cannot turn into a grammar.
    if error.status in (400, 422, 500, 501):
        for fallback, patterns in rules:
            if all(re.search(pattern, error.said, re.IGNORECASE) for pattern in patterns):
                yield fallback
