"""The route to Ollama's own API, the only one of its APIs that can set the context size."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import count

from arcli.core.events import Notice
from arcli.core.messages import Message
from arcli.core.model import Request
from arcli.core.text import estimate_tokens
from arcli.models.chunks import Chunk, Chunks
from arcli.models.endpoint import Endpoint
from arcli.models.failures import SHAPE_ERRORS, malformed
from arcli.models.media import images_after_results
from arcli.models.posting import bearer, post
from arcli.models.watch import RequestWatch
from arcli.models.wire import Json, schema_format, tool_json

# Ollama's own default can be as small as 4,096, which a skill and a few tool results overflow.
DEFAULT_CONTEXT_WINDOW = 16_384

_OUTSIDE_OPTIONS = frozenset({"format", "keep_alive", "shift", "think", "truncate"})


def context_window(endpoint: Endpoint) -> int:
    """The same for every request, since Ollama reloads the model whenever it changes."""
    config = endpoint.config
    for size in (
        config.parameters.get("num_ctx"),
        config.context_window,
        endpoint.env.get("OLLAMA_CONTEXT_LENGTH"),
    ):
        if str(size).isdecimal() and int(str(size)):
            return int(str(size))
    return DEFAULT_CONTEXT_WINDOW


class OllamaRoute:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._headers = bearer(endpoint.read_key())
        self.context_window = context_window(endpoint)

    def body(self, request: Request) -> Json:
        body = self._settings()
        body["messages"] = [
            _message(each, self._endpoint.origin) for each in images_after_results(request.messages)
        ]
        # There is no `tool_choice` here: a tool that must not be called is not offered.
        if request.tools and request.tool_choice != "none":
            body["tools"] = [tool_json(tool) for tool in request.tools]
        described = schema_format(request)
        if described:
            body["format"] = described["schema"]
        return body

    def _settings(self) -> Json:
        options = dict(self._endpoint.config.parameters)
        body = {name: options.pop(name) for name in _OUTSIDE_OPTIONS & options.keys()}
        if "max_tokens" in options:
            options["num_predict"] = options.pop("max_tokens")
        if isinstance(options.get("stop"), str):
            options["stop"] = [options["stop"]]
        effort = options.pop("reasoning_effort", None)
        if effort == "none":
            body["think"] = False
        elif effort:
            body["think"] = effort
        options = {"num_ctx": self.context_window, **options.pop("options", {}), **options}
        return {
            **body,
            "model": self._endpoint.model,
            "stream": self._endpoint.config.streaming,
            "options": options,
        }

    def send(self, body: Json, watch: RequestWatch) -> Chunks:
        with closing(post(self._endpoint, "/api/chat", self._headers, body, watch)) as lines:
            try:
                yield from self._translate(lines, body)
            except SHAPE_ERRORS:
                raise malformed(self._endpoint.config.name) from None

    def _translate(self, lines: Iterable[Chunk], body: Json) -> Chunks:
        numbers = count()
        for line in lines:
            delta = line.get("message") or {}
            # Each call comes whole, and older versions give them all the same index.
            for call in delta.get("tool_calls") or ():
                call["index"] = next(numbers)
            choice: Json = {"delta": delta}
            chunk = {"choices": [choice], "error": line.get("error")}
            if line.get("done"):
                read = line.get("prompt_eval_count") or 0
                written = line.get("eval_count")
                choice["finish_reason"] = line.get("done_reason") or "stop"
                chunk["usage"] = {"prompt_tokens": read, "completion_tokens": written}
                yield from self._truncation_warning(body, read)
            yield chunk

    def _truncation_warning(self, body: Json, read: int) -> Generator[Notice, None, None]:
        """Ollama drops the start of a prompt that is too long, and says nothing."""
        sent = sum(estimate_tokens(message["content"]) for message in body["messages"])
        # No window is smaller than 2,048 tokens, so a shorter prompt was not cut.
        if read and sent > 2048 and (read < sent / 2 or read >= self.context_window):
            yield Notice(
                f"Ollama read {read:,} tokens of an estimated {sent:,}, so it has probably dropped "
                f"the start of the prompt. Raise the model's `context_window` "
                f"(now {self.context_window:,}), if the model allows."
            )


def _message(message: Message, origin: str) -> Json:
    data: Json = {"role": message.role, "content": message.content}
    if message.images:
        data["images"] = [image.base64 for image in message.images]
    if message.reasoning and message.provider == origin:
        data["thinking"] = message.reasoning
    if message.tool_calls:
        data["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.role == "tool":
        data |= {"tool_name": message.tool, "tool_call_id": message.call_id}
    return data
