"""What the release 050593d promised. It wrote the files in `050593d/`: never edit them."""

import json
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

from arcli.core.folders import data_folder
from tests.released.interface import facts
from tests.support.cases import Bench

RELEASE = Path(__file__).with_name("050593d")


@pytest.fixture
def bench(workspace, server, capsys):
    shutil.copytree(RELEASE / "project", workspace.path, dirs_exist_ok=True)
    return Bench(workspace, server, capsys)


def restore(dump, database, workspace):
    script = (RELEASE / dump).read_text().replace("/project", str(workspace.path))
    database.parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def test_every_name_parameter_flag_key_and_event_field_is_still_there():
    promised = set((RELEASE / "interface.txt").read_text().splitlines())
    assert sorted(promised - facts()) == []


def test_its_recordings_pass_and_are_left_unchanged(bench):
    assert "8 passed" in bench.replay()
    for recording in (RELEASE / "project/tests").glob("*.recording.yaml"):
        assert bench.read(f"tests/{recording.name}") == recording.read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "subject"),
    [
        ("agents/clerk.yaml", "Be brief.", "Be kind.", "the prompt"),
        ("agents/clerk.yaml", "[echo, cat]", "[echo, cat, bc]", "the tools"),
        ("agents/clerk.yaml", "Keep a note.", "Write.", "the tools"),
        ("agents/clerk.yaml", "  - read_file\n", "  - read_file\n  - edit_file\n", "the tools"),
        ("agents/clerk_tools.py", "Find an order.", "Find it.", "the tools"),
        ("agents/clerk_tools.py", "{7:", "{9:", "the result of lookup"),
        ("agents/typed.yaml", "{type: integer}", "{type: number}", "the declared output"),
        ("agents/typed.yaml", "Count slowly.", "Count fast.", "a skill"),
        ("skills/sums/SKILL.md", "quickly", "slowly", "the skill catalog"),
        ("skills/sums/SKILL.md", "See references", "Read references", "a skill"),
        ("skills/sums/references/rounding.md", "even", "odd", "a skill"),
        ("notes.txt", "7 is late", "7 is lost", "the result of read_file"),
        ("tests/clerk.arcli.yaml", "archive is closed", "shop is closed", "the result of lookup"),
        ("tests/clerk.arcli.yaml", "Tuesday", "Friday", "the result of bash"),
        ("tests/clerk.arcli.yaml", "Not for you.", "No.", "the result of read_file"),
        ("tests/clerk.arcli.yaml", "Look around.", "Look up.", "the user's message"),
    ],
)
def test_its_recordings_still_notice_what_an_author_changes(bench, file, old, new, subject):
    bench.edit(file, old, new)
    stale = [line for line in bench.replay(code=1).splitlines() if "stale: " in line]
    assert any(subject in line for line in stale), stale


def test_its_session_opens_whole_and_goes_on(bench, workspace, server):
    restore("sessions.sql", data_folder() / "sessions.db", workspace)
    server.script("Still late.")
    assert workspace.run("run", "clerk", "--continue", "And now?").stdout == "Still late.\n"
    sent = server.requests[0]["messages"]
    assert [message["role"] for message in sent] == [
        *("system", "user", "assistant", "tool", "assistant", "tool", "tool", "assistant"),
        *("user", "assistant", "user"),
    ]
    assert sent[5]["content"] == "Late."
    assert sent[8]["content"][1]["image_url"]["url"].startswith("data:image/png;base64,")
    (listed,) = json.loads(workspace.run("sessions", "list", "--json").stdout)
    assert listed["turns"] == 3


def test_its_session_store_becomes_format_2_only_once_written_to(bench, workspace, server):
    database = data_folder() / "sessions.db"
    restore("sessions.sql", database, workspace)

    def stored(query):
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute(query).fetchall()

    before = stored("SELECT * FROM messages")
    workspace.run("sessions", "list")
    assert stored("PRAGMA user_version") == [(1,)]
    bench.edit("agents/clerk.yaml", "prompt:", "next_agent: forgetful\nprompt:")
    server.fallback = lambda request: "An answer."
    workspace.run("run", "clerk", "--continue", "And now?")
    assert stored("PRAGMA user_version") == [(2,)]
    *_, last = after = stored("SELECT * FROM messages")
    assert after[: len(before)] == before
    assert json.loads(last[-1])["author"] == "forgetful"


def test_its_batch_journal_is_continued(bench, workspace, server):
    identity = [str(workspace / "agents/forgetful.yaml"), str(workspace / "rows.jsonl"), "", {}]
    name = sha256(json.dumps(identity).encode()).hexdigest()[:32]
    restore("batch-journal.sql", data_folder() / "batches" / f"{name}.sqlite", workspace)
    server.script("Second.")
    done = workspace.run("run", "forgetful", "--batch", "rows.jsonl", "--continue")
    outputs = [json.loads(line)["output"] for line in done.stdout.splitlines()]
    assert outputs == ["First.", "Second.", "Third."]
    assert len(server.requests) == 1
