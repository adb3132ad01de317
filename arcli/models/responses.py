"""The route to OpenAI's Responses API, the only one on which its newer models can use tools."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from arcli.core.images import PDF
from arcli.core.messages import Message
from arcli.core.model import Request
from arcli.models.chunks import Chunk, Chunks, delta_chunk
from arcli.models.endings import INCOMPLETE
from arcli.models.endpoint import Endpoint
from arcli.models.failures import SHAPE_ERRORS, malformed
from arcli.models.posting import bearer, post
from arcli.models.watch import RequestWatch
from arcli.models.wire import Json, data_url, dumps, pdf_json, schema_format, tool_json

_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning_content",
    "response.reasoning_summary_text.delta": "reasoning_content",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_INCOMPLETE_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class ResponsesRoute:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._headers = bearer(endpoint.read_key())
        self.context_window = endpoint.context_window

    def body(self, request: Request) -> Json:
        endpoint = self._endpoint
        # The provider keeps nothing, so reasoning comes encrypted and is sent back each round.
        body: Json = {"store": False, "include": ["reasoning.encrypted_content"]}
        body |= {
            **endpoint.config.parameters,
            "model": endpoint.model,
            "stream": endpoint.config.streaming,
        }
        if "max_tokens" in body:
            body["max_output_tokens"] = body.pop("max_tokens")
        effort = body.pop("reasoning_effort", None)
        if effort:
            body["reasoning"] = {"effort": effort, **body.get("reasoning", {})}
        body["input"] = [
            item for message in request.messages for item in _items(message, endpoint.origin)
        ]
        if request.tools:
            functions = (tool_json(tool)["function"] for tool in request.tools)
            body["tools"] = [{"type": "function", **each, "strict": False} for each in functions]
            body["tool_choice"] = request.tool_choice
        described = schema_format(request, with_tools=endpoint.is_openai)
        if described:
            body["text"] = {**body.get("text", {}), "format": {"type": "json_schema", **described}}
        return body

    def send(self, body: Json, watch: RequestWatch) -> Chunks:
        phases: list[Json] = []
        with closing(post(self._endpoint, "/responses", self._headers, body, watch)) as events:
            try:
                for event in events:
                    yield from _translate(event, phases)
            except SHAPE_ERRORS:
                raise malformed(self._endpoint.config.name) from None


def _translate(event: Chunk, phases: list[Json]) -> Iterator[Chunk]:
    """`phases` collects the phase and the length of each message in the reply."""
    kind = str(event.get("type"))
    if kind in _DELTAS:
        yield delta_chunk(**{_DELTAS[kind]: event.get("delta")})
    elif kind.endswith(".delta"):
        yield delta_chunk(working=bool(event.get("delta")))
    elif kind == "response.output_item.done":
        yield _finished_item(event["item"], phases)
    elif kind in _ENDINGS:
        yield _ending(event["response"])
    elif event.get("object") == "response":
        yield from _unstreamed(event, phases)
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
    phases: Sequence[Json] = ()
    if message.provider == origin:
        yield from message.extra.get("reasoning_items", ())
        phases = message.extra.get("phases", ())
    if phases and message.content:
        yield from _in_phases(message.content, phases)
    elif message.content or not message.tool_calls:
        yield {"role": message.role, "content": _content(message)}
    for call in message.tool_calls:
        function = {"name": call.name, "arguments": dumps(call.arguments)}
        yield {"type": "function_call", "call_id": call.id, **function}


def _in_phases(text: str, phases: Sequence[Json]) -> Iterator[Json]:
    """The messages that the text came in. Text that has been filtered since is sent as the last."""
    if len(text) != sum(each["length"] for each in phases):
        phases = [{**phases[-1], "length": len(text)}]
    for each in phases:
        yield {"role": "assistant", "content": text[: each["length"]], "phase": each["phase"]}
        text = text[each["length"] :]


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


def _finished_item(item: Chunk, phases: list[Json]) -> Chunk:
    if item["type"] == "function_call":
        return delta_chunk(tool_calls=[{"id": item.get("call_id"), "function": item}])
    if item["type"] == "reasoning" and item.get("encrypted_content"):
        kept = {name: item.get(name) for name in ("type", "id", "summary", "encrypted_content")}
        return delta_chunk(reasoning_items=[kept])
    if item["type"] == "message" and item.get("phase"):
        length = sum(len(part.get("text") or "") for part in item.get("content") or ())
        phases.append({"phase": item["phase"], "length": length})
        return delta_chunk(keep={"phases": phases})
    return {}


def _unstreamed(response: Chunk, phases: list[Json]) -> Iterator[Chunk]:
    for item in response.get("output") or ():
        yield _finished_item(item, phases)
        if item["type"] == "message":
            for part in item["content"]:
                yield delta_chunk(content=part.get("text"), refusal=part.get("refusal"))
    yield _ending(response)


def _ending(response: Chunk) -> Chunk:
    choice = {"finish_reason": "error"}
    reason = (response.get("incomplete_details") or {}).get("reason") or ""
    if reason or response.get("status") == "incomplete":
        choice["finish_reason"] = _INCOMPLETE_REASONS.get(reason, INCOMPLETE)
        choice["finish_message"] = reason
    elif response.get("status") == "completed":
        choice["finish_reason"] = "stop"
    counts = response.get("usage") or {}
    usage = {
        "prompt_tokens": counts.get("input_tokens"),
        "completion_tokens": counts.get("output_tokens"),
        "prompt_tokens_details": counts.get("input_tokens_details"),
    }
    return {"choices": [choice], "usage": usage, "error": response.get("error")}
