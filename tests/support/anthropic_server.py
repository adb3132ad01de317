"""A scripted Messages API that refuses what Anthropic's refuses, signs thinking, and caches.

A token is four characters of JSON.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from itertools import count, pairwise

from tests.support.model_server import ModelServer, Response

FIELDS = {"model", "max_tokens", "stream", "system", "messages", "tools", "tool_choice", "metadata"}
FIELDS |= {"stop_sequences", "temperature", "top_p", "top_k", "thinking", "output_config"}
FIELDS |= {"cache_control", "service_tier"}
BLOCK_FIELDS = {
    "text": {"text", "cache_control"},
    "image": {"source", "cache_control"},
    "document": {"source", "cache_control"},
    "tool_use": {"id", "name", "input", "cache_control"},
    "tool_result": {"tool_use_id", "content", "is_error", "cache_control"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}
THINKING = ("thinking", "redacted_thinking")
SMALLEST_CACHED = 1024
LOOK_BACK = 20

_ids = count(1)


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def says(text):
    return {"type": "text", "text": text}


def thinks(text="Hm."):
    return {"type": "thinking", "thinking": text}


def uses(name, /, **arguments):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}


@dataclass
class Claude:
    """A scripted reply. The server signs its thinking."""

    blocks: list
    stop_reason: str = ""
    ending: dict = field(default_factory=dict)


def error_body(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def api_error(status, kind, message, **headers):
    body = json.dumps(error_body(kind, message)).encode()
    return Response([body], status, {"Content-Type": "application/json", **headers})


def event(fields):
    return f"event: {fields['type']}\ndata: {json.dumps(fields)}\n\n".encode()


class AnthropicServer(ModelServer):
    """Script it with `Claude`s, lists of blocks, text or `Response`s."""

    def __init__(self):
        super().__init__()
        self.refusals = []
        self.usages = []
        # Changing it invalidates every signature.
        self.secret = "one"
        self._cache = set()
        self._signed_after = {}

    def answer(self, request, headers, path):
        try:
            self._check(request, headers, path)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return api_error(400, "invalid_request_error", str(refusal))
        reply = self.next_reply(request)
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, str):
            reply = [says(reply)]
        if isinstance(reply, list):
            reply = Claude(reply)
        message = self._message(request, reply)
        if request.get("stream"):
            return Response(list(map(event, _events(message, reply.ending))))
        return Response([json.dumps(message).encode()], 200, {"Content-Type": "application/json"})

    def _check(self, request, headers, path):
        require(path == "/v1/messages", f"No such path: {path}")
        require(headers.get("anthropic-version"), "anthropic-version: header is required")
        require(not (headers.get("x-api-key") and headers.get("Authorization")), "Send one key.")
        _check_settings(request)
        _check_messages(request)
        marks = sum("cache_control" in block for _, block in _blocks(request))
        require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        self._check_signatures(request)

    def _check_signatures(self, request):
        blocks = _blocks(request)
        previous = None
        for position, (_, block) in enumerate(blocks):
            if block.get("type") != "thinking":
                continue
            signature = block["signature"]
            is_next = previous is None or self._signed_after.get(signature) == previous
            require(
                is_next and signature == self._signature(request, blocks[:position], block),
                "Invalid `signature` in `thinking` block. It is bound to a different conversation.",
            )
            previous = signature

    def _signature(self, request, earlier, block):
        covered = []
        if re.search(r"-5-[1-9]\b", request["model"]):
            covered = [_unmarked(each) for each in earlier if each[1].get("type") not in THINKING]
        signed = json.dumps([self.secret, covered, block["thinking"]], sort_keys=True)
        return hashlib.sha256(signed.encode()).hexdigest()

    def _message(self, request, reply):
        earlier = _blocks(request)
        signatures = [block["signature"] for _, block in earlier if "signature" in block]
        content = []
        for block in reply.blocks:
            if block["type"] == "thinking":
                block = {**block, "signature": self._signature(request, earlier, block)}
                self._signed_after[block["signature"]] = signatures[-1] if signatures else None
                signatures.append(block["signature"])
            content.append(block)
            earlier.append(("assistant", block))
        has_calls = any(block["type"] == "tool_use" for block in content)
        usage = {**self._read(request), "output_tokens": 5}
        self.usages.append(usage)
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if has_calls else "end_turn"),
            "usage": usage,
            **reply.ending,
        }

    def _read(self, request):
        digest = hashlib.sha256()
        prefixes = []
        marks = []
        tokens = 0
        for position, each in enumerate(_blocks(request)):
            text = json.dumps(_unmarked(each))
            digest.update(text.encode())
            tokens += len(text) // 4
            prefixes.append((digest.hexdigest(), tokens))
            if "cache_control" in each[1] and tokens >= SMALLEST_CACHED:
                marks.append(position)
        reachable = [each for at in marks for each in prefixes[max(at - LOOK_BACK, 0) : at + 1]]
        read = max((size for key, size in reachable if key in self._cache), default=0)
        cached = max((prefixes[at][1] for at in marks), default=0)
        self._cache.update(prefixes[at][0] for at in marks)
        return {
            "input_tokens": tokens - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
        }


def _as_blocks(content):
    return [says(content)] if isinstance(content, str) else content


def _blocks(request):
    """Every block with its place, in the order of the cache's prefix."""
    blocks = [("tools", tool) for tool in request.get("tools") or ()]
    blocks += [("system", block) for block in _as_blocks(request.get("system", []))]
    for message in request["messages"]:
        blocks += [(message["role"], block) for block in _as_blocks(message["content"])]
    return blocks


def _unmarked(placed):
    return placed[0], {name: value for name, value in placed[1].items() if name != "cache_control"}


def _is_recent(request):
    return "-4-" not in request["model"]


def _check_settings(request):
    for name, value in request.items():
        require(name in FIELDS, f"{name}: Extra inputs are not permitted")
        require(value is not None, f"{name}: Input should not be null")
    require("max_tokens" in request, "max_tokens: Field required")
    for name in ("temperature", "top_p", "top_k"):
        require(not (name in request and _is_recent(request)), f"`{name}` is deprecated.")
    thinking = request.get("thinking", {})
    if thinking.get("type") == "enabled":
        require(not _is_recent(request), "thinking.type: use adaptive")
        require(1024 <= thinking["budget_tokens"] < request["max_tokens"], "budget_tokens: range")
    require(thinking.get("type") != "adaptive" or _is_recent(request), "adaptive is unavailable")
    require("tool_choice" not in request or request.get("tools"), "tool_choice needs tools")
    for tool in request.get("tools", ()):
        schema = tool["input_schema"]
        require(schema.get("type") == "object", "input_schema.type: must be object")
        require(not schema.keys() & {"anyOf", "oneOf", "allOf"}, "input_schema: top-level union")
    _check_output_schema(request.get("output_config", {}).get("format", {}).get("schema"))


def _check_output_schema(schema):
    if isinstance(schema, list):
        for each in schema:
            _check_output_schema(each)
    elif isinstance(schema, dict):
        is_closed = schema.get("type") != "object" or schema.get("additionalProperties") is False
        require(is_closed, "output_config.format.schema: additionalProperties must be false")
        is_bounded = schema.keys() & {"minimum", "maximum"} or schema.get("minItems", 0) > 1
        require(not is_bounded, "output_config.format.schema: bounds are not supported")
        _check_output_schema(list(schema.values()))


def _check_messages(request):
    turns = []
    for message in request["messages"]:
        require(message["role"] in ("user", "assistant"), "messages: unexpected role")
        blocks = _as_blocks(message["content"])
        require(blocks, "messages: content must not be empty")
        for block in blocks:
            _check_block(block)
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(blocks)
        else:
            turns.append((message["role"], list(blocks)))
    for block in _as_blocks(request.get("system", [])):
        _check_block(block)
    ids = [block["id"] for _, blocks in turns for block in blocks if block["type"] == "tool_use"]
    require(len(ids) == len(set(ids)), "tool_use ids must be unique")
    for (_, before), (_, after) in pairwise([("", []), *turns]):
        called = {block["id"] for block in before if block["type"] == "tool_use"}
        opening = {block.get("tool_use_id") for block in after[: len(called)]}
        results = [block for block in after if block["type"] == "tool_result"]
        require(called == opening, "tool_use ids were found without tool_result blocks after")
        require(len(results) == len(called), "unexpected tool_use_id in tool_result blocks")


def _check_block(block):
    kind = block["type"]
    extra = block.keys() - {"type"} - BLOCK_FIELDS[kind]
    require(not extra, f"{kind}.{extra}: Extra inputs are not permitted")
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif kind == "tool_use":
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: should match pattern")
        require(isinstance(block["input"], dict), "tool_use.input: should be an object")
    elif kind == "tool_result":
        require(block.get("content") or not block.get("is_error"), "content cannot be empty")
        for inner in _as_blocks(block.get("content") or []):
            _check_block(inner)
    elif kind in ("image", "document"):
        is_pdf = block["source"]["media_type"] == "application/pdf"
        require(is_pdf == (kind == "document"), f"{kind}.source.media_type: unexpected value")


def _events(message, ending):
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": {**message, **opening}}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        start, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": message["stop_reason"], "stop_sequence": None, **ending}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def _in_pieces(block):
    def pieces(kind, name, text):
        return [{"type": kind, name: text[at : at + 8]} for at in range(0, len(text), 8)]

    if block["type"] == "text":
        return says(""), pieces("text_delta", "text", block["text"])
    if block["type"] == "thinking":
        signature = {"type": "signature_delta", "signature": block["signature"]}
        deltas = pieces("thinking_delta", "thinking", block["thinking"])
        return {**thinks(""), "signature": ""}, [*deltas, signature]
    if block["type"] == "tool_use":
        arguments = json.dumps(block["input"]) if block["input"] else ""
        return {**block, "input": {}}, pieces("input_json_delta", "partial_json", arguments)
    return block, []
