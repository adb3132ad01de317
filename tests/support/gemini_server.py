"""A scripted Gemini API that refuses what Google's refuses, and checks thought signatures."""

import base64
import json
import re
from dataclasses import dataclass, field
from itertools import count, pairwise

from tests.support.anthropic_server import Refusal, require
from tests.support.model_server import ModelServer, Response

FIELDS = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig"}
SETTINGS = {"maxOutputTokens", "temperature", "topP", "topK", "seed", "stopSequences"}
SETTINGS |= {"thinkingConfig", "responseMimeType", "responseJsonSchema"}
PART_DATA = {"text", "functionCall", "functionResponse", "inlineData"}
MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "application/pdf")
USAGE = {
    "promptTokenCount": 100,
    "cachedContentTokenCount": 60,
    "candidatesTokenCount": 5,
    "thoughtsTokenCount": 7,
}

_ids = count(1)


def function_call(name, /, **arguments):
    return {"functionCall": {"id": f"g{next(_ids)}", "name": name, "args": arguments}}


def signed(part):
    return {**part, "thoughtSignature": base64.b64encode(b"signed%06d" % next(_ids)).decode()}


@dataclass
class Gemini:
    """A scripted reply, streamed one part at a time."""

    parts: list
    finish_reason: str = "STOP"
    ending: dict = field(default_factory=dict)


def google_error(code, message, *details):
    return {"error": {"code": code, "message": message, "status": "FAILED", "details": details}}


def json_response(body, status=200):
    return Response([json.dumps(body).encode()], status, {"Content-Type": "application/json"})


class GeminiServer(ModelServer):
    """Script it with `Gemini`s, lists of parts, text or `Response`s."""

    def __init__(self):
        super().__init__()
        self.refusals = []
        self._signed_parts = {}

    def answer(self, request, headers, path):
        called = re.fullmatch(
            r"/v1beta/models/([\w.-]+):(generateContent|streamGenerateContent\?alt=sse)", path
        )
        try:
            require(called, f"No such path: {path}")
            require(headers.get("x-goog-api-key"), "API key not valid.")
            is_gemini_3 = not called[1].startswith("gemini-2")
            _check_settings(request, is_gemini_3)
            self._check_contents(request["contents"], is_gemini_3)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return json_response(google_error(400, str(refusal)), 400)
        reply = self.next_reply(request)
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, str):
            reply = [{"text": reply}]
        if isinstance(reply, list):
            reply = Gemini(reply)
        for part in reply.parts:
            self._signed_parts[part.get("thoughtSignature")] = part
        ending = {"finishReason": reply.finish_reason, **reply.ending}
        if called[2] == "generateContent":
            whole = {"content": {"role": "model", "parts": reply.parts}, **ending}
            return json_response({"candidates": [whole], "usageMetadata": USAGE})
        pieces = [
            {"candidates": [{"content": {"role": "model", "parts": [p]}}]} for p in reply.parts
        ]
        return Response([*pieces, {"candidates": [ending], "usageMetadata": USAGE}])

    def _check_contents(self, contents, is_gemini_3):
        require(contents, "contents is not specified")
        for content in contents:
            require(content["role"] in ("user", "model"), "Please use a valid role: user, model.")
            require(content["parts"], "contents.parts must not be empty.")
            for part in content["parts"]:
                self._check_part(part, is_gemini_3)
        for before, after in pairwise([{"parts": []}, *contents]):
            calls = _named(before, "functionCall")
            require(calls == _named(after, "functionResponse"), "Responses must match the calls.")
        for content in reversed(contents if is_gemini_3 else ()):
            if content["role"] == "user" and any("text" in part for part in content["parts"]):
                break
            calls = [part for part in content["parts"] if "functionCall" in part]
            require(not calls or "thoughtSignature" in calls[0], "missing a thought_signature")

    def _check_part(self, part, is_gemini_3):
        require(len(part.keys() & PART_DATA) == 1, "A part must have one kind of data.")
        require(part.keys() <= PART_DATA | {"thought", "thoughtSignature"}, "Unknown name in part")
        signature = part.get("thoughtSignature")
        if signature and signature != "skip_thought_signature_validator":
            require(self._signed_parts.get(signature) == part, "Corrupted thought signature.")
        if "inlineData" in part:
            require(part["inlineData"]["mimeType"] in MEDIA_TYPES, "Unsupported MIME type")
        if "functionResponse" in part:
            response = part["functionResponse"]
            require(isinstance(response["response"], dict), "response must be an object")
            require(is_gemini_3 or "parts" not in response, "Multimodal responses are unavailable")


def _named(content, kind):
    return [(part[kind].get("id"), part[kind]["name"]) for part in content["parts"] if kind in part]


def _check_settings(request, is_gemini_3):
    settings = request.get("generationConfig", {})
    unknown = (request.keys() - FIELDS) | (settings.keys() - SETTINGS)
    require(not unknown, f"Invalid JSON payload received. Unknown name {unknown}")
    thinking = settings.get("thinkingConfig", {})
    require(not {"thinkingLevel", "thinkingBudget"} <= thinking.keys(), "Set only one of them.")
    require(is_gemini_3 or "thinkingLevel" not in thinking, "Thinking level is unavailable.")
    is_typed = "responseMimeType" in settings
    require(is_gemini_3 or not (is_typed and "tools" in request), "Tools exclude a mime type.")
    for tool in request.get("tools", ()):
        for declaration in tool["functionDeclarations"]:
            require(re.match(r"[A-Za-z_]", declaration["name"]), "Invalid function name.")
            require("prefixItems" not in str(declaration.get("parameters")), "Unknown name")
