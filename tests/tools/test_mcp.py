import os
import signal
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import trustme

from arcli.core.errors import InvalidArguments, SetupError, ToolError
from arcli.core.model import RetryPolicy
from arcli.core.schema import violations
from arcli.core.secrets import redact
from arcli.core.yamlfile import parse_yaml
from arcli.tools.mcp.entry import MCP_SCHEMA, read_mcp
from arcli.tools.mcp.server import McpServer, close_servers
from arcli.tools.mcp.settings import HttpTransport, StdioTransport, ToolChoice
from tests.support import mcp_server
from tests.support.mcp_bench import McpBench
from tests.support.model_server import failure
from tests.support.processes import eventually, is_gone

# -P, as modules beside the server must not shadow the standard library's.
STDIO = McpServer(StdioTransport(sys.executable, ("-P", mcp_server.__file__)))


@pytest.fixture
def bench(workspace):
    yield McpBench(workspace.path)
    close_servers()


@pytest.fixture(scope="module")
def remote():
    with mcp_server.http_server("/mcp") as url:
        yield McpServer(HttpTransport(url))


def test_an_entry_is_read_relative_to_its_file(workspace):
    script = workspace.write("agents/server.py")
    node = parse_yaml(
        "mcp: {command: python, args: [server.py, 8], env: {A: '${B}'}, timeout: 2m}\n"
        "only: [add]\nconfirm: [add]\nprefix: my_",
        "a.yaml",
    )
    server = read_mcp(node, script.parent)
    transport = StdioTransport("python", ("server.py", "8"), {"A": "${B}"}, script.parent)
    assert server == McpServer(transport, (ToolChoice("add"),), ("add",), "my_", 120)
    assert server.code == [script]
    assert not node.source.diagnostics and not violations(node.value, MCP_SCHEMA)
    assert read_mcp(parse_yaml("mcp: {url: 'http://a.test/sse/'}", ""), script.parent).transport.sse


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("mcp: {}", "missing-key"),
        ("mcp: [server.py]", "wrong-type"),
        ("mcp: {type: http, command: a}", "wrong-type"),
        ("mcp: {url: 'http://a.test', oauth: {callbackPort: 70000}}", "wrong-type"),
        ("mcp: {comand: a}", "unknown-key"),
        ("mcp: {command: a, headers: {}}", "conflicting-keys"),
        ("mcp: {url: a.test}", "wrong-type"),
        ("mcp: {url: 'http://a.test', key_file: k}", "missing-key"),
        ("mcp: {command: a}\nconfirm: maybe", "wrong-type"),
    ],
)
def test_a_mistake_in_an_entry_is_reported_once(workspace, text, code):
    node = parse_yaml(text, "a.yaml")
    read_mcp(node, workspace.path)
    assert [problem.code for problem in node.source.diagnostics] == [code]


def test_every_page_of_tools_is_offered_under_safe_names(bench, remote):
    assert list(bench.open(remote)) == [*mcp_server.NAMES[:-1], "files_read_all"]
    assert bench("files_read_all").text == "files.read/all"
    long_names = list(bench.open(replace(remote, prefix="x" * 62)))
    assert len(long_names) == len(mcp_server.NAMES) and max(map(len, long_names)) == 64


def test_results_of_every_kind(bench, remote):
    bench.open(remote)
    assert bench("add", a=2, b=3).text == "5"
    assert (bench("fail").text, bench("fail").is_error) == ("No such order.", True)
    assert bench("mixed").text == '{"total": 3}\n[image (image/png), not shown]'
    with pytest.raises(ToolError, match="answered with an error"):
        bench("add")
    with pytest.raises(InvalidArguments, match="not of type 'integer'"):
        bench.tools["add"].validate({"a": "two"})


def test_choices_filter_and_override(bench, remote):
    only = [ToolChoice("add", "Sums.", False, mcp_server.NUMBERS), ToolChoice("fail")]
    tools = bench.open(replace(remote, only=only, confirm=True, prefix="my_"))
    assert [(tool.name, tool.description, tool.confirm) for tool in tools.values()] == [
        ("my_add", "Sums.", False),
        ("my_fail", "Does fail.", True),
    ]
    tools = bench.open(replace(remote, confirm=["die"]))
    assert [name for name in tools if tools[name].confirm] == ["die"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"only": [ToolChoice("addd")]}, "Did you mean `add`"),
        ({"confirm": ["dye!"]}, "no tool named `dye!`"),
        ({"only": [ToolChoice("add", inputs={"a": {}})]}, r"expects `add\(a: any\)`"),
        ({"only": [ToolChoice("add", inputs={"a": {"type": "string"}, "b": {}})]}, "a: string"),
    ],
)
def test_choices_must_fit_the_server(bench, remote, settings, reason):
    with pytest.raises(SetupError, match=reason):
        bench.open(replace(remote, **settings))


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_headers_take_variables_and_a_lost_server_is_reconnected(bench, path):
    headers = {"Authorization": "Bearer ${ACME}", "X-Region": "${ACME_REGION:-eu}"}
    with mcp_server.http_server(path) as url:
        server = McpServer(HttpTransport(url, headers, sse=path == "/sse"))
        with pytest.raises(SetupError, match="needs ACME, which is not set"):
            bench.open(server)
        os.environ["ACME"] = "acme-0123456789"
        bench.open(server)
        sent = bench.about()["headers"]
        assert (sent["authorization"], sent["x-region"]) == ("Bearer acme-0123456789", "eu")
        assert redact("acme-0123456789") == "[redacted]"
    with pytest.raises(ToolError, match="The next one reconnects"):
        bench("add", a=1, b=1)
    with mcp_server.http_server(path, int(url.split(":")[2].removesuffix(path))):
        assert bench("add", a=1, b=1).text == "2"


def test_a_wrong_address_gives_the_status_but_not_the_query(bench, remote):
    with pytest.raises(SetupError, match="HTTP 404") as error:
        bench.open(McpServer(HttpTransport(f"{remote.transport.url}/wrong?key=hush")))
    assert "hush" not in str(error.value)


def test_client_certificates(bench, workspace):
    authority, ca, both = trustme.CA(), workspace / "ca.pem", workspace / "both.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    tls = {"ssl_certfile": both, "ssl_ca_certs": str(ca), "ssl_cert_reqs": ssl.CERT_REQUIRED}
    with mcp_server.http_server("/mcp", **tls) as url:
        for settings, reason in [
            ({}, "CERTIFICATE_VERIFY_FAILED"),
            ({"ca_file": ca}, "not available"),
            ({"ca_file": workspace / "absent.pem"}, r"absent\.pem: No such file"),
        ]:
            with pytest.raises(SetupError, match=reason):
                bench.open(McpServer(HttpTransport(url, **settings)))
        bench.open(McpServer(HttpTransport(url, cert_file=both, key_file=both, ca_file=ca)))
        os.environ["REQUESTS_CA_BUNDLE"] = str(ca)
        os.environ.pop("SSL_CERT_FILE", None)
        bench.open(McpServer(HttpTransport(url, cert_file=both)))
        assert bench("add", a=1, b=2).text == "3"


def test_one_quiet_process_serves_every_thread_and_gets_only_named_keys(bench, workspace, capfd):
    os.environ.update(ACME_API_KEY="key-0123456789", ACME_TOKEN="token-0123456789")
    server = McpServer(replace(STDIO.transport, env={"ACME_GIVEN": "${ACME_TOKEN}"}))
    with ThreadPoolExecutor(4) as threads:
        facts = list(threads.map(lambda _: bench.open(server) and bench.about(), range(8)))
    assert len({each["pid"] for each in facts}) == 1
    assert facts[0]["env"] == {"ACME_GIVEN": "token-0123456789"}
    assert facts[0]["cwd"] == str(workspace.path)
    close_servers()
    assert is_gone(facts[0]["pid"])
    assert capfd.readouterr() == ("", "")


def test_a_server_that_dies_or_hangs_is_restarted(bench):
    bench.open(STDIO)
    with pytest.raises(ToolError, match=r"(?s)it exited.*out of cheese"):
        bench("die")
    hung = bench.about()["pid"]
    bench.timeout = 0.2
    with pytest.raises(ToolError, match=r"no answer in 0\.2 s"):
        bench("hang")
    assert is_gone(hung)
    bench.timeout = None
    idle = bench.about()["pid"]
    os.kill(idle, signal.SIGKILL)
    bench.open(STDIO)
    assert bench.about()["pid"] not in (hung, idle)


@pytest.mark.parametrize(
    ("transport", "timeout", "reason"),
    [
        (StdioTransport("no-such-program"), 60, "no-such-program: No such file"),
        (StdioTransport("sh", ("-c", "echo bad flag >&2")), 60, "last output was:\nbad flag"),
        (StdioTransport("sh", ("-c", "cat >/dev/null; :")), 0.2, r"no answer in 0\.2 s"),
    ],
)
def test_a_server_that_cannot_start_says_why(bench, transport, timeout, reason):
    with pytest.raises(SetupError, match=reason):
        bench.open(McpServer(transport, timeout=timeout))


def test_ctrl_c_leaves_no_server_behind_even_one_that_ignores_its_input(workspace):
    program = (
        "from arcli.core.run import Run; from arcli.core.tool import ToolContext;"
        "from arcli.tools.mcp.server import *; from arcli.tools.mcp.settings import *;"
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "server = StdioTransport('sh', ['-c', 'echo $$ > draft; mv draft pid; exec sleep 600']);"
        "McpServer(server).open_tools(ToolContext(Run(), Path.cwd(), Path.cwd(), {}))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as parent:
        eventually((workspace / "pid").exists)
        parent.send_signal(signal.SIGINT)
    assert is_gone(int((workspace / "pid").read_text()))


def test_a_server_published_by_the_protocols_makers(bench):
    pytest.importorskip("mcp_server_time")
    bench.open(McpServer(StdioTransport(sys.executable, ("-m", "mcp_server_time"))))
    times = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in bench("convert_time", **times).text
    assert bench("get_current_time", timezone="Nowhere/Land").is_error


def test_the_home_of_no_user_is_an_ordinary_name(workspace):
    entry = parse_yaml("mcp: {command: x, cwd: ~nobody-here/x}", "agent.yaml")
    assert read_mcp(entry, workspace.path).transport.cwd == workspace / "~nobody-here/x"


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (401, 1)])
def test_connecting_is_retried_when_asked_and_worth_it(bench, server, status, tries):
    server.fallback = lambda request: failure(status)
    counts = []
    for retries in (0, 2):
        server.requests.clear()
        retry = RetryPolicy(retries, first_delay=0)
        with pytest.raises(SetupError, match=f"HTTP {status}"):
            bench.open(McpServer(HttpTransport(server.url), retry=retry))
        counts.append(len(server.requests))
    assert counts[1] == tries * counts[0] > 0
