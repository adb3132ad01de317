"""Swarms and managers with workers, from files that Oracle's SDK wrote."""

import json
from itertools import pairwise

import pytest

from arcli import AgentFailed, Cancelled
from arcli.core.messages import to_json
from tests.support.chats import said
from tests.support.model_server import call, calls, failure
from tests.support.teams import load, managed, member, offered, prompts, sdk, swarm

MODEL = "openai/scripted"
SEND = "send_message"
HANDOFF = "handoff_conversation"


@pytest.fixture
def start(server, workspace):
    return lambda team, **options: load(workspace, team).conversation(model=MODEL, **options)


def send(recipient, message):
    return call(SEND, recipient=recipient, message=message)


def speakers(server):
    return "".join(prompt.removeprefix("You are ")[0] for prompt in prompts(server))


@pytest.mark.parametrize(
    ("mode", "tools"), [("never", {SEND}), ("optional", {SEND, HANDOFF}), ("always", {HANDOFF})]
)
def test_the_mode_decides_the_tools(server, start, mode, tools):
    a, b, c = map(member, "abc")
    server.script("Hello.")
    assert start(swarm(a, (a, b), (b, c), handoff=mode)).ask("hi") == "Hello."
    assert offered(server.requests[0]) == {name: ["b"] for name in tools}
    assert "- b: Knows b." in json.dumps(server.requests[0]["tools"])


def test_a_thread_is_private_and_lasts_across_calls_turns_and_processes(server, start, workspace):
    a, b = map(member, "ab")
    chat = start(swarm(a, (a, b)))
    server.script(send("b", "one"), "1", send("b", "two"), "2", "Done.")
    assert chat.ask("a secret") == "Done."
    assert said(server.requests[2])[-1] == "1"
    stored = json.loads(json.dumps(to_json(chat.messages)))
    server.script(send("b", "three"), "3", "Again.")
    later = load(workspace, swarm(a, (a, b))).conversation(stored, model=MODEL)
    later.ask("more")
    assert said(server.requests[-2]) == ["one", "1", "two", "2", "three"]
    assert json.dumps(to_json(later.messages[-1].team_state)).count("one") == 0


def test_a_recipient_may_message_on_but_neither_back_nor_hand_over(server, start):
    a, b, c = map(member, "abc")
    chat = start(swarm(a, (a, b), (b, a), (b, c), (c, a), (a, c)))
    server.script(
        send("b", "ask c"), send("c", "from b"), "C.", "B.", send("c", "from a"), "C.", "A."
    )
    chat.ask("hi")
    assert speakers(server) == "abcbaca"
    assert [offered(each) for each in server.requests[1:3]] == [{SEND: ["c"]}, {}]
    assert said(server.requests[5]) == ["from a"]


def test_a_handoff_lasts_and_returning_needs_a_reverse_pair(server, start):
    a, b = map(member, "ab")
    chat = start(swarm(a, (a, b)))
    server.script(call(HANDOFF, recipient="b"), "B.", call(HANDOFF, recipient="a"), "Still B.")
    assert [chat.ask("hi"), chat.ask("back")] == ["B.", "Still B."]
    assert speakers(server) == "abbb"
    assert chat.messages[-1].author == "b"


def test_a_bad_call_goes_back_to_the_model(server, start):
    chat = start(managed(member("m"), member("worker")))
    server.script(send("nobody", "x"), call(SEND, recipient="worker"), "Sorry.")
    chat.ask("hi")
    assert "worker" in said(server.requests[1])[-1]
    assert "message" in said(server.requests[2])[-1]
    assert speakers(server) == "mmm"


def test_a_workers_failure_is_a_result_and_the_managers_fails_the_turn(server, start):
    chat = start(managed(member("m"), member("w")))
    server.script(send("w", "x"), failure(400, "Worker down."), failure(400, "Manager down."))
    with pytest.raises(AgentFailed, match="Manager down"):
        chat.ask("hi")
    assert "Worker down" in said(server.requests[2])[-1]


def test_messages_stop_at_fifty_in_a_turn(server, start):
    chat = start(managed(member("m"), member("w")))
    server.script(calls(*[(SEND, {"recipient": "w", "message": "again"})] * 52))
    server.fallback = lambda request: "ok"
    notices = [event.text for event in chat.stream("hi") if event.type == "notice"]
    assert speakers(server).count("w") == 50
    assert notices == ["`m` may not message `w`: a team sends at most 50 messages in a turn."]


def test_a_workers_confirmation_and_client_tool_reach_the_user(server, start):
    locate = sdk("tools").ClientTool(name="locate", description="d", requires_confirmation=True)
    asked = []
    chat = start(
        managed(member("m"), member("w", tools=[locate])),
        approve=lambda request: asked.append(request.tool) or True,
        client_tool=lambda name, arguments: "Oslo",
    )
    server.script(send("w", "where?"), call("locate"), "In Oslo.", "Oslo.")
    chat.ask("hi")
    assert (asked, said(server.requests[2])[-1]) == (["locate"], "Oslo")
    assert offered(server.requests[0]) == {SEND: ["w"]}


def test_inputs_reach_members_by_title_and_the_manager_fills_the_outputs(server, start):
    properties = sdk("property")
    shop = properties.StringProperty(title="shop")
    total = properties.IntegerProperty(title="total")
    manager = member("m", system_prompt="You are m of {{shop}}.", outputs=[total])
    worker = member("w", system_prompt="You are w of {{shop}}.")
    chat = start(managed(manager, worker, inputs=[shop], outputs=[total]), inputs={"shop": "Acme"})
    server.script(send("w", "count"), "3", '{"total": 3}')
    *_, finished = chat.stream("hi")
    assert finished.output == {"total": 3}
    assert prompts(server)[:2] == ["You are m of Acme.", "You are w of Acme."]
    assert finished.usage.input_tokens == 30


def test_a_worker_may_be_a_team_which_keeps_its_own_state(server, start):
    a, b = map(member, "ab")
    chat = start(managed(member("m"), swarm(a, (a, b), name="desk")))
    server.script(send("desk", "one"), call(HANDOFF, recipient="b"), "1", "First.")
    server.script(send("desk", "two"), "2", "Second.")
    assert [chat.ask("hi"), chat.ask("more")] == ["First.", "Second."]
    assert speakers(server) == "mabmmbm"


def test_a_swarm_may_hand_over_to_a_team(server, start):
    a = member("a")
    desk = managed(member("m"), member("w"), name="desk")
    chat = start(swarm(a, (a, desk)))
    server.script(call(HANDOFF, recipient="desk"), send("w", "one"), "1", "First.")
    server.script(send("w", "two"), "2", "Second.")
    assert [chat.ask("hi"), chat.ask("more")] == ["First.", "Second."]
    assert said(server.requests[-2]) == ["one", "1", "two"]
    assert chat.messages[-1].author == "m"


def test_a_team_in_a_flows_node_keeps_its_threads_from_run_to_run(server, start):
    nodes = sdk("flows.nodes")
    team = managed(member("m"), member("w"))
    path = [
        nodes.StartNode(name="s"),
        nodes.AgentNode(name="n", agent=team),
        nodes.EndNode(name="e"),
    ]
    edges = [
        sdk("flows.edges").ControlFlowEdge(name=one.name, from_node=one, to_node=other)
        for one, other in pairwise(path)
    ]
    flow = sdk("flows.flow").Flow
    chat = start(flow(name="flow", start_node=path[0], nodes=path, control_flow_connections=edges))
    for number in "123":
        server.script(send("w", number), f"Got {number}.", f"Done {number}.")
        assert chat.ask("go") == f"Done {number}."
    assert said(server.requests[-2]) == ["1", "Got 1.", "2", "Got 2.", "3"]


def test_cancelling_reaches_a_worker_and_the_conversation_goes_on(server, start):
    chat = start(managed(member("m"), member("w")))

    def cancel_in_the_worker(event):
        if event.type == "text" and event.depth:
            chat.cancel()

    server.script(send("w", "work"), "A long reply.", "Ready.")
    with pytest.raises(Cancelled):
        chat.ask("hi", on_event=cancel_in_the_worker)
    assert chat.ask("well?") == "Ready."
    assert "interrupted" in said(server.requests[-1])[-2]
