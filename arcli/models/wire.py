"""A `Request` as the body of an OpenAI chat completion."""

import json
from collections.abc import Mapping
from typing import Any

from arcli.core.images import PDF, Image
from arcli.core.messages import Message, ToolCall
from arcli.core.model import Request, ToolSpec
from arcli.core.text import well_formed
from arcli.models.media import images_after_results
from arcli.models.tool_schemas import for_openai

Json = dict[str, Any]

# The key in a message's `extra` for arcli's own notes, which are never sent.
NOTES = "arcli"
CACHE_MARK = {"type": "ephemeral"}

# Building an encoder costs more than encoding a call's arguments does.
dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=dict).encode


def request_body(request: Request, *, provider: str = "", schema_with_tools: bool = False) -> Json:
    """Messages, tools and response format. The caller adds the model and its parameters.

    Reasoning and opaque fields are included only in the messages that `provider` wrote.
    """
    messages = images_after_results(request.messages)
    body: Json = {"messages": [_message(message, provider) for message in messages]}
    if request.tools:
        body["tools"] = [tool_json(tool) for tool in request.tools]
        if request.tool_choice != "auto":
            body["tool_choice"] = request.tool_choice
    described = schema_format(request, with_tools=schema_with_tools)
    if described:
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return body


def stream_fields(is_streamed: bool) -> Json:
    if is_streamed:
        return {"stream": True, "stream_options": {"include_usage": True}}
    return {"stream": False}


def with_reasoning_content(body: Json) -> Json:
    """While they think, DeepSeek and Kimi refuse a message that has calls but not this field."""
    messages = []
    for message in body["messages"]:
        if message.get("tool_calls"):
            message = {"reasoning_content": "", **message}
        messages.append(message)
    return {**body, "messages": messages}


def schema_format(request: Request, *, with_tools: bool = False) -> Json | None:
    """The `name`, `schema` and `strict` to constrain the reply with.

    Most servers enforce one with a grammar that leaves no room for a tool call, so by default it
    is sent only when no tool may be called.
    """
    may_call = bool(request.tools) and request.tool_choice != "none"
    if not request.output_schema or (may_call and not with_tools):
        return None
    schema = dict(request.output_schema)
    return {"name": "answer", "schema": schema, "strict": _is_strict(schema)}


def tool_json(tool: ToolSpec) -> Json:
    parameters = for_openai(tool.parameters)
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def pdf_json(pdf: Image) -> Json:
    # OpenAI refuses a file without a name.
    return {"filename": pdf.name or "document.pdf", "file_data": data_url(pdf)}


def encode(body: Json) -> bytes:
    text = dumps(body)
    try:
        return text.encode()
    except UnicodeEncodeError:
        return well_formed(text).encode()


def _message(message: Message, provider: str) -> Json:
    data: Json = {"role": message.role, "content": _content(message)}
    if message.role == "tool":
        data["tool_call_id"] = message.call_id
    own = bool(provider) and message.provider == provider
    if message.tool_calls:
        data["tool_calls"] = [_call(call, own) for call in message.tool_calls]
        data["content"] = message.content or None
    if own:
        data.update(message.extra)
        field = data.pop("reasoning_field", "reasoning_content")
        data.pop(NOTES, None)
        if message.reasoning and field:
            data[field] = message.reasoning
    return data


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    parts: list[Json] = []
    if message.content:
        parts.append({"type": "text", "text": message.content})
    for image in message.images:
        if image.media_type == PDF:
            parts.append({"type": "file", "file": pdf_json(image)})
        else:
            parts.append({"type": "image_url", "image_url": {"url": data_url(image)}})
    return parts


def _call(call: ToolCall, own: bool) -> Json:
    function = {"name": call.name, "arguments": dumps(call.arguments)}
    data = {"id": call.id, "type": "function", "function": function}
    if own:
        return {**call.extra, **data}
    return data


def _is_strict(schema: Any) -> bool:
    """OpenAI's strict mode takes only objects that are closed and require all their properties."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, Mapping):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_strict, schema.values()))
