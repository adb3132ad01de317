"""What holds whichever way a model is reached."""

import json
import os
import select
import ssl
import threading
from dataclasses import dataclass, replace

import pytest
import trustme

from arcli.core.errors import ContextWindowExceeded, ModelError
from arcli.core.events import ModelRetrying, Notice, ReasoningDelta, TextDelta
from arcli.core.messages import Message, to_json
from arcli.core.model import ModelConfig, Request, RetryPolicy, ToolSpec
from arcli.models.routes import open_model
from tests.support import protocols
from tests.support.loopback import loopback_only  # noqa: F401
from tests.support.model_requests import DOCUMENT, PICTURE, only
from tests.support.model_server import ModelServer, Response, chunk, failure
from tests.support.protocols import Turn

# litellm silences these itself, with filters that pytest removes.
pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|attribute on the instance)")

CLAUDE = ModelConfig("anthropic/claude-sonnet-4-5")
GEMINI = ModelConfig("gemini/gemini-3-flash-preview")
ROUTES = {
    "direct": (protocols.openai, "/v1", ModelConfig("openai/m")),
    "responses": (protocols.responses, "/v1", ModelConfig("openai/m", api="responses")),
    "ollama": (protocols.ollama, "", ModelConfig("ollama/m:7b")),
    "litellm-openai": (protocols.openai, "/v1", ModelConfig("openai/m", transport="litellm")),
    "litellm-responses": (
        protocols.responses,
        "/v1",
        ModelConfig("openai/gpt-5-codex", transport="litellm"),
    ),
    "anthropic": (protocols.anthropic, "", CLAUDE),
    "gemini": (protocols.gemini, "", GEMINI),
    "litellm-anthropic": (protocols.anthropic, "", replace(CLAUDE, transport="litellm")),
    "litellm-gemini": (protocols.gemini, "", replace(GEMINI, transport="litellm")),
}
WEATHER = ToolSpec(
    "weather", "Report it.", {"type": "object", "properties": {"city": {"type": "string"}}}
)
QUESTION = (Message("system", "Be brief."), Message("user", "Weather?"))
SCHEMA = {"type": "object", "properties": {"verdict": {"type": "string"}}, "required": ["verdict"]}
HELLO = Turn(("Hello ", "wörld ", "again"))
KEY = "sk-named-0123456789"


@dataclass
class Route:
    speak: object
    path: str
    config: ModelConfig
    server: ModelServer

    def script(self, *replies):
        for reply in replies:
            self.server.script(self.speak(reply).whole() if isinstance(reply, Turn) else reply)

    def open(self, retries=0, **changes):
        settings = {"api_base": self.server.origin + self.path, **changes}
        retry = RetryPolicy(retries, first_delay=0.001)
        return open_model(replace(self.config, retry=retry, **settings))

    def ask(self, request=None, **changes):
        return list(self.open(**changes).stream(request or Request(QUESTION, [WEATHER])))

    def sent(self):
        return json.dumps(self.server.requests[-1], ensure_ascii=False)


@pytest.fixture(params=ROUTES)
def route(request, server, capfd):
    yield Route(*ROUTES[request.param], server)
    assert capfd.readouterr() == ("", "")


def shown(events):
    return "".join(event.text for event in only(TextDelta, events))


def test_an_answer_is_streamed_and_counted(route):
    route.script(HELLO)
    events = route.ask(parameters={"temperature": 1.0, "max_tokens": 77})
    assert [event.text for event in events[:-1]] == list(HELLO.words)
    assert events[-1].message == Message("assistant", "Hello wörld again")
    assert (events[-1].usage.input_tokens, events[-1].usage.output_tokens) == (10, 5)
    assert (events[-1].usage.cost is None) == route.config.name.endswith(("/m", "/m:7b"))
    assert all(part in route.sent() for part in ("Be brief.", "Weather?", "Report it.", ": 77"))


def test_a_long_run_of_equal_chunks(route):
    route.script(Turn(("0.0,",) * 150))
    assert shown(route.ask()) == "0.0," * 150


def test_a_tool_round(route):
    wanted = (("weather", {"city": "Bern"}), ("weather", {"city": "Oslo"}))
    route.script(Turn(("Looking.",), wanted), HELLO)
    message = route.ask()[-1].message
    assert tuple((call.name, call.arguments) for call in message.tool_calls) == wanted
    assert len({call.id for call in message.tool_calls}) == 2
    results = [
        Message("tool", f"Snow in {call.arguments['city']}", call_id=call.id, tool=call.name)
        for call in message.tool_calls
    ]
    assert shown(route.ask(Request([*QUESTION, message, *results], [WEATHER])))
    assert [route.sent().count(city) for city in ("Bern", "Oslo", "Snow in")] == [2, 2, 2]


def test_reasoning_goes_back_only_to_its_provider_even_from_a_saved_session(route):
    route.script(Turn(calls=(("weather", {"city": "Bern"}),), thought="Ponder"), HELLO, HELLO)
    events = route.ask()
    assert "".join(event.text for event in only(ReasoningDelta, events)) == "Ponder"
    message = Message.from_json(json.loads(json.dumps(to_json(events[-1].message))))
    result = Message("tool", "Snow", call_id=message.tool_calls[0].id, tool="weather")
    route.ask(Request([*QUESTION, message, result], [WEATHER]))
    if route.speak is protocols.anthropic:
        block = {"type": "thinking", "thinking": "Ponder", "signature": "c2lnbmVk"}
        assert route.server.requests[-1]["messages"][1]["content"][0] == block
    elif route.speak is protocols.responses:
        reasoning, call, _ = route.server.requests[-1]["input"][-3:]
        assert (reasoning["encrypted_content"], call["name"]) == ("c2lnbmVk", "weather")
    elif route.speak is protocols.gemini:
        assert (
            route.server.requests[-1]["contents"][1]["parts"][-1]["thoughtSignature"] == "c2lnbmVk"
        )
    else:
        assert "Ponder" in route.sent()
    route.ask(Request([*QUESTION, replace(message, provider="another"), result], [WEATHER]))
    assert "Ponder" not in route.sent()
    assert "c2lnbmVk" not in route.sent()


def test_an_image_is_sent(route):
    route.script(HELLO)
    route.ask(Request([Message("user", "Look \ud83d", images=(PICTURE,))]))
    assert PICTURE.base64 in route.sent()


def test_a_pdf_is_sent_or_described(route):
    route.script(HELLO)
    events = route.ask(Request([Message("user", images=(DOCUMENT,))]))
    is_sent = route.speak is not protocols.ollama
    assert (DOCUMENT.base64 in route.sent()) == is_sent
    assert ("cannot see it: b.pdf" in route.sent()) != is_sent
    assert bool(only(Notice, events)) != is_sent
    assert '"image_url"' not in route.sent()


def test_a_tools_image_never_separates_the_results(route):
    route.script(Turn(calls=(("weather", {"city": "A"}), ("weather", {"city": "B"}))), HELLO)
    message = route.ask()[-1].message
    first, second = (
        Message("tool", "Snow", call_id=call.id, tool=call.name) for call in message.tool_calls
    )
    route.ask(Request([*QUESTION, message, replace(first, images=(PICTURE,)), second], [WEATHER]))
    assert route.sent().count(PICTURE.base64) == 1
    if route.speak in (protocols.openai, protocols.ollama):
        *_, one, two, images = route.server.requests[-1]["messages"]
        assert [each["role"] for each in (one, two, images)] == ["tool", "tool", "user"]
        assert PICTURE.base64 in str(images)


def test_a_refused_image_is_described_and_not_sent_again(route):
    route.script(failure(400, "This model does not support image input."), HELLO, HELLO)
    model = route.open()
    messages = [Message("user", "Look", images=(PICTURE,))]
    events = list(model.stream(Request(messages)))
    assert "cannot see a.png" in only(Notice, events)[0].text
    messages += [events[-1].message, Message("user", "And?")]
    assert not only(Notice, model.stream(Request(messages)))
    assert [PICTURE.base64 in str(body) for body in route.server.requests] == [True, False, False]
    assert "cannot see it: a.png" in route.sent()


def test_a_schema_is_enforced_unless_it_would_suppress_calls(route):
    route.script(Turn(('{"verdict": "ok"}',)), HELLO)
    assert shown(route.ask(Request(QUESTION, output_schema=SCHEMA))) == '{"verdict": "ok"}'
    assert "verdict" in route.sent()
    route.ask(Request(QUESTION, [WEATHER], SCHEMA))
    allows_both = route.config in (CLAUDE, GEMINI)
    assert ("verdict" in route.sent()) == allows_both


def test_a_refused_schema_is_dropped_for_good(route):
    route.script(failure(400, "json_schema is not available for this model"), HELLO, HELLO)
    model = route.open()
    for _ in range(2):
        assert shown(list(model.stream(Request(QUESTION, output_schema=SCHEMA))))
    assert ["verdict" in str(body) for body in route.server.requests] == [True, False, False]


def test_busy_servers_and_lost_connections_are_retried(route):
    route.script(
        failure(429, **{"Retry-After": "0.02"}), failure(503), Response([], cut=True), HELLO
    )
    events = route.ask(retries=3)
    retries = only(ModelRetrying, events)
    assert [event.attempt for event in retries] == [1, 2, 3]
    assert retries[0].delay == 0.02
    assert shown(events) == "Hello wörld again"
    assert len(route.server.requests) == 4


def test_retries_end(route):
    route.server.fallback = lambda request: failure(500, "Still broken.")
    with pytest.raises(ModelError, match=r"HTTP 500: Still broken\."):
        route.ask(retries=2)
    assert len(route.server.requests) == 3


def test_a_retry_does_not_repeat_text(route):
    route.script(Response(route.speak(Turn(("Hello w",))).body, cut=True), HELLO)
    events = route.ask(retries=1)
    assert shown(events) == events[-1].message.content == "Hello wörld again"


@pytest.mark.parametrize("again", [Turn(("Goodbye, all",)), Turn(("Hel",))])
def test_a_retry_that_says_something_else_is_a_failure(route, again):
    route.script(Response(route.speak(Turn(("Hello w",))).body, cut=True), again, HELLO)
    events = []
    with pytest.raises(ModelError, match="broke off"):
        events.extend(route.open(retries=3).stream(Request(QUESTION)))
    assert shown(events) == "Hello w"


@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize("turn", [HELLO, Turn(calls=(("weather", {"city": "Bern"}),)), Turn()])
def test_a_stream_that_stops_early_is_a_failure(route, turn, cut):
    route.script(Response(route.speak(turn).body, cut=cut))
    with pytest.raises(ModelError, match="broke off"):
        route.ask()


def test_an_error_inside_a_200_is_a_failure(route):
    stream = route.speak(HELLO)
    route.script(Response([*stream.body, *stream.error]))
    with pytest.raises(ModelError, match="The GPU fell over") as caught:
        route.ask()
    assert "litellm" not in str(caught.value)


def test_an_empty_reply_is_retried_and_then_a_failure(route):
    route.script(Turn(), HELLO, Turn())
    assert shown(route.ask(retries=1)) == "Hello wörld again"
    with pytest.raises(ModelError, match="empty reply"):
        route.ask()


def test_a_call_cut_by_the_token_limit_never_runs(route):
    route.script(Turn(calls=(("weather", {"city": "A"}), ("weather", {"city": "B"})), limited=True))
    events = route.ask()
    assert "token limit" in only(Notice, events)[0].text
    first, last = events[-1].message.tool_calls
    assert (first.error, last.arguments) == ("", {})
    assert "cut off" in last.error


def test_a_request_that_is_too_long(route):
    route.script(failure(400, "prompt is too long: 210000 tokens > 200000 maximum"))
    with pytest.raises(ContextWindowExceeded):
        route.ask(retries=2)
    assert len(route.server.requests) == 1


def test_a_silent_server_times_out(route):
    release = threading.Event()
    route.script(Response([release]))
    with pytest.raises(TimeoutError, match=r"sent nothing for 0\.1 s"):
        route.ask(timeout=0.1)
    release.set()


@pytest.mark.parametrize("filler", ["comment", "empty"])
def test_chunks_without_content_do_not_keep_a_request_alive(route, filler):
    idle = {
        protocols.openai: chunk(content=""),
        protocols.responses: {"type": "keepalive"},
        protocols.anthropic: b'event: ping\ndata: {"type": "ping"}\n\n',
        protocols.gemini: {"candidates": [{"content": {"parts": [{"text": ""}]}}]},
        protocols.ollama: b'{"message": {"content": ""}}\n',
    }[route.speak]
    if filler == "comment":
        idle = b"\n" if route.speak is protocols.ollama else b": alive\n\n"
    route.script(Response([*route.speak(HELLO).body, *[idle, 0.01] * 3000]))
    with pytest.raises(TimeoutError, match=r"sent no.* for 0\.3 s"):
        route.ask(timeout=0.3)


def test_an_api_base_gets_only_the_key_that_is_named(route):
    usual = ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "OLLAMA")
    os.environ.update({f"{name}_API_KEY": "usual-0123456789" for name in usual})
    os.environ.update(ANTHROPIC_AUTH_TOKEN="usual-0123456789", GATEWAY=f"{KEY}\n")
    route.script(HELLO, HELLO)
    route.ask()
    route.ask(api_key_env="GATEWAY")
    keyless, named = (
        str(h) + p for h, p in zip(route.server.headers, route.server.paths, strict=True)
    )
    assert "usual" not in keyless + named
    assert "key" not in keyless.lower()
    assert "authorization" not in keyless.lower()
    assert KEY in named


def test_a_refused_key_is_named_and_not_shown(route):
    os.environ["GATEWAY"] = KEY
    route.script(failure(401, f"Incorrect key: {KEY}"))
    with pytest.raises(ModelError, match="Check the key in GATEWAY") as caught:
        route.ask(api_key_env="GATEWAY", retries=2)
    assert KEY not in str(caught.value)
    assert len(route.server.requests) == 1


def test_a_redirect_is_not_followed(route):
    with ModelServer() as elsewhere:
        route.script(failure(307, Location=elsewhere.url))
        with pytest.raises(ModelError, match=f"redirects to {elsewhere.url}"):
            route.ask(api_key=KEY)
        assert not elsewhere.requests


def watch_connections(server):
    """The sockets that the server accepts from now on."""
    sockets = []
    server.verify_request = lambda socket, address: sockets.append(socket) or True
    return sockets


def test_connections_are_reused(route):
    sockets = watch_connections(route.server)
    route.script(*[HELLO] * 6)
    for _ in range(6):
        route.ask()
    assert len(sockets) < 6  # On a busy machine, one may not be free again in time.


@pytest.mark.parametrize("ctrl_c", [False, True])
def test_abandoning_a_reply_drops_the_connection(route, ctrl_c):
    sockets, release = watch_connections(route.server), threading.Event()
    route.script(Response([*route.speak(Turn(("Hello ",))).body, release]))
    events = route.open().stream(Request(QUESTION))
    assert next(events) == TextDelta("Hello ")
    server_end = sockets[0].dup()
    if ctrl_c:
        with pytest.raises(KeyboardInterrupt):
            events.throw(KeyboardInterrupt)
    else:
        events.close()
    with server_end:
        hung_up, _, _ = select.select([server_end], [], [], 20)
    release.set()
    assert hung_up


def test_a_proxy_is_used_unless_the_host_is_exempt(route):
    with ModelServer() as proxy:
        os.environ["HTTP_PROXY"] = proxy.origin
        proxy.script(route.speak(HELLO).whole())
        route.ask()
        assert proxy.paths[0].startswith(route.server.origin)
        os.environ["NO_PROXY"] = "127.0.0.1"
        route.script(HELLO)
        route.ask()
        assert len(proxy.paths) == len(route.server.paths) == 1


def test_a_custom_authority_and_a_client_certificate(route, tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("client.test")
    ca, cert, key = (str(tmp_path / name) for name in ("ca.pem", "cert.pem", "key.pem"))
    authority.cert_pem.write_to_path(ca)
    client.cert_chain_pems[0].write_to_path(cert)
    client.private_key_pem.write_to_path(key)
    with ModelServer(context) as route.server:
        route.script(HELLO, HELLO)
        with pytest.raises(ModelError, match=r"(?s)is not trusted.*ca_file"):
            route.ask(retries=2)
        with pytest.raises(ModelError):
            route.ask(ca_file=ca)
        assert shown(route.ask(ca_file=ca, cert_file=cert, key_file=key))
        os.environ["SSL_CERT_FILE"] = ca
        assert shown(route.ask(cert_file=cert, key_file=key))
