import json
import os
import sys

import pytest

from arcli.core.errors import AgentFailed, ArcliError
from arcli.core.questions import Decision
from arcli.core.secrets import redact
from arcli.tools.mcp.server import close_servers
from arcli.tools.mcp.settings import HttpTransport
from tests.support import agent_spec
from tests.support.agent_spec import codes, load, marked, part, problems, results, run, spec, typed
from tests.support.model_server import call, calls
from tests.support.web_api import WebApi
from tests.support.workspace import REPOSITORY

pytestmark = pytest.mark.usefixtures("workspace")

STDIO = part(
    "StdioTransport",
    command=sys.executable,
    args=[str(REPOSITORY / "tests/support/mcp_server.py")],
    cwd=str(REPOSITORY),
)
NUMBERS = typed(a="integer", b={"type": "integer", "default": 10})
DIVIDE = part(
    "ServerTool", "divide", inputs=NUMBERS, outputs=typed(whole="integer", rest="integer")
)


@pytest.fixture
def functions(workspace):
    return workspace.write(
        "tools.py",
        """
        from datetime import date

        def divide(a, b):
            return divmod(a, b) if b else {"whole": "infinite", "rest": 0}

        async def week_day(day: date, **rest):
            return {"name": f"{day:%A} {rest}"}

        def undeclared():
            raise AssertionError
        """,
    )


@pytest.fixture(scope="module", autouse=True)
def _stop_servers():
    yield
    close_servers()


def test_server_tools_hold_to_their_contracts(server, functions):
    day = part(
        "ServerTool",
        "week day",
        inputs=typed(day="string", x="integer"),
        outputs=typed(name="string"),
    )
    server.script(
        calls(
            ("divide", {"a": 23}),
            ("week_day", {"day": "2031-03-09", "x": 1}),
            ("divide", {"a": "many"}),
            ("divide", {"a": 1, "c": 1}),
            ("divide", {"a": 1, "b": 0}),
            ("undeclared", {}),
        ),
        "Done.",
    )
    run(load(spec(tools=[DIVIDE, day]), tools=functions))
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == [
        "divide",
        "week_day",
    ]
    good, named, mistyped, extra, broken, unknown = results(server)
    assert (json.loads(good), named) == ({"whole": 2, "rest": 3}, "Sunday {'x': 1}")
    assert all(text.startswith("The call was not run") for text in (mistyped, extra, unknown))
    assert "`whole` must fit" in broken
    assert "infinite" not in broken


def test_a_function_must_fit_its_inputs(functions):
    (problem,) = problems(spec(tools=[{**DIVIDE, "inputs": typed(A="integer")}]), tools=functions)
    assert "takes (a, b), but the tool's inputs are (A)" in problem.message


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        (DIVIDE, "needs-function"),
        (
            part("BuiltinTool", tool_type="plsql_exec", configuration={"procedure_name": "p"}),
            "needs-database",
        ),
        (part("RemoteTool", url="http://127.0.0.1:PORT/", http_method="GET"), "needs-url"),
        (
            part("MCPTool", client_transport={**STDIO, "env": {"A": "${ACME_UNSET}"}}),
            "needs-variable",
        ),
        (
            part(
                "RemoteTool",
                url="http://a.test",
                http_method="GET",
                sensitive_headers={"A": "${ACME_UNSET}"},
            ),
            "needs-variable",
        ),
        (
            part(
                "MCPTool",
                client_transport=part(
                    "SSETransport", url="http://a.test", auth=part("OAuthConfig")
                ),
            ),
            "needs-secret",
        ),
        (
            part(
                "RemoteTool",
                id="r",
                url="http://a.test",
                http_method="GET",
                sensitive_headers=agent_spec.ref("r.sensitive_headers"),
            ),
            "needs-secret",
        ),
    ],
)
def test_what_only_a_run_needs_is_a_note_for_check(tool, code):
    assert codes(spec(tools=[tool]), checking=True) == [f"note {code}"]
    assert codes(spec(tools=[tool])) == [f"error {code}"]


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        (part("ClientTool", "first"), "duplicate-tool"),
        (part("BuiltinTool", tool_type="sql_exec"), "unknown-tool"),
        (part("BuiltinTool", tool_type="plsql_exec", configuration={}), "missing-key"),
        (
            part("BuiltinTool", tool_type="plsql_exec", configuration={"procedure_name": "p(); x"}),
            "bad-identifier",
        ),
        (part("RemoteTool", url="http://{{host}}/", http_method="GET"), "open-host"),
        (
            part("RemoteTool", url="http://a.test/{{id}}", http_method="GET", inputs=[]),
            "undeclared-input",
        ),
        (
            part(
                "RemoteTool",
                url="http://a.test",
                http_method="GET",
                headers={"A": "1"},
                sensitive_headers={"a": "2"},
            ),
            "conflicting-keys",
        ),
        (
            part(
                "MCPTool",
                client_transport=part(
                    "SSEmTLSTransport", url="https://a.test", key_file="k", cert_file="c"
                ),
            ),
            "missing-key",
        ),
    ],
)
def test_a_bad_tool_is_an_error_even_for_check(tool, code):
    found = codes(spec(tools=[part("ClientTool", "first"), tool]), checking=True)
    assert [each for each in found if each.startswith("error")] == [f"error {code}"]


def test_the_user_answers_a_client_tool(server):
    outputs = typed(sky="string", warm="boolean", wind={"type": "integer", "default": 0})
    weather = part(
        "ClientTool",
        "weather",
        inputs=typed(city={"type": "string", "default": "Bern"}),
        outputs=outputs,
    )
    server.script(call("weather"), "Done.")
    asked, answers = [], iter(["42", "perhaps", "yes", ""])
    run(load(spec(tools=[weather])), ask=lambda question: asked.append(question) or next(answers))
    assert json.loads(results(server)[0]) == {"sky": "42", "warm": True, "wind": 0}
    assert 'weather(city="Bern")' in asked[0]
    assert "does not fit" in asked[2]


@pytest.mark.parametrize(
    ("attended", "person", "ran"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_confirmation_and_questions_need_a_person_in_the_loop(
    server, functions, attended, person, ran
):
    tools = [{**DIVIDE, "requires_confirmation": True}, part("ClientTool", "ask")]
    server.script(calls(("divide", {"a": 1}), ("ask", {})), "Done.")
    host = {"approve": lambda request: Decision(True), "ask": lambda question: "Sure."}
    run(
        load(spec(tools=tools, human_in_the_loop=attended), tools=functions),
        **(host if person else {}),
    )
    divided, answered = results(server)
    assert (divided.startswith("Not approved"), "nobody answered" in answered) == (not ran, not ran)


def test_a_remote_tool_infers_its_inputs_and_retries_by_its_policy(server):
    with WebApi() as api:
        remote = part(
            "RemoteTool",
            "find",
            url=api.url + "/orders/{{id}}",
            http_method="GET",
            data={},
            query_params={"in": "{{city}}"},
            sensitive_headers={"X-Pin": "pin-5647382910"},
            url_allow_list=[api.url + "/orders/"],
            retry_policy={"initial_retry_delay": 0},
        )
        api.respond(status=409)
        api.respond("You sent pin-5647382910")
        server.script(call("find", id="a/b", city="São"), "Done.")
        run(load(spec(tools=[remote])))
    sent = [(got.target, got.headers["X-Pin"], got.body) for got in api.received]
    assert sent == [("/orders/a%2Fb?in=S%C3%A3o", "pin-5647382910", b"")] * 2
    assert results(server) == ["You sent [redacted]"]


def test_mcp_tools_and_toolboxes(server):
    pytest.importorskip("mcp")
    add = part(
        "MCPTool",
        "add",
        client_transport=STDIO,
        inputs=NUMBERS,
        outputs=typed(total={"type": "integer", "maximum": 99}),
    )
    wanted = ["fail", part("MCPToolSpec", "mixed", description="Mine.", requires_confirmation=True)]
    box = part("MCPToolBox", client_transport=STDIO, tool_filter=wanted)
    server.script(
        calls(("add", {"a": 1}), ("add", {"a": 90}), ("fail", {}), ("mixed", {})), "Done."
    )
    run(load(spec(tools=[add], toolboxes=[box])))
    offered = {
        t["function"]["name"]: t["function"]["description"] for t in server.requests[0]["tools"]
    }
    assert offered == {"add": "Does add.", "fail": "Does fail.", "mixed": "Mine."}
    total, too_much, failed, unapproved = results(server)
    assert (total, failed) == ("11", "No such order.")
    assert "breaks its declared outputs" in too_much
    assert unapproved.startswith("Not approved")
    for entry, said in (
        ("gone", "no tool named"),
        (part("MCPToolSpec", "add", inputs=typed(a="string")), "agent expects"),
    ):
        with pytest.raises(AgentFailed, match=said):
            run(load(spec(toolboxes=[{**box, "tool_filter": [entry]}])))


@pytest.mark.parametrize(
    ("kind", "path"), [("SSETransport", "/sse"), ("StreamableHTTPTransport", "/mcp")]
)
def test_a_remote_toolbox_confirms_all_of_its_tools(server, kind, path):
    pytest.importorskip("mcp")
    from tests.support.mcp_server import http_server

    asked = []
    with http_server(path) as url:
        transport = part(kind, url=url, headers={"X-A": "1"}, sensitive_headers={"X-B": "2"})
        box = part("MCPToolBox", client_transport=transport, requires_confirmation=True)
        server.script(call("about"), "Done.")
        run(load(spec(toolboxes=[box])), approve=lambda r: asked.append(r.tool) or True)
        close_servers()
    headers = json.loads(results(server)[0])["headers"]
    assert (asked, headers["x-a"], headers["x-b"]) == (["about"], "1", "2")


def test_a_transport_keeps_its_certificates_and_time_limit(workspace):
    files = {name: f"{name}.pem" for name in ("cert_file", "key_file", "ca_file")}
    session = {"read_timeout_seconds": 5}
    link = part("SSEmTLSTransport", url="https://a.test", session_parameters=session, **files)
    (box,) = load(
        spec(toolboxes=[part("MCPToolBox", client_transport=link)]), checking=True
    ).agent.tools
    assert box.transport == HttpTransport(
        "https://a.test", {}, True, *(workspace / f for f in files.values())
    )
    assert (box.only, box.timeout) == (None, 5)


def test_a_key_in_arclis_own_yaml_is_redacted(workspace):
    text = "prompt: Hi\ntools: [{http: 'https://a.test/?api_key=key-1029384756'}]"
    assert codes(workspace.write("a.yaml", text)) == ["error missing-key"]
    assert "1029384756" not in redact(text)


def test_arclis_own_yaml_has_http_tools(server, workspace):
    with WebApi() as api:
        os.environ["SHOP_URL"] = api.url
        path = workspace.write(
            "shop.yaml",
            """
            prompt: Help.
            tools:
              - {name: find, http: "${SHOP_URL}/orders/{{id}}"}
              - name: rate
                inputs: {stars: integer}
                http: {url: "${SHOP_URL}/ratings", body: {stars: "{{stars}}"}}
            """,
        )
        server.script(calls(("find", {"id": "7"}), ("rate", {"stars": 5})), "Done.")
        run(load(path))
    sent = [(got.method, got.target, got.body) for got in api.received]
    assert sent == [("GET", "/orders/7", b""), ("POST", "/ratings", b'{"stars": 5}')]


def test_arclis_own_yaml_reports_its_tools_mistakes_in_place(server, workspace):
    path = workspace.write(
        "shop.yaml",
        """
        prompt: Help.
        tools:
          - {http: "https://a.test"}
          - name: b
            http:
              url: https://a.test
              method: FETCH
          - procedure: shop.look up
          - procedure: other.b
        """,
    )
    assert {(p.code, marked(p)) for p in problems(path) if p.severity == "error"} == {
        ("missing-key", '- {http: "https://a.test"}'),
        ("wrong-type", "method: FETCH"),
        ("bad-identifier", "- procedure: shop.look up"),
        ("bad-tool", "- procedure: shop.look up"),
        ("duplicate-tool", "- procedure: other.b"),
    }
    with pytest.raises(AgentFailed, match="ARCLI_DATABASE_URL is not set"):
        run(load(workspace.write("shop.yaml", "prompt: Help.\ntools: [{procedure: a.b}]")))
    assert not server.requests


def test_a_client_tool_shows_an_outputs_choices_and_description(server):
    sky = {"type": "string", "enum": ["clear", "grey"], "description": "Look up."}
    server.script(calls(("weather", {})), "Good.")
    asked = []
    definition = load(spec(tools=[part("ClientTool", "weather", outputs=typed(sky=sky))]))
    run(definition, ask=lambda question: asked.append(question) or "grey")
    assert asked[0].endswith("What is `sky` (clear or grey)? Look up.")


def test_a_transports_retry_policy_covers_connecting(server):
    policy = {"max_attempts": 2, "initial_retry_delay": 0, "request_timeout": 20}
    attempts = []
    for status, words in ((503, "503"), (401, "sign in")):
        with WebApi() as api:
            for _ in range(20):
                api.respond("no", status)
            link = part("SSETransport", url=api.url, retry_policy=policy)
            definition = load(spec(toolboxes=[part("MCPToolBox", client_transport=link)]))
            assert (definition.warnings, definition.agent.tools[0].timeout) == ([], 20)
            with pytest.raises(ArcliError, match=words):
                run(definition)
            # The others look for the server's sign-in.
            paths = [each.target for each in api.received]
            attempts.append(paths.count(paths[0]))
    # A 401 is not retried. The address is asked once more, for how to sign in.
    assert attempts == [3, 2]
