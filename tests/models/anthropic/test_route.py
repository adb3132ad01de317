"""The Messages route, against a server that refuses what the service refuses."""

import os
from dataclasses import replace

import pytest

from arcli import Agent
from arcli.core.errors import ContextWindowExceeded, ModelError, SetupError
from arcli.core.events import ModelRetrying, Notice, Retrying
from arcli.core.messages import Message, ToolCall
from arcli.core.model import Request, ToolSpec
from tests.support.anthropic_server import Claude, api_error, error_body, event, says, thinks, uses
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

NEW = "claude-opus-5-5"
OLD = "claude-sonnet-4-5"
MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture(autouse=True)
def nothing_is_refused(claude):
    yield
    assert claude.refusals == []


def test_the_request(claude):
    claude.script("Hello")
    request = Request(HI, [NOTE], tool_choice="none")
    assert reply_of(OLD, request, parameters={"stop": "END", "top_k": 3}).message.content == "Hello"
    assert claude.requests[0] == {
        "model": OLD,
        "max_tokens": 64_000,
        "stream": True,
        "top_k": 3,
        "stop_sequences": ["END"],
        "system": [{**says("Be brief."), **MARK}],
        "tools": [{"name": "note", "description": "Keep it.", "input_schema": NOTE.parameters}],
        "tool_choice": {"type": "none"},
        "messages": [{"role": "user", "content": [{**says("Hi"), **MARK}]}],
    }
    assert claude.headers[0]["x-api-key"] == "sk-ant-0123456789"
    assert claude.headers[0]["anthropic-version"] == "2023-06-01"


def test_a_token_is_sent_as_a_bearer_and_never_beside_a_key(claude):
    claude.script("One", "Two")
    os.environ["ANTHROPIC_AUTH_TOKEN"] = "token-0123456789"
    reply_of(NEW)
    del os.environ["ANTHROPIC_API_KEY"]
    reply_of(NEW)
    assert [each["Authorization"] for each in claude.headers] == [None, "Bearer token-0123456789"]


def test_sampling_is_left_out_where_it_is_refused(claude):
    claude.script("One", "Two")
    (notice,) = only(Notice, events_of(NEW, parameters={"temperature": 0}))
    assert "takes no temperature" in notice.text
    assert reply_of("claude-next", parameters={"temperature": 0}).message.content == "Two"
    assert claude.refusals.pop() == "`temperature` is deprecated."


@pytest.mark.parametrize(
    ("model", "parameters", "thinking", "effort"),
    [
        (NEW, {"reasoning_effort": "max"}, {"type": "adaptive", "display": "summarized"}, "max"),
        (NEW, {"reasoning_effort": "none"}, None, "low"),
        ("claude-sonnet-5", {"reasoning_effort": "none"}, {"type": "disabled"}, None),
        (OLD, {"reasoning_effort": "high"}, {"type": "enabled", "budget_tokens": 4096}, None),
        (
            OLD,
            {"reasoning_effort": "high", "max_tokens": 1500},
            {"type": "enabled", "budget_tokens": 1024},
            None,
        ),
    ],
)
def test_effort(claude, model, parameters, thinking, effort):
    claude.script("Hello")
    reply_of(model, parameters=parameters)
    assert claude.requests[0].get("thinking") == thinking
    assert claude.requests[0].get("output_config", {}).get("effort") == effort


def test_no_room_to_think():
    with pytest.raises(SetupError, match="above 1,024"):
        reply_of(OLD, parameters={"reasoning_effort": "low", "max_tokens": 500})


@pytest.mark.parametrize("stream", [True, False])
def test_every_block_goes_back_in_its_place(claude, stream):
    redacted = {"type": "redacted_thinking", "data": "abc"}
    blocks = [thinks(""), says("First é."), redacted, uses("note"), thinks(), says("Then.")]
    blocks.append(uses("note", text="a"))
    claude.script(blocks, "Done")
    message = reply_of(NEW, streaming=stream).message
    assert (message.content, message.reasoning) == ("First é.Then.", "Hm.")
    failed = results_for(message, "", is_error=True)
    reply_of(NEW, Request([*HI, message, *failed, Message("user", "And?")], [NOTE]))
    _, sent, answers = claude.requests[1]["messages"]
    assert [
        {k: v for k, v in each.items() if k != "signature"} for each in sent["content"]
    ] == blocks
    assert [block.get("is_error") for block in answers["content"]] == [True, True, None]


def test_media_go_inside_a_result(claude):
    claude.script([uses("note")], "Done")
    message = reply_of(NEW).message
    results = results_for(message, images=(PICTURE, DOCUMENT))
    reply_of(NEW, Request([*HI, message, *results], [NOTE]))
    (result,) = claude.requests[1]["messages"][-1]["content"]
    assert [block["type"] for block in result["content"]] == ["text", "image", "document"]


def test_another_providers_history(claude):
    called = Message("assistant", "\n", tool_calls=(ToolCall("functions.note:0", "note"),))
    history = [*HI, *[called, *results_for(called)] * 2, Message("assistant"), Message("user")]
    claude.script("One", "Two")
    reply_of(NEW, Request(history, [NOTE]))
    reply_of(NEW, Request([*history, called, *results_for(called)], [NOTE]))
    first, second = (request["messages"] for request in claude.requests)
    assert [first[1], first[3]] == [second[1], second[3]]


def test_a_union_at_the_top_of_a_tools_schema(claude):
    claude.script("Hello")
    union = {"anyOf": [{"properties": {name: {}}, "required": [name]} for name in "ab"]}
    reply_of(NEW, Request(HI, [ToolSpec("f", "", union)]))
    assert list(claude.requests[0]["tools"][0]["input_schema"]["properties"]) == ["a", "b"]


def test_typed_output_beside_tools_with_its_bounds_described(claude):
    claude.script("{}")
    properties = {"n": {"type": "integer", "minimum": 1}}
    reply_of(NEW, Request(HI, [NOTE], {"type": "object", "properties": properties}))
    assert claude.requests[0]["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"n": {"type": "integer", "description": '{"minimum":1}'}},
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "inner",
    [
        {"$ref": "#"},
        {"type": "object", "additionalProperties": {"type": "integer"}},
        {"type": "object"},
        {"type": "array", "prefixItems": [{"type": "number"}]},
        {},
    ],
)
def test_a_schema_that_cannot_be_enforced_is_left_to_the_prompt(claude, inner):
    claude.script("{}")
    reply_of(NEW, Request(HI, output_schema={"type": "object", "properties": {"x": inner}}))
    assert "output_config" not in claude.requests[0]


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (Claude([], "refusal", {"stop_details": {"explanation": "No."}}), ModelError, "answer: No"),
        (Claude([says("We")], "refusal"), ModelError, "content filter"),
        (Claude([says("We")], "model_context_window_exceeded"), ContextWindowExceeded, "window"),
        (api_error(413, "request_too_large", "Large"), ContextWindowExceeded, "Large"),
        (api_error(500, "api_error", "Stop", **{"x-should-retry": "false"}), ModelError, "Stop"),
    ],
)
def test_failures_that_are_not_retried(claude, reply, error, words):
    claude.script(reply)
    with pytest.raises(error, match=words):
        reply_of(NEW)
    assert len(claude.requests) == 1


@pytest.mark.parametrize(
    "failure",
    [
        api_error(409, "conflict_error", "Busy"),
        api_error(529, "overloaded_error", "Busy"),
        api_error(400, "invalid_request_error", "Busy", **{"x-should-retry": "true"}),
        *(
            Response([event(error_body(f"{kind}_error", "Busy"))])
            for kind in ("overloaded", "rate_limit", "api", "timeout")
        ),
    ],
)
def test_failures_that_are_retried(claude, failure):
    claude.script(failure, "Hello")
    assert len(only(ModelRetrying, events_of(NEW))) == 1


def test_a_paused_turn_is_continued_and_is_one_reply(claude):
    claude.script(Claude([thinks(), says("One ")], "pause_turn"), [thinks("So."), says("two")], "3")
    reply = reply_of(NEW)
    assert (reply.message.content, reply.usage.output_tokens) == ("One two", 10)
    assert claude.requests[1]["messages"][-1]["content"][1] == says("One ")
    reply_of(NEW, Request([*HI, reply.message, Message("user", "And?")], [NOTE]))
    assert len(claude.requests[2]["messages"][1]["content"]) == 4


def test_a_reply_that_failed_its_schema_is_discarded_and_paid_for(claude):
    claude.script(Claude([says("Bad"), uses("note")], "schema_enforcement_failed"), "Good")
    *events, reply = events_of(NEW)
    assert reply.message == Message("assistant", "Good")
    assert reply.usage.output_tokens == 10
    assert only(Retrying, events)


def test_silence_after_results_gets_one_request_to_go_on(claude):
    claude.script([uses("note")], [], "Noted.", [], [])
    message = reply_of(NEW).message
    request = Request([*HI, message, *results_for(message)], [NOTE])
    assert reply_of(NEW, request).message.content == "Noted."
    assert claude.requests[2]["messages"][-1]["content"][-1]["text"] == "Please continue."
    with pytest.raises(ModelError, match="empty reply") as caught:
        reply_of(NEW, request)
    assert (len(claude.requests), caught.value.usage.output_tokens) == (5, 10)


def test_the_cache_is_counted_and_priced(claude):
    claude.script("One", "Two")
    request = Request([replace(HI[0], content="word " * 2000), HI[1]])
    first, second = (reply_of(NEW, request).usage for _ in range(2))
    tokens = first.input_tokens
    assert (first.cache_write_tokens, second.cache_read_tokens) == (tokens, tokens)
    output = first.cost - 1.25 * tokens * 4e-6
    assert output == pytest.approx(5 * 20e-6)
    assert second.cost == pytest.approx(tokens * 0.2e-6 + output)


@pytest.mark.parametrize("calls_in_a_round", [1, 15])
def test_a_long_loop_reads_from_the_cache(claude, calls_in_a_round):
    def look_up() -> str:
        return "word " * (800 // calls_in_a_round)

    for number in range(30):
        claude.script([thinks(str(number)), *(uses("look_up") for _ in range(calls_in_a_round))])
    claude.script("Done")
    Agent(prompt="word " * 2400, model=NEW, tools=[look_up], max_rounds=40).ask("Go")
    reads = sum(usage["cache_read_input_tokens"] for usage in claude.usages)
    total = sum(sum(usage.values()) - usage["output_tokens"] for usage in claude.usages)
    assert reads / total > 0.85
