"""The routes that need no litellm, against servers with habits of their own."""

import gzip
import json
import os
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from arcli import Agent
from arcli.core.errors import ContextWindowExceeded, ModelError
from arcli.core.events import Notice
from arcli.core.messages import Message, ToolCall
from arcli.core.model import ModelConfig, Request, RetryPolicy, ToolSpec
from arcli.models.routes import open_model
from tests.support import protocols
from tests.support.model_server import Response, call, chunk, failure, text
from tests.support.protocols import Turn

HI = Request([Message("user", "Hi")])
QUICK = RetryPolicy(first_delay=0.001)


def ask(request=HI, name="openai/m", **settings):
    return list(open_model(ModelConfig(name, retry=QUICK, **settings)).stream(request))


def test_the_request(server):
    server.script("Hello")
    tools = [ToolSpec("f", "Does it.", {"type": "object"})]
    ask(Request(HI.messages, tools, tool_choice="none"), "gpt-4o", parameters={"top_k": 3})
    function = {"name": "f", "description": "Does it."}
    function["parameters"] = {"type": "object", "properties": {}}
    assert server.requests == [
        {
            "model": "gpt-4o",
            "messages": [{"role": "user", "content": "Hi"}],
            "tools": [{"type": "function", "function": function}],
            "tool_choice": "none",
            "top_k": 3,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    ]
    assert server.paths == ["/v1/chat/completions"]
    assert server.headers[0]["Authorization"] == f"Bearer {os.environ['OPENAI_API_KEY']}"


def test_a_query_in_the_address_is_kept(server):
    server.script("Hello")
    ask(api_base=f"{server.url}?api-version=1")
    assert server.paths == ["/v1/chat/completions?api-version=1"]


def test_a_login_and_other_letters_in_the_address(server):
    server.script("Hello")
    ask(api_base=server.origin.replace("//", "//me:p%40ss@") + "/é")
    assert server.paths == ["/%C3%A9/chat/completions"]
    assert server.headers[0]["Authorization"] == "Basic bWU6cEBzcw=="
    assert server.headers[0]["Host"] == server.origin.removeprefix("http://")


def test_a_gateway_that_compresses_unasked(server):
    body = gzip.compress(f"data: {json.dumps(chunk('stop', content='Hello'))}\n\n".encode())
    server.script(Response([body[:20], body[20:]], headers={"Content-Encoding": "gzip"}))
    assert ask()[-1].message.content == "Hello"


def test_a_server_that_ignores_stream(server):
    calls = [{"function": {"name": name, "arguments": ""}} for name in "ff"]
    choice = {"message": {"content": "Hello", "tool_calls": calls}, "finish_reason": "stop"}
    server.script(Response([json.dumps({"choices": [choice]}, indent=2).encode()]))
    message = ask()[-1].message
    assert (message.content, len(message.tool_calls)) == ("Hello", 2)


def test_a_responses_server_that_ignores_stream(server):
    item = {"type": "message", "content": [{"type": "output_text", "text": "Hello"}]}
    whole = {"object": "response", "status": "completed", "output": [item]}
    server.script(Response([json.dumps(whole).encode()]))
    assert ask(api="responses")[-1].message.content == "Hello"
    assert (server.paths, server.requests[0]["store"]) == (["/v1/responses"], False)


def test_what_a_server_refuses_is_changed_once(server):
    server.script(
        failure(422, "body.stream_options: Extra inputs are not permitted"),
        failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        failure(400, "Your organization must be verified to stream this model."),
        "One",
        "Two",
    )
    model = open_model(ModelConfig("openai/m", parameters={"max_tokens": 9}))
    assert [list(model.stream(HI))[-1].message.content for _ in range(2)] == ["One", "Two"]
    assert server.requests[-1] == server.requests[-2]
    assert server.requests[-1].keys() == {"model", "messages", "stream", "max_completion_tokens"}
    assert server.requests[-1]["stream"] is False


def test_a_server_that_will_not_take_its_reasoning_back(server):
    server.script(Response([chunk("stop", reasoning="Hm", content="One")]))
    server.script(failure(400, "'messages.1': property 'reasoning' is unsupported"), "Two")
    ask(Request([*HI.messages, ask()[-1].message, *HI.messages]))
    assert ["reasoning" in body["messages"][1] for body in server.requests[1:]] == [True, False]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (failure(400, "max_tokens is too large: 9"), "too large"),
        (failure(400, "gemma:7b does not support tools"), "a model that can call tools"),
        (failure(404, "No such model."), "Check the model's name"),
        (failure(429, "Slow down.", **{"Retry-After": "3600"}), "wait of 3,600 s"),
        (failure(429, "insufficient_quota"), "Add credit"),
        (Response([b"<html><title>Access denied</title>"], 403), "HTTP 403: Access denied\n"),
        (Response([b'{"status": "ok"}']), "not a model's reply"),
    ],
)
def test_failures_that_are_not_tried_again(server, reply, words):
    server.script(reply)
    with pytest.raises(ModelError, match=words):
        ask(parameters={"max_tokens": 9})
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 8192 tokens.",
        "Your input exceeds the context window of this model.",
        "the request exceeds the available context size, try increasing it",
        "The input token count (2000000) exceeds the maximum number of tokens allowed",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 131072",
    ],
)
def test_how_providers_say_that_a_request_is_too_long(server, said):
    server.script(failure(400, said))
    with pytest.raises(ContextWindowExceeded):
        ask()


def test_an_overload_inside_a_200_is_retried(server):
    server.script(Response([{"error": {"code": 503, "message": "Busy"}}]), "Hello")
    assert ask()[-1].message.content == "Hello"


def test_a_server_that_holds_on_after_its_last_word(server):
    release = threading.Event()
    server.script(Response([*text("Hello").parts, release], cut=True))
    assert ask()[-1].message.content == "Hello"
    release.set()


def test_a_connection_that_breaks_after_a_whole_reply(server):
    server.script(Response([chunk("stop", content="Hello")], cut=True))
    assert ask()[-1].message.content == "Hello"
    assert len(server.requests) == 1


def test_fifty_threads_share_one_model(server):
    together = threading.Barrier(50)

    def echo(request):
        together.wait(60)
        return request["messages"][0]["content"]

    server.fallback = echo
    model = open_model(ModelConfig("openai/m"))
    rows = [f"This is row {number}." for number in range(100)]
    with ThreadPoolExecutor(50) as pool:
        replies = pool.map(lambda row: list(model.stream(Request([Message("user", row)]))), rows)
        assert [events[-1].message.content for events in replies] == rows


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_ollama_is_not_running(closed_port):
    os.environ["OLLAMA_HOST"] = closed_port
    with pytest.raises(
        ModelError, match=f"(?s)Cannot connect to http://{closed_port}.*ollama serve"
    ):
        ask(name="gemma:7b", timeout=2)


def test_a_dead_proxy_is_named_without_its_password(server, closed_port):
    os.environ["HTTP_PROXY"] = f"http://me:hunter2@{closed_port}"
    with pytest.raises(ModelError, match=f"through the proxy http://{closed_port}") as caught:
        ask(timeout=2)
    assert "hunter2" not in str(caught.value)


def test_ollama_gets_its_context_size_and_options(server):
    os.environ["OLLAMA_HOST"] = server.origin
    server.fallback = lambda request: protocols.ollama(Turn(("Hello",))).whole()
    ask(name="gemma:7b")
    parameters = {"max_tokens": 9, "stop": "END", "keep_alive": "1h", "reasoning_effort": "none"}
    ask(name="ollama/gemma:7b", context_window=4096, parameters=parameters)
    plain, tuned = server.requests
    assert server.paths == ["/api/chat"] * 2
    assert plain["options"] == {"num_ctx": 16_384}
    assert tuned["options"] == {"num_ctx": 4096, "num_predict": 9, "stop": ["END"]}
    assert (tuned["model"], tuned["keep_alive"], tuned["think"]) == ("gemma:7b", "1h", False)


def test_ollama_dropping_part_of_a_prompt_is_flagged(server):
    server.script(protocols.ollama(Turn(("Hello",))).whole())
    events = ask(Request([Message("user", "word " * 4000)]), "ollama/m", api_base=server.origin)
    (notice,) = (event for event in events if isinstance(event, Notice))
    assert "read 10 tokens of an estimated 5,000" in notice.text


@pytest.mark.parametrize("line", [b'{"message": "Hi"}', b'{"message": {"tool_calls": [1]}}'])
def test_another_server_at_ollamas_address(server, line):
    server.script(Response([line]))
    with pytest.raises(ModelError, match="not a model's reply"):
        ask(name="ollama/m", api_base=server.origin)


def test_an_empty_reply_is_retried_without_running_the_tool_again(server, workspace):
    notes = []

    def note() -> str:
        notes.append(1)
        return "Kept."

    server.script(call("note"), "\n", "Noted.")
    assert Agent(prompt="p", model=ModelConfig(retry=QUICK), tools=[note]).ask("Go") == "Noted."
    assert (notes, server.requests[1]) == ([1], server.requests[2])


@pytest.mark.parametrize("setting", [{"stream": False}, {"extra": {"stream": False}}])
@pytest.mark.parametrize("obeys", [True, False])
def test_a_server_that_never_marks_the_end_of_a_stream(server, workspace, setting, obeys):
    def reply(request):
        if obeys and not request["stream"]:
            return Response([json.dumps({"choices": [{"message": {"content": "Hi"}}]}).encode()])
        return Response([chunk(content="Hi")])

    server.fallback = reply
    with pytest.raises(ModelError, match="set `stream: false` under `model`"):
        ask()
    assert Agent(prompt="p", model=setting).ask("Go") == "Hi"
    assert "stream_options" not in server.requests[-1]


def with_calls(*ids):
    history = list(HI.messages)
    for call_id in ids:
        called = Message("assistant", tool_calls=(ToolCall(call_id, "f"),))
        history += [called, Message("tool", "Done.", call_id=call_id, tool="f")]
    return Request(history)


def like_mistral(request):
    messages = request["messages"]
    called = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    if called != [message["tool_call_id"] for message in messages if message["role"] == "tool"]:
        return failure(400, "Not the same number of function calls and responses")
    if not all(re.fullmatch("[a-zA-Z0-9]{9}", each) for each in called):
        return failure(400, "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.")
    if "tool user" in " ".join(message["role"] for message in messages):
        return failure(400, "Unexpected role 'user' after role 'tool'")
    return "Hello"


@pytest.mark.parametrize(("name", "requests"), [("mistral/m", 2), ("openai/office", 3)])
def test_mistral_gets_the_ids_and_the_order_of_roles_that_it_wants(server, name, requests):
    server.fallback = like_mistral
    history = [*with_calls("toolu_01", "abcdefghi").messages, *HI.messages]
    assert ask(Request(history), name, api_base=server.url)[-1].message.content == "Hello"
    assert len(server.requests) == requests
    assert "abcdefghi" in str(server.requests[-1])


@pytest.mark.parametrize(
    ("name", "transport", "requests"),
    [("deepseek/m", None, 1), ("deepseek/m", "litellm", 1), ("openai/office", None, 2)],
)
@pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|attribute on the instance)")
def test_deepseek_gets_reasoning_with_every_call(server, name, transport, requests):
    def reply(request):
        if "reasoning_content" not in request["messages"][1]:
            return failure(400, "The reasoning_content in the thinking mode must be passed back.")
        return "Hello"

    server.fallback = reply
    ask(with_calls("a"), name, api_base=server.url, transport=transport)
    assert len(server.requests) == requests


def whole_response(status="completed", output=(), **fields):
    body = {"object": "response", "status": status, "output": output, **fields}
    return Response([json.dumps(body).encode()])


def said(content, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": content}], **fields}


def test_phases_go_back_and_cache_writes_are_counted(server):
    output = [said("Looking. ", phase="commentary"), said("Four.", phase="final_answer")]
    usage = {"input_tokens": 9, "input_tokens_details": {"cache_write_tokens": 7}}
    server.fallback = whole_response(output=output, usage=usage)
    reply = ask(api="responses")[-1]
    ask(Request([reply.message]), api="responses")
    assert reply.usage.cache_write_tokens == 7
    assert [(item["content"], item["phase"]) for item in server.requests[1]["input"]] == [
        ("Looking. ", "commentary"),
        ("Four.", "final_answer"),
    ]


@pytest.mark.parametrize("reason", ["max_messages", "steered", "a_new_one"])
def test_an_incomplete_response_is_no_answer(server, reason):
    server.script(whole_response("incomplete", [said("Fo")], incomplete_details={"reason": reason}))
    with pytest.raises(ModelError, match=f"incomplete: {reason}"):
        ask(api="responses")


def test_a_response_that_failed_on_the_servers_side_is_retried(server):
    server.script(whole_response("failed", error={"code": "server_error", "message": "Oh."}))
    server.script(whole_response(output=[said("Hello")]))
    assert ask(api="responses")[-1].message.content == "Hello"
