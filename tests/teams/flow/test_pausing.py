"""A flow that asks the user, and goes on with the next message."""

import json

import pytest

from arcli import Agent, AgentFailed, InputRequested
from tests.support.agent_spec import (
    end,
    flow,
    load,
    node,
    results,
    save,
    start,
    subflow,
    tool_node,
    with_tools,
)
from tests.support.model_server import call
from tests.support.workspace import REPOSITORY

pytestmark = pytest.mark.usefixtures("workspace")

ITEM = {"item": "string"}
ANSWER = {"user_input": "string"}
LOG = """
def log(item):
    with open("log", "a") as file:
        file.write(item)
"""


def _ask(name="ask", message="How many {{item}}?"):
    return node("InputMessageNode", name, message=message)


def _simple(*before):
    return flow(start(**ITEM), *before, _ask(), end(**ANSWER))


@pytest.mark.parametrize("kind", ["MapNode", "ParallelMapNode"])
def test_a_later_process_resumes_at_any_depth_and_repeats_nothing(workspace, kind):
    asking = subflow("asking", tool_node("log", ITEM), _ask(), inputs=ITEM, outputs=ANSWER)
    holder = node("FlowNode", "holder", subflow=asking)
    each = node(kind, "each", subflow=subflow("one", holder, inputs=ITEM, outputs=ANSWER))
    save(flow(start(iterated_item="array"), each, end(collected_user_input="array")))
    workspace.write("tools.py", LOG)
    run = ("run", "agent.json", "--tools", "tools.py")
    assert workspace.run(*run, "-i", 'iterated_item=["a", "b"]').stdout == "How many a?\n"
    assert workspace.run(*run, "--continue", "one").stdout == "How many b?\n"
    done = json.loads(workspace.run(*run, "--continue", "two", "--json").stdout)
    assert done["output"] == {"collected_user_input": ["one", "two"]}
    assert sorted((workspace / "log").read_text()) == ["a", "b"]


def test_messages_have_their_authors_and_a_message_after_the_end_starts_anew():
    hello = node("OutputMessageNode", "hello", message="So, {{item}}.")
    chat = load(_simple(hello)).agent.conversation()
    assert chat.ask("tea") == "So, tea.\n\nHow many tea?"
    assert (chat.ask("3"), chat.waiting) == ("3", False)
    assert chat.ask("cake").endswith("How many cake?")
    assert [(each.author, each.content) for each in chat.messages[:5]] == [
        ("", "tea"),
        ("hello", "So, tea."),
        ("ask", "How many tea?"),
        ("", "3"),
        ("flow", "3"),
    ]


def test_an_answer_needs_no_inputs_and_may_be_empty():
    document = flow(start(n="integer", m="integer"), _ask(message="Sure?"), end(n="string"))
    chat = load(document).agent.conversation()
    assert chat.call({"n": 1, "m": 2}) == "Sure?"
    assert chat.ask("") == "1"


def test_after_a_failure_the_question_stands_and_what_was_done_is_kept(workspace):
    count = tool_node("count", ANSWER, {"n": "integer"})
    document = flow(start(**ITEM), tool_node("log", ITEM), _ask(), count, end(n="integer"))
    code = f"{LOG}\ndef count(user_input): return int(user_input)"
    chat = with_tools(document, code).conversation()
    chat.ask("tea")
    with pytest.raises(AgentFailed, match="`count` failed"):
        chat.ask("lots")
    assert chat.waiting
    assert chat.call("3") == {"n": 3}
    assert (workspace / "log").read_text() == "tea"


def test_a_pause_is_not_caught():
    answer = {"user_input": {"type": "string", "default": ""}}
    inner = subflow("asking", _ask(), inputs=ITEM, outputs=answer)
    catch = node("CatchExceptionNode", "try", subflow=inner)
    chat = load(flow(start(**ITEM), catch, end(**ANSWER))).agent.conversation()
    assert [chat.ask("tea"), chat.ask("2")] == ["How many tea?", "2"]


def test_a_waiting_flow_survives_an_edited_text_but_starts_again_on_other_nodes():
    chat = load(_simple()).agent.conversation()
    chat.ask("tea")
    reworded = flow(start(**ITEM), _ask(message="Count the {{item}}."), end(**ANSWER))
    assert load(reworded).agent.conversation(chat.messages).ask("3") == "3"
    rebuilt = load(flow(start(**ITEM), _ask("other"), end(**ANSWER))).agent
    later = rebuilt.conversation(chat.messages)
    with pytest.raises(AgentFailed, match="nodes changed while it waited"):
        later.ask("3")
    assert later.ask("cake") == "How many cake?"


def test_a_flow_that_is_a_tool_asks_within_the_turn_or_fails_naming_the_node(server):
    def answer(event):
        if isinstance(event, InputRequested):
            event.answer(f"Answer to {event.question}")

    outer = Agent(prompt="Help.", tools=[load(_simple()).agent])
    server.script(call("flow", item="tea"), "Done", call("flow", item="tea"), "Done")
    outer.ask("Go", on_event=answer)
    assert results(server) == ["Answer to How many tea?"]
    outer.ask("Go")
    assert "`ask` asks the user something, and nobody can answer" in results(server)[0]


def test_the_example_flow_is_recorded_and_replayed_as_a_test(workspace, server):
    workspace.write("agents/triage.yaml", (REPOSITORY / "agents/triage.yaml").read_bytes())
    workspace.write(
        "tests/triage.arcli.yaml",
        """
        agent: triage
        cases:
          - name: refund
            turns:
              - {say: I want my money back, expect: {contains: Which order}}
              - {say: "1042", expect: {contains: Sorry}}
        """,
    )
    server.script('{"topic": "refund"}', "Sorry about that.")
    workspace.run("test", "--record")
    assert "Their order: 1042" in server.requests[1]["messages"][0]["content"]
    workspace.run("test")
    assert len(server.requests) == 2


def test_a_test_records_parallel_runs_in_order_and_replays_no_tool(workspace):
    code = (
        f"import time\n{LOG}\ndef slow(item):\n    time.sleep(0.2 * (item == 'a'))\n    log(item)"
    )
    workspace.write("tools.py", code.encode())
    inner = subflow("one", tool_node("slow", ITEM), inputs=ITEM, outputs=ITEM)
    each = node("ParallelMapNode", "each", subflow=inner)
    save(flow(start(iterated_item="array"), each, end(collected_item="array")))
    workspace.write(
        "tests/map.arcli.yaml",
        """
        agent: ../agent.json
        tools: ../tools.py
        cases:
          - inputs: {iterated_item: [a, b]}
            say: Go
            expect: {tools: [slow], output: {collected_item: [a, b]}}
        """,
    )
    workspace.run("test", "--record")
    workspace.run("test")
    assert (workspace / "log").read_text() == "ab"


def test_a_batch_runs_a_flow_that_needs_no_model(workspace):
    save(flow(start(n="integer"), end(n="string")))
    workspace.write("rows.jsonl", '{"n": 1}\n{"n": 2}\n')
    lines = workspace.run("run", "agent.json", "--batch", "rows.jsonl").stdout.splitlines()
    assert [json.loads(line)["output"] for line in lines] == [{"n": "1"}, {"n": "2"}]


def test_a_batch_row_fails_where_the_flow_would_wait(workspace):
    save(_simple())
    workspace.write("rows.jsonl", '{"item": "tea"}\n')
    done = workspace.run("run", "agent.json", "--batch", "rows.jsonl", code=1)
    assert "`ask` asks the user something" in json.loads(done.stdout)["error"]


def test_a_dry_run_shows_each_nodes_prompt(workspace):
    shown = workspace.run("run", REPOSITORY / "agents/triage.yaml", "Late!", "--dry-run").stdout
    assert "── node classify" in shown
    assert "Their order: {{order}}\nTheir message: Late!" in shown
