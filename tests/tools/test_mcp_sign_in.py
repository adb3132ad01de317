import asyncio
import os
import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from arcli.core import secrets
from arcli.core.errors import SetupError
from arcli.core.folders import data_folder
from arcli.core.questions import Decision
from arcli.tools.mcp.network import client_factory
from arcli.tools.mcp.server import McpServer, close_servers
from arcli.tools.mcp.settings import HttpTransport, OAuthSettings
from arcli.tools.mcp.sign_in import stored_auth
from tests.support import mcp_server
from tests.support.mcp_bench import McpBench
from tests.support.mcp_sign_in import Accounts, protected_server
from tests.support.model_server import call

BROWSER = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"


@pytest.fixture
def bench(workspace):
    os.environ["BROWSER"] = f"{sys.executable} {workspace.write('browser.py', BROWSER)} %s"
    yield McpBench(workspace.path)
    close_servers()


@pytest.fixture
def accounts():
    return Accounts()


@pytest.fixture
def remote(accounts):
    with protected_server(accounts) as url:
        yield McpServer(HttpTransport(url))


def test_one_sign_in_serves_later_processes_and_stays_secret(
    bench, accounts, remote, workspace, server
):
    bench.open(remote)
    (token,) = accounts.access
    assert bench.about()["headers"]["authorization"] == f"Bearer {token}"
    assert secrets.redact(f"{token} {next(iter(accounts.refresh))}") == "[redacted] [redacted]"
    (file,) = (data_folder() / "mcp-sign-ins/format-1").iterdir()
    assert file.stat().st_mode & 0o077 == file.parent.stat().st_mode & 0o077 == 0

    workspace.write("agents/a.yaml", f"prompt: p\ntools: [mcp: {{url: '{remote.transport.url}'}}]")
    server.script(call("about"), "Done.")
    events = workspace.run("run", "a", "go", "--events").stdout
    assert "Bearer [redacted]" in server.requests[1]["messages"][-1]["content"]
    assert token not in events
    assert len(accounts.sign_ins) == len(bench.asked) == 1


def test_a_refused_token_is_refreshed_and_a_revoked_one_asks_once(bench, accounts, remote):
    bench.open(remote)
    accounts.access.clear()
    assert bench("add", a=1, b=2).text == "3"
    assert len(accounts.sign_ins) == 1
    accounts.access.clear()
    accounts.refresh.clear()
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda n: bench("add", a=n, b=1).text, (1, 2))) == ["2", "3"]
    assert len(accounts.sign_ins) == len(bench.asked) == 2


def test_no_browser_opens_without_a_person(bench, accounts, remote):
    bench.decision = Decision(True)  # As --yes answers.
    with pytest.raises(SetupError, match="needs you to sign in") as error:
        bench.open(remote)
    assert "in a terminal" in error.value.remedy
    assert not accounts.clients and not accounts.sign_ins


def test_a_refusal_in_the_browser_is_reported(bench, accounts, remote):
    accounts.refuses = True
    with pytest.raises(SetupError, match="did not sign you in"):
        bench.open(remote)


def test_a_header_replaces_the_sign_in(bench, remote):
    with pytest.raises(SetupError, match="HTTP 401"):
        bench.open(McpServer(HttpTransport(remote.transport.url, {"authorization": "Bearer no"})))
    assert not bench.asked


def test_a_registered_client(bench, accounts):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    accounts.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        redirect_uris=[f"http://localhost:{port}/callback"],
        token_endpoint_auth_method="none",
        scope="read write",
    )
    with protected_server(accounts, registration=False) as url:
        with pytest.raises(SetupError, match="only clients that are registered"):
            bench.open(McpServer(HttpTransport(url)))
        bench.open(McpServer(HttpTransport(url, oauth=OAuthSettings("ours", port, ["read"]))))
        accounts.access.clear()
        assert bench("add", a=1, b=2).text == "3"
    assert [each.scopes for each in accounts.sign_ins] == [["read"]]


def test_an_open_server_leaves_no_file(bench):
    with mcp_server.http_server("/mcp") as url:
        bench.open(McpServer(HttpTransport(url)))
    assert not data_folder().exists()


def test_a_sign_in_stored_in_format_1_is_read():
    script = Path(__file__).with_name("sign-ins-format-1.sql").read_text()
    folder = data_folder() / "mcp-sign-ins/format-1"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "oauth.sqlite3")) as database:
        database.executescript(script)
    transport = HttpTransport(script.partition("\n")[0].split()[-1])
    tokens = asyncio.run(stored_auth(transport, client_factory(transport, {})).get_tokens())
    assert tokens.refresh_token == "stored-refresh-token"
