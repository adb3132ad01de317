import gzip
import json
import os
import ssl
import threading
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import InvalidArguments, Refused, SetupError, ToolError
from arcli.core.model import RetryPolicy
from arcli.core.secrets import redact
from arcli.tools.http import HttpTool
from arcli.tools.http_exchange import MAX_REDIRECTS, MAX_RESPONSE_BYTES
from arcli.tools.http_template import fill_body, fill_url
from tests.support.agent_spec import call_declared as call
from tests.support.web_api import WebApi

TEXT = {"type": "string"}
AWKWARD = 'a b/c?d=e&f#g"h\\i%41{{q}}${HOME}é'
TWICE = RetryPolicy(retries=2, first_delay=0)


@pytest.fixture
def api():
    with WebApi() as running:
        yield running


@pytest.fixture
def elsewhere():
    with WebApi() as running:
        yield running


def tool(url, **fields):
    inputs = dict.fromkeys(HttpTool(name="t", url=url, **fields).slots, TEXT)
    return HttpTool(**{"name": "t", "url": url, "inputs": inputs, **fields})


def test_a_value_arrives_whole_in_every_place(api):
    everywhere = tool(
        api.url + "/items/{{q}}/x?own={{q}}",
        method="post",
        query={"more": "<{{q}}>"},
        headers={"X-Note": "{{q}}"},
        body={"deep": ["{{q}}"]},
    )
    assert call(everywhere, q=AWKWARD) == "ok"
    (got,) = api.received
    target = urlsplit(got.target)
    assert [unquote(step) for step in target.path.split("/")] == ["", "items", AWKWARD, "x"]
    assert parse_qs(target.query) == {"own": [AWKWARD], "more": [f"<{AWKWARD}>"]}
    assert got.headers["X-Note"] == AWKWARD.replace("é", "%C3%A9")
    assert (got.method, got.headers["Content-Type"]) == ("POST", "application/json")
    assert json.loads(got.body) == {"deep": [AWKWARD]}


def test_a_whole_placeholder_keeps_its_type(api):
    inputs = {"n": {"type": "integer"}, "tags": {"type": "array"}, "off": {"default": None}}
    fields = {name: f"{{{{{name}}}}}" for name in inputs}
    call(
        tool(api.url, method="PUT", inputs=inputs, query=fields, body=fields), n=2.0, tags=["a", 1]
    )
    assert api.received[0].target == "/?n=2&tags=a&tags=1"
    assert api.received[0].body == b'{"n": 2, "tags": ["a", 1], "off": null}'


@pytest.mark.parametrize(
    ("content_type", "body", "sent"),
    [
        ("application/x-www-form-urlencoded", {"q": "{{q}}"}, b"q=%22%26%3C"),
        ("application/x-www-form-urlencoded", "q={{q}}", b"q=%22%26%3C"),
        ("application/json", '{"a": "x{{q}}", "b": {{q}}}', b'{"a": "x\\"&<", "b": "\\"&<"}'),
        ("text/xml", "<q>{{q}}</q>", b"<q>&quot;&amp;&lt;</q>"),
        ("text/plain", "say {{q}}", b'say "&<'),
    ],
)
def test_a_body_is_encoded_for_its_type(api, content_type, body, sent):
    call(tool(api.url, method="POST", headers={"Content-Type": content_type}, body=body), q='"&<')
    assert api.received[0].body == sent


@given(st.text())
def test_no_value_changes_the_shape_of_a_url(value):
    try:
        url = urlsplit(fill_url("https://shop.test/a/{{v}}/b?k={{v}}", {}, {"v": value}))
    except InvalidArguments:
        assert not value or "." in unquote(value)
    else:
        assert (url.netloc, url.fragment) == ("shop.test", "")
        assert [unquote(step) for step in url.path.split("/")] == ["", "a", value, "b"]
        assert parse_qs(url.query) == {"k": [value]}


@given(st.text())
def test_no_value_changes_the_shape_of_raw_json(value):
    body, _ = fill_body('{"a\\"": "{{v}}", "b": {{v}}}', "", {"v": value})
    assert json.loads(body) == {'a"': value, "b": value}


@pytest.mark.parametrize("value", ["..", ".", "", "../admin", "a\\..\\b", "%2e%2e", "..;x"])
def test_a_value_cannot_climb_the_path(api, value):
    with pytest.raises(InvalidArguments, match="part of a path"):
        call(tool(api.url + "/orders/{{id}}"), id=value)
    assert not api.received


def test_a_value_cannot_add_a_header_a_cookie_or_a_method(api):
    with pytest.raises(InvalidArguments, match="line break"):
        call(tool(api.url, headers={"X-A": "{{v}}"}), v="a\r\nX-Admin: 1")
    with pytest.raises(InvalidArguments, match="method"):
        call(tool(api.url, method="{{v}}"), v="CONNECT")
    call(tool(api.url, headers={"Cookie": "lang={{v}}"}), v="en; admin=1")
    assert [got.headers["Cookie"] for got in api.received] == ["lang=en%3B%20admin%3D1"]


@pytest.mark.parametrize("url", ["{{u}}", "https://{{u}}/a", "https://shop.test{{u}}"])
def test_an_input_in_the_host_is_a_fault_without_an_allow_list(url):
    assert [fault.code for fault in tool(url).faults()] == ["open-host"]


def test_the_allow_list_decides_among_hosts(api, elsewhere):
    ports = tool("http://127.0.0.1:{{port}}/a", allow=[api.url])
    assert not list(ports.faults())
    assert call(ports, port=str(api.server_port)) == "ok"
    with pytest.raises(Refused, match="allow-list"):
        call(ports, port=str(elsewhere.server_port))
    with pytest.raises(InvalidArguments):
        call(ports, port=f"{api.server_port}@127.0.0.1:{elsewhere.server_port}")
    assert not elsewhere.received


def test_the_allow_list_matches_scheme_and_path(api):
    for allow in ([], [api.url + "/b/"], [api.url.replace("http", "https")]):
        with pytest.raises(Refused):
            call(tool(api.url + "/a/1", allow=allow))
    assert call(tool(api.url + "/a/1?x=1", allow=[api.url + "/a/"])) == "ok"


@pytest.mark.parametrize("target", ["ELSEWHERE/a/", "/b", "/a/../b", "/a/%2e%2e/b"])
def test_the_allow_list_holds_across_redirects(api, elsewhere, target):
    api.respond(status=302, Location="/a/2")
    api.respond(status=302, Location=target.replace("ELSEWHERE", elsewhere.url))
    with pytest.raises(Refused, match="redirected"):
        call(tool(api.url + "/a/1", allow=[api.url + "/a/"]))
    assert (len(api.received), elsewhere.received) == (2, [])


def test_headers_stay_with_their_origin(api, elsewhere):
    os.environ["SHOP_PIN"] = "pin-0192837465"
    api.respond(status=307, Location="/moved")
    api.respond(status=303, Location=elsewhere.url + "/result")
    secret = {"headers": {"X-Own": "1"}, "sensitive_headers": {"X-Pin": "${SHOP_PIN}"}}
    call(tool(api.url, method="POST", body={"a": 1}, **secret))
    assert [(r.headers["X-Pin"], r.body) for r in api.received] == [
        ("pin-0192837465", b'{"a": 1}')
    ] * 2
    (got,) = elsewhere.received
    assert (got.method, got.body, got.headers["X-Pin"], got.headers["X-Own"]) == (
        "GET",
        b"",
        None,
        None,
    )
    assert redact("pin-0192837465") == "[redacted]"


def test_https_is_verified_and_never_left_for_http(api, tmp_path):
    authority, context = (
        pytest.importorskip("trustme").CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with WebApi(context) as secure:
        with pytest.raises(ToolError, match=r"(?i)certificate"):
            call(tool(secure.url))
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        api.respond(status=301, Location=secure.url)
        secure.respond(status=302, Location=api.url)
        with pytest.raises(Refused, match="less secure"):
            call(tool(api.url))
    assert (len(api.received), len(secure.received)) == (1, 1)


def test_redirects_and_responses_are_bounded(api):
    for _ in range(MAX_REDIRECTS + 1):
        api.respond(status=302, Location="/again")
    with pytest.raises(ToolError, match="redirected more than"):
        call(tool(api.url))
    api.respond(gzip.compress(b"0" * (MAX_RESPONSE_BYTES + 1)), Content_Encoding="gzip")
    with pytest.raises(ToolError, match="larger than 5 MiB"):
        call(tool(api.url))


def test_a_silent_server_runs_out_of_time(api):
    release = threading.Event()
    api.process_request_thread = lambda request, address: (release.wait(60), request.close())
    with pytest.raises(ToolError, match="Timeout"):
        call(tool(api.url, timeout=0.05))
    release.set()


@pytest.mark.parametrize(
    ("method", "headers", "status", "attempts"),
    [
        ("GET", {}, 503, 3),
        ("GET", {}, None, 3),
        ("GET", {}, 404, 1),
        ("POST", {}, 503, 1),
        ("POST", {}, None, 1),
        ("POST", {}, 429, 3),
        ("POST", {"Idempotency-Key": "7"}, 503, 3),
    ],
)
def test_only_what_is_safe_is_sent_again(api, method, headers, status, attempts):
    for _ in range(4):
        api.respond("No luck.", status)
    with pytest.raises(ToolError, match=f"{status}.*\nNo luck" if status else "failed"):
        call(tool(api.url, method=method, headers=headers, retry=TWICE))
    assert len(api.received) == attempts


@pytest.mark.parametrize(
    ("outputs", "body", "result"),
    [
        ({}, '{"a":1}', '{"a":1}'),
        ({"a": TEXT}, "plain", "plain"),
        ({"a": TEXT}, "42", "42"),
        ({"a": TEXT}, {"a": "x", "b": 1}, "x"),
        ({"a": TEXT}, {"b": 1}, '{"b": 1}'),
        ({"a": {"type": "array"}}, [1], "[1]"),
        (
            {"a": TEXT, "b": {"type": "integer", "default": 7}},
            {"a": "x", "c": 1},
            '{"a": "x", "b": 7}',
        ),
    ],
)
def test_a_response_fills_the_outputs(api, outputs, body, result):
    api.respond(body)
    assert call(tool(api.url, outputs=outputs)) == result


@pytest.mark.parametrize("body", ["<html>", {"a": "x"}, {"a": "x", "b": "private"}])
def test_a_response_that_breaks_the_outputs_is_withheld(api, body):
    api.respond(body)
    with pytest.raises(ToolError, match="breaks its declared outputs") as caught:
        call(tool(api.url, outputs={"a": TEXT, "b": {"type": "integer"}}))
    assert "private" not in str(caught.value)


def test_what_is_missing_is_named_before_any_call(api):
    with pytest.raises(SetupError, match="SHOP_PIN, which is not set"):
        call(tool(api.url, query={"pin": "${SHOP_PIN}"}))
    with pytest.raises(SetupError, match="placeholder"):
        call(tool("http://127.0.0.1:PORT/a"))


def test_variables_are_read_in_a_list_of_query_values(api):
    os.environ["SHOP_REGION"] = "north"
    call(tool(api.url, query={"in": ["${SHOP_REGION}", "${SHOP_OTHER:-south}"]}))
    assert api.received[0].target == "/?in=north&in=south"
