"""The route to OpenAI's Responses API, the only one on which its newer models can use tools."""

from collections.abc import Iterator
from contextlib import closing

from arcli.core.cancellation import OnCancel
from arcli.core.images import PDF
from arcli.core.messages import Message
from arcli.core.model import Request
from arcli.models.assembler import Chunk, Chunks
from arcli.models.endpoint import Endpoint
from arcli.models.failures import SHAPE_ERRORS, malformed
from arcli.models.posting import post
from arcli.models.wire import Json, data_url, dumps, pdf_json, schema_format, tool_json

_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning_content",
    "response.reasoning_summary_text.delta": "reasoning_content",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesRoute:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._key = endpoint.read_key()
        self.context_window = endpoint.context_window

    def body(self, request: Request) -> Json:
        endpoint = self._endpoint
        # The provider keeps nothing, so reasoning comes encrypted and is sent back each round.
        body: Json = {"store": False, "include": ["reasoning.encrypted_content"]}
        body |= {**endpoint.config.parameters, "model": endpoint.model, "stream": True}
        if "max_tokens" in body:
            body["max_output_tokens"] = body.pop("max_tokens")
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {"effort": effort, **body.get("reasoning", {})}
        body["input"] = [
            item for message in request.messages for item in _items(message, endpoint.origin)
        ]
        if request.tools:
            functions = (tool_json(tool)["function"] for tool in request.tools)
            body["tools"] = [{"type": "function", **each, "strict": False} for each in functions]
            body["tool_choice"] = request.tool_choice
        if described := schema_format(request, with_tools=endpoint.is_openai):
            body["text"] = {**body.get("text", {}), "format": {"type": "json_schema", **described}}
        return body

    def send(self, body: Json, on_cancel: OnCancel) -> Chunks:
        with closing(post(self._endpoint, "/responses", self._key, body, on_cancel)) as events:
            try:
                for event in events:
                    yield from _translate(event)
            except SHAPE_ERRORS:
                raise malformed(self._endpoint.config.name) from None


def _translate(event: Chunk) -> Iterator[Chunk]:
    kind = event.get("type")
    if kind in _DELTAS:
        yield _chunk({_DELTAS[kind]: event.get("delta")})
    elif kind == "response.output_item.done":
        yield _finished_item(event["item"])
    elif kind in _ENDINGS:
        yield _ending(event["response"])
    elif event.get("object") == "response":
        yield from _unstreamed(event)
    elif kind == "error" or event.get("error"):
        yield {"error": event.get("error") or event}


def _items(message: Message, origin: str) -> Iterator[Json]:
    if message.role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message.call_id,
            "output": _content(message),
        }
        return
    if message.provider == origin:
        yield from message.extra.get("reasoning_items", ())
    if message.content or not message.tool_calls:
        yield {"role": message.role, "content": _content(message)}
    for call in message.tool_calls:
        function = {"name": call.name, "arguments": dumps(call.arguments)}
        yield {"type": "function_call", "call_id": call.id, **function}


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    parts: list[Json] = []
    if message.content:
        parts.append({"type": "input_text", "text": message.content})
    for image in message.images:
        if image.media_type == PDF:
            parts.append({"type": "input_file", **pdf_json(image)})
        else:
            parts.append({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
    return parts


def _chunk(delta: Json) -> Chunk:
    return {"choices": [{"delta": delta}]}


def _finished_item(item: Chunk) -> Chunk:
    if item["type"] == "function_call":
        return _chunk({"tool_calls": [{"id": item.get("call_id"), "function": item}]})
    if item["type"] == "reasoning" and item.get("encrypted_content"):
        kept = {name: item.get(name) for name in ("type", "id", "summary", "encrypted_content")}
        return _chunk({"reasoning_items": [kept]})
    return {}


def _unstreamed(response: Chunk) -> Iterator[Chunk]:
    for item in response.get("output") or ():
        yield _finished_item(item)
        for part in item["content"] if item["type"] == "message" else ():
            yield _chunk({"content": part.get("text"), "refusal": part.get("refusal")})
    yield _ending(response)


def _ending(response: Chunk) -> Chunk:
    finish = "stop" if response.get("status") == "completed" else "error"
    if reason := (response.get("incomplete_details") or {}).get("reason"):
        finish = "length" if reason == "max_output_tokens" else reason
    counts = response.get("usage") or {}
    usage = {
        "prompt_tokens": counts.get("input_tokens"),
        "completion_tokens": counts.get("output_tokens"),
        "prompt_tokens_details": counts.get("input_tokens_details"),
    }
    return {"choices": [{"finish_reason": finish}], "usage": usage, "error": response.get("error")}
