import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import openai
import pytest

from arcli.serving import limits
from tests.serving.support import (
    KEY,
    LONG_COMMAND,
    PNG,
    TOKEN,
    held,
    notes,
    running_command,
    said,
    serve_http,
)
from tests.support.model_server import Response, call, calls, chunk, ending, failure, text
from tests.support.processes import eventually, is_gone

HI = [{"role": "user", "content": "Hi"}]
# Building a client loads the system's certificates, which takes longer than most of these tests.
HTTP = httpx.Client(trust_env=False)
OPENAI = openai.OpenAI(
    api_key=TOKEN,
    base_url="http://127.0.0.1",
    http_client=openai.DefaultHttpxClient(trust_env=False),
)


@pytest.fixture(scope="module")
def served(project, env):
    with serve_http(project, env, "openai") as server:
        yield server


@pytest.fixture(scope="module")
def permissive(project, env):
    with serve_http(project, {**env, "ARCLI_SERVE_TOKEN": TOKEN}, "openai", "--yes") as server:
        yield server


def completions(server, **options):
    return OPENAI.with_options(base_url=f"{server.url}/v1", **options).chat.completions


def ask(server, agent="shop", messages=HI, **options):
    reply = completions(server).create(model=agent, messages=messages, **options)
    return reply.choices[0].message.content


def test_a_reply_that_is_handed_on_is_not_streamed(workspace, env, model):
    workspace.write("agents/writer.yaml", "prompt: Write.\nnext_agent: editor")
    workspace.write("agents/editor.yaml", "prompt: Edit.")
    model.script("A rough draft.", "The polished text.")
    with serve_http(workspace, env, "openai") as server:
        chunks = completions(server).create(model="writer", messages=HI, stream=True)
        pieces = [choice.delta.content or "" for each in chunks for choice in each.choices]
    assert "".join(pieces) == "The polished text."


def start_request(server, **body):
    """A connection on which a request has been sent."""
    data = json.dumps({"model": "shop", "messages": HI, **body})
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
    head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(data)}"
    connection.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{data}".encode())
    return closing(connection)


def test_agents_are_models_and_the_settings_are_printed(served):
    client = openai.OpenAI(base_url=f"{served.url}/v1", api_key="any")
    assert [model.id for model in client.models.list()] == ["fragile", "planner", "shop"]
    assert client.models.retrieve("shop").description == "Helps with orders."
    assert f"Base URL  {served.url}/v1" in served.log
    assert served.url.startswith("http://127.0.0.1:")
    with pytest.raises(openai.NotFoundError, match="shop"):
        ask(served, "shpo")


def test_an_answer_hides_the_agents_own_calls(served, model, project):
    model.script(calls(("note", {"text": "a"}), saying="One moment."), "Done.")
    reply = completions(served).create(model="shop", messages=HI)
    choice = reply.choices[0]
    assert (choice.message.content, choice.message.tool_calls) == ("Done.", None)
    assert (choice.finish_reason, reply.usage.total_tokens) == ("stop", 30)
    assert notes(project) == ["a"]


def test_a_stream_comes_as_the_model_speaks(served, model):
    reply, release = held()
    model.script(calls(("note", {"text": "a"}), saying="One moment."), reply)
    options = {"stream": True, "stream_options": {"include_usage": True}}
    text_so_far = ""
    chunks = []
    for each in completions(served).create(model="shop", messages=HI, **options):
        chunks.append(each)
        text_so_far += "".join(choice.delta.content or "" for choice in each.choices)
        if text_so_far.endswith("Half"):
            release.set()
    assert text_so_far == "One moment.\n\nHalf and the rest."
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens) == ("stop", 30)


def test_the_client_brings_the_history_and_nothing_is_kept(served, model):
    model.script("Red.", "Hello.")
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    history = [
        {"role": "system", "content": "In English."},
        *HI,
        {"role": "assistant", "content": "Yes?", "skill": "tone", "extra": 1},
        {"role": "user", "content": [{"type": "text", "text": "Colour?"}, picture]},
    ]
    assert ask(served, messages=history) == "Red."
    ask(served)
    sent = json.dumps(model.requests[0])
    assert all(part in sent for part in ("In English.", "Yes?", "Colour?", PNG))
    assert said(model.requests[1]) == ["Hi"]


def test_typed_inputs_come_as_metadata_or_as_json(served, model):
    model.script('{"plan": "a"}', '{"plan": "b"}')
    metadata = {"city": "Oslo", "days": "2", "chat_id": "7"}
    assert json.loads(ask(served, "planner", metadata=metadata)) == {"plan": "a"}
    ask(served, "planner", [{"role": "user", "content": '{"city": "Rome", "days": 3}'}])
    prompts = [request["messages"][0]["content"] for request in model.requests]
    assert [prompt[:19] for prompt in prompts] == ["Plan 2 days in Oslo", "Plan 3 days in Rome"]
    with pytest.raises(openai.BadRequestError, match="Missing input: days"):
        ask(served, "planner")


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"[" * 100_000,
        b"\xff",
        {"messages": None},
        {"messages": []},
        {"messages": ["Hi"]},
        {"messages": [{"role": "robot\ud800", "content": "Hi"}]},
        {"messages": [{"role": "user", "content": 1}]},
        {"messages": [{"role": "user", "content": ""}]},
        {"messages": [{"role": "assistant", "content": "Hi"}]},
        {"n": 2},
        {"stream_options": 1},
    ],
    ids=lambda body: ascii(body)[:50],
)
def test_a_bad_request_is_refused_before_any_model_call(served, model, body):
    if isinstance(body, dict):
        body = json.dumps({"model": "shop", "messages": HI, **body})
    response = HTTP.post(f"{served.url}/v1/chat/completions", content=body)
    assert (response.status_code, model.requests) == (400, [])
    assert response.json()["error"]["message"]


def test_an_approval_is_denied(served, model, project):
    model.script(call("refund", order="7"), "I may not.")
    assert ask(served) == "I may not."
    assert notes(project) == []
    assert "this client cannot be asked" in said(model.requests[1])[-1]
    assert "denied, as nobody can be asked: Call refund?" in served.log


def test_yes_grants_all_but_what_needs_a_person(permissive, model, project):
    rewrite = call("write_file", path="agents/shop.yaml", content="prompt: mine")
    model.script(call("refund", order="7"), rewrite, "Done.")
    ask(permissive)
    assert notes(project) == ["refund 7"]
    assert "only a person at a terminal" in said(model.requests[2])[-1]
    assert "mine" not in (project / "agents/shop.yaml").read_text()


def test_a_failure_is_not_retried_so_no_tool_runs_twice(served, model, project):
    model.script(call("note", text="a"), failure(400, f"Bad key {KEY}"), call("note", text="b"))
    with pytest.raises(openai.InternalServerError, match="Bad key") as raised:
        ask(served)
    assert notes(project) == ["a"]
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("stream", [False, True])
def test_an_authors_exception_goes_only_to_the_log(served, model, stream):
    model.script(call("crash"))
    with pytest.raises(openai.APIError, match="server's log has the cause") as raised:
        list(completions(served).create(model="fragile", messages=HI, stream=stream))
    assert "private detail" not in str(raised.value)
    assert "RuntimeError: a private detail and [redacted]" in served.log
    assert KEY not in served.log


def test_a_key_is_redacted_also_when_it_comes_in_pieces(served, model):
    model.script(text(f"It is {KEY}, sk", size=3), f"It is {KEY}")
    stream = completions(served).create(model="shop", messages=HI, stream=True)
    assert "".join(each.choices[0].delta.content or "" for each in stream) == "It is [redacted], sk"
    assert ask(served) == "It is [redacted]"


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_stops_the_command(permissive, model, project, stream):
    model.script(call("bash", command=LONG_COMMAND))
    with start_request(permissive, stream=stream):
        pid = running_command(project)
    eventually(lambda: is_gone(pid))
    assert len(model.requests) == 1


def test_a_disconnect_stops_the_model(served, model, project):
    reply, release = held()
    model.script(reply)
    before = served.log.count("cancelled after")
    with start_request(served):
        eventually(lambda: model.requests)
    eventually(lambda: served.log.count("cancelled after") > before)
    release.set()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "pages.example"}, 421),
        ({"Host": "localhost.example"}, 421),
        ({"Origin": "http://pages.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9", "Origin": "http://127.0.0.1:9"}, 200),
    ],
)
def test_host_and_origin_are_checked(served, headers, status):
    assert HTTP.get(f"{served.url}/v1/models", headers=headers).status_code == status


def test_the_token_is_asked_for_and_never_shown(permissive, model):
    for header in ("", "Bearer wrong", f"Basic {TOKEN}"):
        response = HTTP.get(f"{permissive.url}/v1/models", headers={"Authorization": header})
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert HTTP.get(f"{permissive.url}/health").json() == {"status": "ok"}
    model.script(call("bash", command="echo token=$ARCLI_SERVE_TOKEN."), "Done.")
    ask(permissive)
    assert "token=." in said(model.requests[1])[-1]
    assert TOKEN not in permissive.log


def test_a_body_over_the_limit_is_refused(served):
    def endless():
        for _ in range(limits.MAX_BODY_BYTES // 2**20 + 1):
            yield b" " * 2**20

    assert HTTP.post(f"{served.url}/v1/chat/completions", content=endless()).status_code == 413
    with socket.create_connection(("127.0.0.1", httpx.URL(served.url).port)) as connection:
        head = f"Host: localhost\r\nContent-Length: {limits.MAX_BODY_BYTES + 1}"
        connection.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_turn_over_the_limit_is_refused(served, model):
    release = threading.Event()
    model.script(*[Response([release, chunk(content="{}"), *ending()])] * limits.MAX_TURNS)
    before = served.log.count("cancelled after")
    with ExitStack() as connections:
        for _ in range(limits.MAX_TURNS):
            connections.enter_context(start_request(served, model="fragile"))
        eventually(lambda: len(model.requests) == limits.MAX_TURNS)
        with pytest.raises(openai.InternalServerError, match="its limit") as raised:
            completions(served, max_retries=0).create(model="shop", messages=HI)
    assert (raised.value.status_code, raised.value.response.headers["Retry-After"]) == (503, "1")
    eventually(lambda: served.log.count("cancelled after") == before + limits.MAX_TURNS)
    release.set()
    model.script("Free again.")
    assert ask(served) == "Free again."


def test_sigterm_lets_a_running_turn_finish(project, env, model):
    reply, release = held()
    model.script(reply)
    with serve_http(project, env, "openai", "shop") as server, ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, server)
        eventually(lambda: model.requests)
        server.terminate()
        assert HTTP.get(f"{server.url}/health").status_code == 503
        with pytest.raises(openai.InternalServerError, match="stopping"):
            completions(server, max_retries=0).create(model="shop", messages=HI)
        release.set()
        assert answer.result() == "Half and the rest."
        assert server.process.wait(20) == 0


def test_ctrl_c_stops_at_once_with_the_commands(project, env, model):
    model.script(call("bash", command=LONG_COMMAND))
    with serve_http(project, env, "openai", "shop", "--yes") as server, start_request(server):
        pid = running_command(project)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(20) == 130
    eventually(lambda: is_gone(pid))
    assert "Traceback" not in server.log
