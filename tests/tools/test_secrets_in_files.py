"""Redaction hides credentials, and never damages a file or other text."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import Refused
from arcli.core.secrets import child_environment, redact, redact_data
from arcli.tools.redacted import restore_secrets
from tests.support.model_server import call

KEY = "sk-live-a1b2c3d4e5f6"
OTHER = "sk-test-z9y8x7w6v5u4"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JIRA_PROJECT_KEY", "PLATFORM"),
        ("MAX_TOKENS", "10000000"),
        ("SORT_KEY", "created_at_timestamp"),
        ("CACHE_KEY_PREFIX", "shop-production-v2"),
        ("SECRET_NAME", "production/database"),
        ("TOKEN_URL", "https://login.example/token"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("AUTH_METHOD", "client_credentials"),
        ("DATABASE_URL", "sqlite:///data/shop.db"),
    ],
)
def test_a_setting_is_withheld_from_commands_but_stays_in_text(name, value):
    os.environ[name] = value
    assert name not in child_environment()
    assert redact(f"see {value}-12") == f"see {value}-12"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECRETKEYBASE", "correct horse battery"),
        ("DB_PASSWORD", "Summer2026"),
        ("GITHUB_TOKEN", "a-token-in-plain-words"),
        ("API_KEY_PROD", "plainlyworded-key"),
        ("STRIPE_KEY", KEY),
        ("MAPS_KEY", "AIzaSyD4k9x2Lq8w"),
        ("TENANT_KEY", "3f2a9c1e-7b4d-4e8a-9c2f-1a2b3c4d5e6f"),
    ],
)
def test_a_credential_is_known_by_its_name_or_by_its_look(name, value):
    os.environ[name] = value
    assert name not in child_environment()
    assert redact(f"is {value}.") == "is [redacted]."


def test_data_is_redacted_as_values():
    os.environ["PIN_PASSWORD"] = "12345678"
    os.environ["DB_PASSWORD"] = 'quote"and\\slash'
    data = {"id": 12345678, "said": ['it is quote"and\\slash']}
    assert redact_data(data) == {"id": 12345678, "said": ["it is [redacted]"]}


@pytest.fixture
def run(workspace, server):
    """Have the model read app.conf and then make one more call. Gives that call's result."""
    workspace.write(".env", f"SHOP_API_KEY={KEY}\nJIRA_PROJECT_KEY=PLATFORM")
    workspace.write("app.conf", f"see PLATFORM-12\r\nkey = {KEY}\r\n".encode())
    fields = "tools: [read_file, write_file, edit_file]\nask_commands: ['*']"
    workspace.write("agents/a.yaml", f"prompt: p\n{fields}")

    def run(second_call):
        server.script(
            call("read_file", path="app.conf"),
            lambda request: second_call(request["messages"][-1]["content"]),
            "Done.",
        )
        events = workspace.run("run", "a", "Go", "--yes", "--events").stdout
        assert KEY not in events + json.dumps(server.requests)
        return server.requests[-1]["messages"][-1]["content"]

    return run


def test_a_file_that_is_read_and_written_back_keeps_its_secret(run, workspace):
    run(lambda read: call("write_file", path="app.conf", content=f"{read}added\n"))
    assert (
        workspace / "app.conf"
    ).read_bytes() == f"see PLATFORM-12\r\nkey = {KEY}\r\nadded\r\n".encode()


@pytest.mark.parametrize(
    "second_call",
    [
        lambda read: call("write_file", path="app.conf", content=read.replace(" = ", ": ")),
        lambda read: call("edit_file", path="app.conf", old_text="= [redacted]", new_text="= x"),
        lambda read: call("bash", command=f"cat >app.conf <<'END'\n{read}END"),
    ],
)
def test_any_other_way_to_overwrite_it_is_refused(run, workspace, second_call):
    before = (workspace / "app.conf").read_bytes()
    assert "secret" in run(second_call)
    assert (workspace / "app.conf").read_bytes() == before


def test_the_placeholder_is_ordinary_text_where_no_secret_is_at_stake(run, workspace):
    run(lambda read: call("write_file", path="report.md", content="Name: [redacted]"))
    assert (workspace / "report.md").read_text() == "Name: [redacted]"


LINES = st.lists(st.sampled_from(["a", "", f"k={KEY}", f"k={OTHER}", "k=[redacted]", f"j={KEY}"]))


@given(LINES, st.data())
def test_a_rewrite_is_refused_or_keeps_every_line_that_it_copied(lines, data):
    os.environ.update(A_API_KEY=KEY, B_API_KEY=OTHER)
    kept = [line for line in lines if data.draw(st.booleans())]
    try:
        written = restore_secrets("\n".join(lines), redact("\n".join(kept)), "f")
    except Refused:
        assert kept != lines
    else:
        assert written == "\n".join(kept)
