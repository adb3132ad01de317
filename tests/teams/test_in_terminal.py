"""Teams and flows in `run`, `chat`, batches, sessions and tests."""

import json
import shutil
import threading
from contextlib import closing

import pytest

from arcli.sessions.store import Store
from tests.support.a2a_server import a2a_server
from tests.support.cases import Bench
from tests.support.chats import Talk, chat_screen, said
from tests.support.model_server import Response, call, chunk, ending
from tests.support.screen import ENTER
from tests.support.teams import managed, member, prompts, remote, write
from tests.support.workspace import REPOSITORY

MODEL = "openai/scripted"
TOOLS = '''
from arcli import Context

def refund(order: str) -> str:
    """Pay back."""
    open("ran.log", "a").write(order + "\\n")
    return "Refunded."

def escalate(now: bool, ctx: Context) -> str:
    """Pass it on."""
    open("ran.log", "a").write("escalate\\n")
    ctx.hand_over("billing", now=now)
    return "Noted."
'''


@pytest.fixture
def bench(workspace, server, capsys):
    workspace.write("agents/desk_tools.py", TOOLS)
    refund = "{function: desk_tools.py:refund, confirm: true}"
    workspace.write("agents/desk.yaml", "prompt: desk\nhandoffs: [billing]")
    workspace.write("agents/billing.yaml", f"prompt: billing\ntools: [{refund}]")
    return Bench(workspace, server, capsys)


@pytest.fixture
def open_chat(bench, capsys):
    with closing(Store()) as store:
        yield lambda agent, **flags: Talk(store, capsys, agent, **flags)


def handoff(recipient="billing"):
    return call("handoff_conversation", recipient=recipient)


def test_a_pipe_gets_only_the_last_reply_and_stderr_says_who_speaks(bench, server):
    bench.write("agents/writer.yaml", "prompt: writer\nnext_agent: editor")
    bench.write("agents/editor.yaml", "prompt: editor")
    server.script("Teh draft.", "The draft.")
    done = bench.workspace.run("run", "writer", "go")
    assert done.stdout == "The draft.\n"
    assert "▸ writer\n▸ writer → editor\n" in done.stderr


def test_a_reply_that_a_filter_hands_on_stays_out_of_the_pipe(bench, server):
    bench.write(
        "agents/router.py",
        """
        from arcli import Agent

        def route(text, ctx):
            ctx.hand_over("billing")
            return text

        agent = Agent(prompt="router", filter_output=[route])
        """,
    )
    server.script("Not mine.", "Mine.")
    assert bench.workspace.run("run", "router", "go").stdout == "Mine.\n"


def test_the_speaker_survives_a_new_process_and_is_named_in_the_session(bench, server):
    server.script(handoff(), "Paid.", "Yes.")
    run = bench.workspace.run
    session = json.loads(run("run", "desk", "my bill", "--json").stdout)["session"]
    run("run", "desk", "--continue", "sure?")
    assert prompts(server) == ["desk", "billing", "billing"]
    assert "▸ billing\n\nYes." in run("sessions", "show", session).stdout
    assert "## billing\n\nPaid." in run("sessions", "export", session).stdout
    assert "billing" in run("run", "desk", "--continue", "--dry-run", "more").stdout


def test_undo_and_retry_take_a_handoff_back(open_chat, server):
    talk = open_chat("desk")
    server.script(handoff(), "Paid.", "Mine.", handoff(), "Paid.", "Hello.")
    for line in ("my bill", "/retry", "my bill again", "/undo", "hello"):
        talk(line)
    assert prompts(server) == ["desk", "billing", "desk", "desk", "billing", "desk"]


def test_compacting_a_team_uses_the_speakers_model_and_keeps_the_speaker(open_chat, server):
    talk = open_chat("desk")
    server.script(handoff(), "Paid.", "A summary.", "Yes.")
    for line in ("my bill", "/compact", "sure?"):
        talk(line)
    assert prompts(server)[-1] == "billing"
    assert "A summary." in said(server.requests[-1])[0]


def test_an_edit_of_a_member_is_reloaded(open_chat, bench, server):
    write(bench.workspace, managed(member("m"), member("w")))
    talk = open_chat("team", model=MODEL)
    server.script("One.", "Two.")
    talk("hi")
    bench.edit("agents/team.json", "You are m.", "You are new.")
    talk("again")
    assert prompts(server) == ["You are m.", "You are new."]


def test_an_edit_of_an_agent_that_is_handed_to_is_reloaded(open_chat, bench, server):
    bench.edit("agents/billing.yaml", "prompt: billing", "prompt: billing\nhandoffs: [desk]")
    talk = open_chat("desk")
    server.script(handoff(), "One.", "Two.")
    talk("hi")
    bench.edit("agents/billing.yaml", "prompt: billing", "prompt: new")
    assert "Reloaded agents/billing.yaml" in talk("again")
    assert prompts(server) == ["desk", "billing", "new"]
    bench.edit("agents/billing.yaml", "prompt: new", "promt: new")
    assert "billing.yaml:1" in bench.arcli("run", "desk", "hi", code=2)


def test_each_row_of_a_batch_starts_at_the_first_agent(bench, server):
    bench.write("rows.jsonl", '{"message": "bill"}\n{"message": "hi"}\n')
    server.script(handoff(), "Paid.", "Hello.")
    done = bench.workspace.run("run", "desk", "--batch", "rows.jsonl", "-j", "1")
    assert [json.loads(line)["output"] for line in done.stdout.splitlines()] == ["Paid.", "Hello."]
    assert prompts(server) == ["desk", "billing", "desk"]


def test_an_answer_streams_and_always_covers_only_one_agent(bench, server):
    bench.edit("agents/billing.yaml", "prompt: billing", "prompt: billing\nhandoffs: [desk]")
    tools = bench.read("agents/billing.yaml").rpartition("\n")[2]
    bench.write("agents/desk.yaml", f"prompt: desk\nhandoffs: [billing]\n{tools}")
    rest = threading.Event()
    slow = Response([chunk(content="The first half"), rest, chunk(content=" and more."), *ending()])
    server.script(*(call("refund", order=order) for order in "12"), handoff())
    server.script(call("refund", order="3"), slow)
    with chat_screen(bench.workspace, "desk") as screen:
        screen.send("refund" + ENTER)
        screen.wait_for("Allow?")
        screen.send("a" + ENTER)
        screen.wait_for("Allow?", count=2)
        assert bench.ran == ["1", "2"]
        assert "▸ desk → billing" in screen.text
        assert "for billing, every call of refund" in screen.text
        screen.send("y" + ENTER)
        screen.wait_for("The first half")
        rest.set()
        screen.wait_for("The first half and more.")
        assert "handoff_conversation" not in screen.text


def test_a_case_can_expect_a_hand_over(bench):
    bench.cases("cases:\n- {say: my bill, expect: {handed_over: billing}}", agent="desk")
    bench.record(handoff(), "Paid.")
    assert "1 passed" in bench.replay()
    bench.edit("tests/desk.arcli.yaml", "handed_over: billing", "handed_over: []")
    assert "handed_over" in bench.replay(code=1)
    bench.edit("agents/billing.yaml", "prompt: billing", "prompt: other")
    assert "stale" in bench.replay(code=1)


@pytest.mark.parametrize("now", [True, False])
def test_a_replayed_tool_hands_over_as_the_real_one_did(bench, now):
    bench.write("agents/desk.yaml", "prompt: desk\ntools: [desk_tools.py:escalate]")
    bench.cases("cases:\n- {say: help, expect: {handed_over: billing}}", agent="desk")
    bench.record(call("escalate", now=now), *([] if now else ["One moment."]), "Here.")
    assert "1 passed" in bench.replay()
    assert bench.ran == ["escalate"]


def test_a_chat_with_hand_overs_becomes_a_test(open_chat, bench, server):
    bench.edit("agents/billing.yaml", "prompt: billing", "prompt: billing\nnext_agent: editor")
    bench.write("agents/editor.yaml", "prompt: editor")
    talk = open_chat("desk", yes=True)
    server.script(handoff(), call("refund", order="7"), "Payed 12.", "Paid 12.", "Yes.", "Yes!")
    talk("my bill")
    talk("sure?")
    assert "Wrote" in talk("/save-test bill")
    written = " ".join(bench.read("tests/bill.arcli.yaml").split())
    assert "handed_over: - billing - editor" in written
    assert "approve: - refund" in written
    assert "1 passed" in bench.replay()
    assert bench.ran == ["7"]


def test_a_chat_with_a_manager_becomes_a_test_that_can_be_recorded_again(open_chat, bench, server):
    write(bench.workspace, managed(member("m"), member("w")))
    script = (call("send_message", recipient="w", message="count"), "12", "There are 12.")
    server.script(*script)
    talk = open_chat("team", model=MODEL)
    talk("how many?")
    assert "Wrote" in talk("/save-test count")
    assert "1 passed" in bench.replay()
    server.script(*script)
    bench.arcli("test", "--record", "-m", MODEL)
    assert "1 passed" in bench.replay()
    bench.edit("agents/team.json", "You are w.", "You are new.")
    assert "stale" in bench.replay(code=1)


def test_a_remote_agent_is_saved_and_replayed_without_its_server(open_chat, bench):
    with a2a_server() as puppet:
        write(bench.workspace, remote(puppet.url))
        talk = open_chat("remote")
        assert "Which city?" in talk("ask")
        talk("Oslo")
        assert "Wrote" in talk("/save-test live")
    session = talk.chat.launch.session_id
    bench.arcli("sessions", "export", session, "--format", "test", "--name", "stored")
    assert "2 passed" in bench.replay()


def test_a_flow_shows_its_nodes_and_becomes_a_test_of_its_path(open_chat, bench, server):
    shutil.copy(REPOSITORY / "agents/triage.yaml", bench.workspace / "agents")
    talk = open_chat("triage", model=MODEL)
    server.script('{"topic": "refund"}', "Sorry about 1042.")
    shown = talk("I want my money back")
    assert "○ classify LlmNode\n○ route BranchingNode\n  route → order\n" in shown
    assert talk("1042").count("Sorry about 1042.") == 1
    assert "Wrote" in talk("/save-test refund")
    written = " ".join(bench.read("tests/refund.arcli.yaml").split())
    assert "path: - start - classify - route - ask_order" in written
    assert "1 passed" in bench.replay()
    session = talk.chat.launch.session_id
    assert "only the chat" in bench.arcli("sessions", "export", session, "--format", "test", code=1)
    bench.edit("tests/refund.arcli.yaml", "- ask_order", "- draft")
    assert "start > classify > route > ask_order" in bench.replay(code=1)
    bench.edit("agents/triage.yaml", "What is this message", "What is this note")
    assert "stale" in bench.replay(code=1)


def test_a_flow_that_was_handed_the_conversation_gets_the_answer_to_its_question(bench, server):
    shutil.copy(REPOSITORY / "agents/triage.yaml", bench.workspace / "agents")
    bench.write("agents/desk.yaml", "prompt: desk\nhandoffs: [triage]")
    server.script(handoff("triage"), '{"topic": "refund"}', "Sorry about 1042.")
    run = ("run", "desk", "-m", MODEL)
    assert bench.workspace.run(*run, "money back").stdout == "Which order is the refund for?\n"
    assert bench.workspace.run(*run, "--continue", "1042").stdout == "Sorry about 1042.\n"
    assert "1042\nTheir message: money back" in server.requests[-1]["messages"][0]["content"]


def test_the_example_team_hands_over(workspace, server):
    server.script(handoff("math"), "42")
    done = workspace.run("run", REPOSITORY / "agents/front-desk.yaml", "6 times 7?")
    assert done.stdout == "42\n"
    assert prompts(server)[1].startswith("You answer arithmetic")
