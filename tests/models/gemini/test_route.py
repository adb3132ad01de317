"""The Gemini route, against a server that refuses what the service refuses."""

import json
from dataclasses import replace

import pytest

from arcli.core.errors import ContextWindowExceeded, ModelError
from arcli.core.events import ModelRetrying, Notice
from arcli.core.images import Image
from arcli.core.messages import Message, ToolCall, to_json
from arcli.core.model import Request, RetryPolicy, ToolSpec
from tests.support import protocols
from tests.support.gemini_server import Gemini, function_call, google_error, json_response, signed
from tests.support.loopback import loopback_only  # noqa: F401
from tests.support.model_requests import (
    DOCUMENT,
    HI,
    NOTE,
    PICTURE,
    events_of,
    only,
    reply_of,
    results_for,
)
from tests.support.model_server import Response

pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|attribute on the instance)")

NEW = "gemini-flash-latest"
OLD = "gemini-2.5-flash"


@pytest.fixture(autouse=True)
def nothing_is_refused(gemini):
    yield
    assert gemini.refusals == []


def test_the_request_and_its_usage(gemini):
    gemini.script("Hello")
    pair = {"type": "array", "prefixItems": [{"type": "number"}] * 2}
    schema = {"type": "object", "properties": {"at": pair}}
    parameters = {"max_tokens": 9, "top_p": 0.5, "stop": "END", "seed": 1}
    usage = reply_of(NEW, Request(HI, [ToolSpec("f", "Do.", schema)]), parameters=parameters).usage
    declaration = {"name": "f", "description": "Do.", "parametersJsonSchema": schema}
    assert gemini.requests[0] == {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "tools": [{"functionDeclarations": [declaration]}],
        "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
        "generationConfig": {
            "maxOutputTokens": 9,
            "topP": 0.5,
            "stopSequences": ["END"],
            "seed": 1,
        },
    }
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (100, 60, 12)
    assert usage.cost


@pytest.mark.parametrize("stream", [True, False])
def test_signatures_go_back_on_the_parts_that_brought_them(gemini, stream):
    parts = [signed({"text": "Hm.", "thought": True}), {"text": "One "}, signed({"text": "two"})]
    parts += [signed(function_call("note", text="a")), function_call("note"), signed({"text": ""})]
    gemini.script(parts, "Done")
    message = reply_of(NEW, streaming=stream).message
    message = Message.from_json(json.loads(json.dumps(to_json(message))))
    assert (message.reasoning, message.content) == ("Hm.", "One two")
    good, bad = results_for(message)
    reply_of(NEW, Request([*HI, message, replace(bad, is_error=True), good], [NOTE]))
    _, sent, answers = gemini.requests[1]["contents"]
    assert sent["parts"] == parts
    responses = [part["functionResponse"]["response"] for part in answers["parts"]]
    assert responses == [{"output": "Kept."}, {"error": "Kept."}]


def test_filtered_text_loses_its_signature(gemini):
    gemini.script([signed({"text": "A secret."})], "Done")
    message = replace(reply_of(NEW).message, content="Hidden.")
    reply_of(NEW, Request([*HI, message, HI[1]]))
    assert gemini.requests[1]["contents"][1]["parts"] == [{"text": "Hidden."}]
    assert "secret" not in str(message)


def test_a_refused_signature_does_not_end_the_conversation(gemini):
    gemini.script([signed(function_call("note<|channel|>json"))], "Done")
    message = reply_of(NEW).message
    request = Request([*HI, message, *results_for(message)], [NOTE])
    assert reply_of(NEW, request).message.content == "Done"
    assert gemini.refusals.pop() == "Corrupted thought signature."


def test_another_models_calls(gemini):
    gemini.script("Done")
    called = Message("assistant", tool_calls=(ToolCall("a", "note"), ToolCall("b", "note")))
    reply_of(NEW, Request([*HI, called, *results_for(called)], [NOTE]))
    signatures = [
        each.get("thoughtSignature") for each in gemini.requests[0]["contents"][1]["parts"]
    ]
    assert signatures == ["skip_thought_signature_validator", None]


def test_a_conversation_stored_through_litellm_continues(server):
    turn = protocols.Turn(calls=(("note", {"text": "a"}),), thought="Hm.")
    server.script(*[protocols.gemini(turn).whole()] * 2)
    message = reply_of(f"gemini/{NEW}", transport="litellm", api_base=server.url).message
    request = Request([*HI, message, *results_for(message)], [NOTE])
    reply_of(f"gemini/{NEW}", request, api_base=server.url)
    assert server.requests[1]["contents"][1]["parts"] == [
        {"functionCall": {"name": "note", "args": {"text": "a"}}, "thoughtSignature": "c2lnbmVk"}
    ]


def test_a_name_that_starts_with_a_digit(gemini):
    gemini.script([function_call("_3d")], "Done")
    tools = [ToolSpec("3d", "", {})]
    message = reply_of(NEW, Request(HI, tools)).message
    assert message.tool_calls[0].name == "3d"
    reply_of(NEW, Request([*HI, message, *results_for(message)], tools))


@pytest.mark.parametrize(("model", "parts"), [(NEW, 1), (OLD, 3)])
def test_a_tools_media(gemini, model, parts):
    gemini.script([function_call("note")], "Done")
    message = reply_of(model).message
    results = results_for(message, images=(PICTURE, DOCUMENT, Image("image/gif", "R0lG", "c.gif")))
    events = events_of(model, Request([*HI, message, *results], [NOTE]))
    answers = gemini.requests[1]["contents"][-1]["parts"]
    assert (len(answers), str(answers).count("inlineData")) == (parts, 2)
    assert "cannot see c.gif" in only(Notice, events)[0].text


@pytest.mark.parametrize(
    ("model", "choice", "is_enforced"),
    [(NEW, "auto", True), (OLD, "auto", False), (OLD, "none", True)],
)
def test_typed_output_beside_tools(gemini, model, choice, is_enforced):
    gemini.script("{}")
    reply_of(model, Request(HI, [NOTE], {"type": "object"}, choice))
    assert ("responseJsonSchema" in str(gemini.requests)) == is_enforced


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        (NEW, "medium", {"includeThoughts": True, "thinkingLevel": "MEDIUM"}),
        (NEW, "none", {"includeThoughts": False, "thinkingLevel": "MINIMAL"}),
        ("gemini-3.1-pro-preview", "minimal", {"includeThoughts": True, "thinkingLevel": "LOW"}),
        (OLD, "low", {"includeThoughts": True, "thinkingBudget": 1024}),
    ],
)
def test_effort(gemini, model, effort, expected):
    gemini.script("Hello")
    reply_of(model, parameters={"reasoning_effort": effort})
    assert gemini.requests[0]["generationConfig"] == {"thinkingConfig": expected}


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "NEW_ONE"])
def test_a_failed_reply_is_retried_and_then_reported(gemini, reason):
    failed = Gemini([{"text": "Let me"}], reason, {"finishMessage": "Bad call"})
    gemini.script(failed, "Hello", failed, failed)
    reply = reply_of(NEW)
    assert (reply.message.content, reply.usage.input_tokens) == ("Hello", 200)
    with pytest.raises(ModelError, match=f"{reason}: Bad call"):
        reply_of(NEW, retry=RetryPolicy(1, first_delay=0.001))


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}
TOO_LONG = google_error(400, "The input token count (9) exceeds the maximum (8).")


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (Gemini([{"text": "We"}], "RECITATION"), ModelError, "content filter: RECITATION"),
        (Response([{"promptFeedback": {"blockReason": "OTHER"}}]), ModelError, "content filter"),
        (json_response(google_error(429, "Quota", DAILY), 429), ModelError, "day's quota"),
        (json_response([TOO_LONG], 400), ContextWindowExceeded, r"400: The input token"),
        (
            json_response(google_error(400, "No", {"reason": "API_KEY_INVALID"}), 400),
            ModelError,
            "GEMINI_API_KEY",
        ),
    ],
)
def test_failures_that_are_not_retried(gemini, reply, error, words):
    gemini.script(reply)
    with pytest.raises(error, match=words):
        reply_of(NEW)
    assert len(gemini.requests) == 1


def test_a_continuation_is_a_cut(gemini):
    gemini.script(Gemini([function_call("note")], "CONTINUATION"))
    assert "cut off" in reply_of(NEW).message.tool_calls[0].error


BUSY = google_error(429, "Busy", {"@type": "google.rpc.RetryInfo", "retryDelay": "0.02s"})
STARTED = {"usageMetadata": {"promptTokenCount": 1}}


@pytest.mark.parametrize(
    "failure",
    [
        json_response(BUSY, 429),
        Response([STARTED, BUSY]),
        Response([STARTED, f"data: {json.dumps([BUSY])}\n\n".encode()]),
        Response([STARTED, json.dumps(BUSY, indent=2).encode()]),
        Response([STARTED, json.dumps([BUSY], indent=2).encode()]),
    ],
)
def test_the_wait_comes_from_the_error_wherever_that_is(gemini, failure):
    gemini.script(failure, "Hello")
    assert only(ModelRetrying, events_of(NEW))[0].delay == 0.02
