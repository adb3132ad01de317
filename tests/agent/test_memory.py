"""`ctx.memory`, the `memory` tool, and the commands that show and erase both."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from arcli import Agent, AgentFailed, Agents, Context, SetupError
from arcli.core.folders import data_folder
from arcli.core.memory import TemporaryMemory
from arcli.testing import ScriptedModel
from tests.support.chats import said
from tests.support.model_server import call, calls
from tests.support.teams import offered

pytestmark = pytest.mark.usefixtures("workspace", "server")


def obey(text, ctx):
    """`get KEY`, or `short KEY JSON` and `long KEY JSON`."""
    verb, key, *value = text.split(" ")
    if value:
        ctx.memory.set(key, json.loads(value[0]), long_term=verb == "long")
    ctx.break_with(json.dumps(ctx.memory.get(key)))


KEEPER = Agent(prompt="p", filter_input=[obey], path=None)


def doing(action):
    return Agent(prompt=lambda ctx: ctx.break_with(str(action(ctx.memory))), path=None)


def test_a_short_term_value_belongs_to_one_conversation_and_user():
    chat = KEEPER.conversation()
    chat.ask("short a [1]")
    assert chat.ask("get a") == "[1]"
    assert [KEEPER.ask("get a"), chat.ask("get a", user="ann")] == ["null", "null"]


def test_a_long_term_value_belongs_to_one_user_in_one_project(tmp_path, monkeypatch):
    KEEPER.ask("long a 1", user="ann")
    assert [KEEPER.ask("get a", user=user) for user in ("ann", "bob", None)] == [
        "1",
        "null",
        "null",
    ]
    monkeypatch.chdir(tmp_path)
    assert KEEPER.ask("get a", user="ann") == "null"


def test_short_term_is_read_first_and_none_deletes_in_one_scope():
    chat = KEEPER.conversation(user="ann")
    steps = ("long a 1", "short a false", "short a null", "short a 2", "long a null")
    assert [chat.ask(step) for step in steps] == ["1", "false", "1", "2", "2"]
    assert KEEPER.ask("get a", user="ann") == "null"


def test_a_short_term_value_expires_six_hours_after_writing(monkeypatch):
    chat = KEEPER.conversation(user="ann")
    chat.ask("short a 1")
    chat.ask("long b 2")
    now = time.time()
    for hours, expected in ((5.9, "1"), (6.1, "null")):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        assert [chat.ask("get a"), chat.ask("get b")] == [expected, "2"]


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda memory: memory.set("a", 1, long_term=True), "names no user"),
        (lambda memory: memory.get(""), "cannot be ''"),
        (lambda memory: memory.set("a", {1, 2}), "cannot be kept"),
        (lambda memory: memory.set("a", "x" * 1_000_000), "more than 1,000,000"),
    ],
)
def test_mistakes_are_named(action, error):
    with pytest.raises(AgentFailed, match=error):
        doing(action).ask("hi")


@pytest.mark.parametrize("user", ["", 7, "(terminal)"])
def test_a_user_who_could_be_somebody_else_is_refused(user):
    with pytest.raises(SetupError, match="`user`"):
        KEEPER.ask("get a", user=user)


def test_any_text_is_a_key():
    key = "'; -- \ud800\x00é"
    assert doing(lambda memory: memory.set(key, 1) or memory.get(key)).ask("hi") == "1"


def test_events_name_the_key_and_mask_what_is_not_loggable():
    def act(memory):
        memory.set("a", 1)
        memory.set("pin", 1234, loggable=False)
        return memory.get("pin")

    events = list(doing(act).stream("hi"))
    seen = [(e.type, e.key, getattr(e, "value", None)) for e in events if hasattr(e, "key")]
    assert seen == [
        ("memory_stored", "a", 1),
        ("memory_stored", "pin", "****"),
        ("memory_read", "pin", None),
    ]
    assert events[-1].text == "1234"


def test_nested_agents_share_the_values_and_the_authors_store():
    def outer(ctx: Context):
        ctx.memory.set("a", 1)
        ctx.break_with(ctx.ask_agent(KEEPER, "get a") + ctx.ask_agent(KEEPER, "long b 2"))

    store = TemporaryMemory()
    group = Agents(Agent(name="outer", prompt=outer), context=[store])
    assert group["outer"].ask("hi", user="ann") == "12"
    assert store.keys("user:ann") == ["b"]
    assert not (data_folder() / "memory.db").exists()


def test_threads_write_at_once():
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: KEEPER.ask(f"long a {n}", user=f"u{n}"), range(16)))
    assert answers == [str(n) for n in range(16)]


def test_a_newer_file_is_left_alone():
    KEEPER.ask("long a 1", user="ann")
    with closing(sqlite3.connect(data_folder() / "memory.db")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(AgentFailed, match="newer arcli"):
        KEEPER.ask("get a", user="ann")


def test_a_scripted_model_leaves_the_real_memory_alone():
    with ScriptedModel():
        KEEPER.ask("long a 1", user="ann")
        assert KEEPER.ask("get a", user="ann") == "1"
    assert KEEPER.ask("get a", user="ann") == "null"


def test_a_resumed_session_has_its_short_term_values(workspace):
    workspace.write(
        "agents/counter.py",
        """
        from arcli import Agent

        def count(ctx):
            ctx.memory.set("n", (ctx.memory.get("n") or 0) + 1)
            ctx.break_with(str(ctx.memory.get("n")))

        agent = Agent(prompt=count)
        """,
    )
    counts = [
        workspace.run("run", "counter", *flags, "hi").stdout for flags in ([], ["--continue"], [])
    ]
    assert counts == ["1\n", "2\n", "1\n"]


def save(title, text):
    return call("memory", action="save", title=title, text=text)


def test_notes_reach_later_chats_of_that_agent_until_the_user_erases_them(server, workspace):
    for name in ("helper", "other"):
        workspace.write(f"agents/{name}.yaml", "prompt: p\ntools: [memory]")
    server.script(save("town", "Lives in Tromsø.\x1b[2J"), save("pet", "A cat."))
    server.fallback = lambda request: "ok"

    def prompt_of(name):
        workspace.run("run", name, "hi")
        return server.requests[-1]["messages"][0]["content"]

    prompt_of("helper")
    assert "Tromsø" in prompt_of("helper")
    assert prompt_of("other") == "p"
    shown = workspace.run("sessions", "memory").stdout
    assert 'For you\n  note/helper/pet: "A cat."\n  note/helper/town: "Lives in' in shown
    assert "\x1b" not in shown
    assert (
        "note/helper/town" in workspace.run("sessions", "forget", "note/helper/twon", code=2).stderr
    )
    workspace.run("sessions", "forget", "note/helper/town")
    assert not any(b"Lives in" in file.read_bytes() for file in data_folder().glob("memory.db*"))
    (entry,) = json.loads(workspace.run("sessions", "memory", "--json").stdout)
    assert entry["key"] == "note/helper/pet"


def test_one_users_values_can_be_erased(workspace):
    for user in ("ann", "bob"):
        KEEPER.ask("long a 1", user=user)
        KEEPER.ask("short b 1", user=user)
    done = workspace.run("sessions", "forget", "--everything", "--user", "ann")
    assert done.stdout == "Erased 2 values.\n"
    assert [KEEPER.ask("get a", user=user) for user in ("ann", "bob")] == ["null", "1"]


def test_the_tool_is_offered_only_where_listed_and_keeps_no_key(server):
    server.script("ok", save("key", "sk-scripted-0123456789"), call("memory", action="list"), "ok")
    Agent(prompt="p").ask("hi")
    assert offered(server.requests[0]) == {}
    Agent(prompt="p", tools=["memory"]).ask("hi")
    results = [
        each["content"] for each in server.requests[-1]["messages"] if each["role"] == "tool"
    ]
    assert "this conversation only" in results[0]
    assert '"key"' in results[1]
    assert b"0123456789" not in (data_folder() / "memory.db").read_bytes()


def test_notes_are_limited_and_can_be_replaced_and_forgotten(server):
    notes = [("memory", {"action": "save", "title": f"n{n}", "text": "x"}) for n in range(101)]
    server.script(calls(*notes), save("n0", "y"), call("memory", action="forget", title="n1"))
    server.script(call("memory", action="save", title="n2"), "ok")
    store = TemporaryMemory()
    Agent(prompt="p", tools=["memory"]).ask("hi", user="ann", context=[store])
    assert "100 notes already" in said(server.requests[1])[-1]
    assert "needs `text`" in said(server.requests[-1])[-1]
    assert (len(store.keys("user:ann")), store.get("user:ann", "note/agent/n0")) == (99, "y")
