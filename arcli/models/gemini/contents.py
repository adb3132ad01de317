"""A conversation as Gemini's `contents`."""

from collections.abc import Collection, Sequence
from itertools import groupby

from arcli.core.images import Image
from arcli.core.messages import Message, ToolCall
from arcli.models.wire import Json

# The key in a message's `extra` for the reply's parts in their order, kept when a part that is no
# call has a signature. Text is there only as its `length`, and a call only as `{"call": true}`.
PARTS = "gemini_parts"
SIGNATURE = "thoughtSignature"
# The key in a call's `extra` for the id that the service gave it.
SERVICE_ID = "gemini_id"

# What Google accepts as the signature of a call that another model made.
_UNSIGNED = "skip_thought_signature_validator"


def function_name(tool: str) -> str:
    """Gemini wants a letter or `_` first."""
    if tool[:1].isalpha() or tool.startswith("_"):
        return tool
    return f"_{tool}"


def content_list(
    messages: Sequence[Message], origins: Collection[str], *, is_gemini_3: bool
) -> list[Json]:
    """Signatures and ids are sent only from the messages of `origins`."""
    contents: list[Json] = []
    calls: list[ToolCall] = []
    spoken = (message for message in messages if message.role != "system")
    for role, group in groupby(spoken, lambda message: message.role):
        parts: list[Json] = []
        if role == "assistant":
            calls = []
            for message in group:
                own_calls = _calls_to_send(message, origins)
                calls += own_calls
                parts += _model_parts(message, own_calls, message.provider in origins)
            if is_gemini_3:
                _sign_first_call(parts)
            if parts:
                contents.append({"role": "model", "parts": parts})
        elif role == "tool":
            contents.append({"role": "user", "parts": _results(list(group), calls, is_gemini_3)})
        else:
            for message in group:
                parts += _text_parts(message.content) + _media_parts(message.images)
            contents.append({"role": "user", "parts": parts or _text_parts("(empty)")})
    return contents


def without_signatures(contents: list[Json]) -> list[Json]:
    """The contents as if another model had written them."""
    unsigned = []
    for content in contents:
        parts = [
            {name: value for name, value in part.items() if name != SIGNATURE}
            for part in content["parts"]
            if not part.get("thought") and part.get("text") != ""
        ]
        _sign_first_call(parts)
        if parts:
            unsigned.append({**content, "parts": parts})
    return unsigned


def _calls_to_send(message: Message, origins: Collection[str]) -> list[ToolCall]:
    if message.provider in origins:
        return list(message.tool_calls)
    return [ToolCall(call.id, call.name, call.arguments) for call in message.tool_calls]


def _model_parts(message: Message, calls: list[ToolCall], is_own: bool) -> list[Json]:
    call_parts = [_call_part(call) for call in calls]
    text = message.content
    layout: list[Json] = []
    if is_own:
        layout = message.extra.get(PARTS) or _litellm_layout(message)
    # A signature on text is optional, and does not fit text that has been filtered.
    if len(text) != sum(part.get("length", 0) for part in layout):
        layout = []
    parts = []
    for outline in layout:
        part = dict(outline)
        if part.pop("call", False):
            parts += call_parts[:1]
            call_parts = call_parts[1:]
            continue
        if "length" in part:
            length = part.pop("length")
            part["text"] = text[:length]
            text = text[length:]
        parts.append(part)
    return parts + _text_parts(text) + call_parts


def _litellm_layout(message: Message) -> list[Json]:
    """Where a session that went through litellm has the signature of an answer."""
    signatures = message.extra.get("provider_specific_fields", {}).get("thought_signatures")
    if signatures and message.content and not message.tool_calls:
        return [{"length": len(message.content), SIGNATURE: signatures[-1]}]
    return []


def _call_part(call: ToolCall) -> Json:
    part: Json = {"functionCall": {**_identity(call), "args": call.arguments}}
    through_litellm = call.extra.get("provider_specific_fields", {}).get("thought_signature")
    signature = call.extra.get(SIGNATURE) or through_litellm
    if signature:
        part[SIGNATURE] = signature
    return part


def _sign_first_call(parts: list[Json]) -> None:
    for part in parts:
        if "functionCall" in part:
            part.setdefault(SIGNATURE, _UNSIGNED)
            return


def _identity(call: ToolCall) -> Json:
    identity = {"name": function_name(call.name)}
    if SERVICE_ID in call.extra:
        identity["id"] = call.extra[SERVICE_ID]
    return identity


def _results(results: list[Message], calls: list[ToolCall], is_gemini_3: bool) -> list[Json]:
    """One response for each call, in the order of the calls."""
    by_id = {call.id: call for call in calls}
    positions = {call.id: position for position, call in enumerate(calls)}
    parts = []
    media = []
    for result in sorted(results, key=lambda each: positions.get(each.call_id, len(calls))):
        response = _identity(by_id.get(result.call_id) or ToolCall(result.call_id, result.tool))
        if result.is_error:
            response["response"] = {"error": result.content}
        else:
            response["response"] = {"output": result.content}
        if result.images and is_gemini_3:
            response["parts"] = _media_parts(result.images)
        else:
            media += _media_parts(result.images)
        parts.append({"functionResponse": response})
    return parts + media


def _text_parts(text: str) -> list[Json]:
    if text:
        return [{"text": text}]
    return []


def _media_parts(images: Sequence[Image]) -> list[Json]:
    return [{"inlineData": {"mimeType": each.media_type, "data": each.base64}} for each in images]
