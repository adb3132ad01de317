import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.agent.config import AgentConfig
from arcli.core.errors import SetupError
from arcli.core.host import Host
from arcli.core.images import Image
from arcli.core.messages import Message, ToolCall, Usage
from arcli.runtime.history import Summary, is_turn_start
from arcli.runtime.state import ConversationState
from arcli.sessions.database import StoreError
from arcli.sessions.export import as_markdown
from arcli.sessions.session import Setup
from arcli.sessions.store import MAX_PROMPTS, Store
from arcli.sessions.writer import SessionWriter

SETUP = Setup("/project", "support", "/project/agents/support.yaml")
VERSION_1 = Path(__file__).with_name("version-1.sql")


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data" / "sessions.db")) as opened:
        yield opened


def thread_of(*said):
    roles = ("user", "assistant")
    messages = [Message(roles[n % 2], m) if isinstance(m, str) else m for n, m in enumerate(said)]
    return ConversationState(AgentConfig(prompt="Help."), Host(Path(), Path()), messages)


def saved(store, *said, setup=SETUP):
    recorder = SessionWriter(store)
    recorder.save(thread_of(*said), setup)
    return recorder.id


def test_every_field_comes_back(store):
    call = ToolCall("c1", "look", {"at": ["é", 1]}, extra={"thought_signature": "c2ln"})
    thread = thread_of(
        Message("user", "Hi\0there", (Image("image/png", "aGk="),), inputs={"days": 2}),
        Message("assistant", tool_calls=(call,), provider="p", reasoning="Hm", extra={"b": [1]}),
        Message("tool", "Text", call_id="c1", tool="look", is_error=True, skill="tone"),
        Message("assistant", "Done"),
    )
    thread.summary, thread.usage = Summary("So far", 3), Usage(7, 3, 0.5)
    thread.inputs, thread.filtered_inputs = {"card": "4111"}, {"card": "[card]"}
    recorder = SessionWriter(store)
    recorder.save(thread, SETUP)
    session, messages = store.load(recorder.id[:6].upper())
    assert messages == thread.messages
    assert (session.summary, session.usage, session.setup) == (thread.summary, thread.usage, SETUP)
    assert session.inputs == {"card": "[card]"}


@given(st.lists(st.sampled_from(["ask", "reply", "skill", "undo", "save", "save"]), max_size=25))
def test_the_store_follows_any_run_of_changes(store, steps):
    thread, recorder = thread_of(), SessionWriter(store)
    for number, step in enumerate([*steps, "save"]):
        if step == "undo":
            thread.undo()
        elif step == "save":
            recorder.save(thread, SETUP)
        else:
            role = "assistant" if step == "reply" else "user"
            thread.messages.append(Message(role, f"m{number}", skill="s" * (step == "skill")))
    asked = [message.content for message in thread.messages if is_turn_start(message)]
    if asked:
        session, messages = store.load(recorder.id)
        assert messages == thread.messages
        assert (session.overview.turns, session.overview.title) == (len(asked), asked[0])
    else:
        assert recorder.id not in [heading.id for heading in store.summaries()]


def test_a_save_writes_only_what_is_new(store):
    thread, recorder = thread_of(*["text"] * 200), SessionWriter(store)
    recorder.save(thread, SETUP)
    with store.transaction() as db:
        before = db.total_changes
    recorder.save(thread, SETUP)
    assert db.total_changes == before
    thread.messages.append(Message("user", "One more"))
    recorder.save(thread, SETUP)
    assert db.total_changes == before + 2


def test_keys_and_lone_surrogates_are_not_stored(store, monkeypatch):
    key = 'sk-with-a-"quote"-0123456789'
    monkeypatch.setenv("SOME_API_KEY", key)
    call = ToolCall("c", "t", {"header": [key]})
    session_id = saved(store, f"{'x' * 90} {key} \ud83d", Message("assistant", tool_calls=(call,)))
    store.add_prompt(session_id, f"{key} \ud83d")
    assert store.prompts() == ["[redacted] \ufffd"]
    store.close()
    assert b"sk-with" not in store.path.read_bytes()


def test_only_the_owner_can_read_it_and_reading_creates_nothing(store):
    assert store.summaries() == store.prompts() == []
    assert not store.path.parent.exists()
    saved(store, "Hi")
    files = list(store.path.parent.iterdir())
    assert len(files) == 3
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


@pytest.mark.parametrize(
    ("words", "titles"),
    [
        ("REFUND", ["A refund of 100%"]),
        ("refund granted", ["A refund of 100%"]),
        ("refund köln", []),
        ("KÖLN", ["Weather in Köln [a]*"]),
        ("%", ["A refund of 100%"]),
        ("_", []),
        ("ö*", []),
        ("');DROP", []),
    ],
)
def test_search(store, words, titles):
    saved(store, "A refund of 100%", "Granted.")
    saved(store, "Weather in Köln [a]*", "Rain.")
    assert [heading.title for heading in store.summaries(search=words)] == titles


def test_listing_narrows_by_project_agent_and_age(store):
    old = saved(store, "Old")
    moment = time.time()
    other = saved(store, "Other", setup=Setup("/elsewhere", "math", "/elsewhere/math.yaml"))

    def ids(**wanted):
        return [heading.id for heading in store.summaries(**wanted)]

    assert ids() == [other, old]
    assert ids(limit=1) == ids(agent="math") == ids(references=["/elsewhere/math.yaml"]) == [other]
    assert ids(root=Path("/project")) == ids(before=moment) == [old]


def test_an_abbreviation_must_name_one_session(store):
    firsts = [saved(store, "Hi")[0] for _ in range(17)]
    with pytest.raises(SetupError, match="several sessions"):
        store.load(max(firsts, key=firsts.count))
    for unknown in ("", "zz", "%"):
        with pytest.raises(SetupError, match="no session"):
            store.load(unknown)


def test_two_writers_of_one_session_both_keep_their_turns(store):
    session_id = saved(store, "Shared", "Yes")
    writers = []
    for text in ("First", "Second"):
        session, messages = store.load(session_id)
        writers.append((SessionWriter(store, session, messages), thread_of(*messages, text)))
    for recorder, thread in writers:
        recorder.save(thread, SETUP)
    assert writers[0][0].id == session_id != writers[1][0].id
    for recorder, thread in writers:
        assert store.load(recorder.id)[1] == thread.messages


def test_deleting_erases_the_text_while_another_chat_is_open(store):
    doomed, kept = saved(store, "The doomed words"), saved(store, "Kept")
    store.add_prompt(doomed, "The doomed words")
    store.add_prompt(kept, "Kept")
    with closing(Store(store.path)) as other:
        other.delete([doomed])
    assert (store.prompts(), [heading.id for heading in store.summaries()]) == (["Kept"], [kept])
    assert not any(b"doomed" in file.read_bytes() for file in store.path.parent.iterdir())


def test_the_history_keeps_the_newest_lines(store):
    for number in range(MAX_PROMPTS + 2):
        store.add_prompt("s", str(number))
    assert store.prompts() == [str(number) for number in range(MAX_PROMPTS + 1, 1, -1)]


def run_sql(path, script):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.mark.parametrize("harm", ["garbage", "cut short", "newer", "foreign"])
def test_a_file_that_cannot_be_used_is_left_alone(store, harm):
    saved(store, "x" * 50_000)
    store.close()
    if harm == "garbage":
        store.path.write_bytes(b"Not a database. " * 100)
    elif harm == "cut short":
        store.path.write_bytes(store.path.read_bytes()[:9_000])
    else:
        run_sql(store.path, f"PRAGMA {'user_version' if harm == 'newer' else 'application_id'} = 3")
    before = store.path.read_bytes()
    for action in (store.summaries, lambda: saved(store, "More")):
        with pytest.raises(StoreError, match="newer arcli" if harm == "newer" else "damaged"):
            action()
    assert store.path.read_bytes() == before


def test_a_version_1_store_opens_and_goes_on(store):
    run_sql(store.path, VERSION_1.read_text())
    session, messages = store.load("1a2b")
    assert (session.setup.model, session.inputs) == ("fast", {"customer": "Ada"})
    assert (session.summary, session.usage) == (Summary("Ada asked.", 1), Usage(20, 10))
    assert messages[1].tool_calls == (ToolCall("c1", "lookup", {"order": "A1"}, extra={"s": "x"}),)
    assert store.prompts() == ["Where is A1?"]
    SessionWriter(store, session, messages).save(thread_of(*messages, "And A2?"), session.setup)
    assert [(each.id, each.turns) for each in store.summaries()] == [("1a2b3c4d5e", 2)]


def test_a_result_cannot_close_its_fence_in_markdown(store):
    result = Message("tool", "```\n# Not a heading", tool="t")
    assert "````\n```\n# Not a heading\n````" in as_markdown(
        *store.load(saved(store, "Hi", result))
    )
