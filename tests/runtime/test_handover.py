"""`handoffs`, `next_agent` and `ctx.hand_over`."""

import json

import pytest

from arcli import Agent, AgentFailed, Agents, Context, DefinitionError, SetupError, load_agent, tool
from arcli.core.messages import to_json
from tests.support.chats import said
from tests.support.model_server import call, calls, failure
from tests.support.teams import offered, prompts

CARD = "4111111111111111"

pytestmark = pytest.mark.usefixtures("workspace")


def agent(name, **fields):
    return Agent(name=name, **{"prompt": name, **fields})


def handoff(recipient):
    return call("handoff_conversation", recipient=recipient)


def hand_overs(events):
    return [(event.agent, event.to) for event in events if event.type == "handed_over"]


def test_the_target_answers_in_the_same_turn_and_keeps_later_ones(server):
    billing = agent("billing", description="Invoices.", handoffs=["triage"])
    chat = agent("triage", handoffs=[billing]).conversation()
    server.script(handoff("billing"), "Paid.", "Yes.", handoff("triage"), "Hello.", "Bye.")
    events = list(chat.stream("my bill"))
    assert hand_overs(events) == [("triage", "billing")]
    assert "".join(e.text for e in events if e.type == "text" and not e.depth) == "Paid."
    assert [e.type for e in events].count("agent_finished") == 1
    assert "- billing: Invoices." in json.dumps(server.requests[0]["tools"])
    assert [chat.ask(text) for text in ("sure?", "other", "bye")] == ["Yes.", "Hello.", "Bye."]
    assert prompts(server) == ["triage", "billing", "billing", "billing", "triage", "triage"]
    assert said(server.requests[1])[0] == "my bill"
    answers = [m for m in chat.messages if m.role == "assistant" and m.content]
    assert [m.author for m in answers] == ["billing", "billing", "triage", "triage"]


def test_a_history_that_went_through_json_goes_on_with_the_target(server):
    triage = agent("triage", handoffs=[agent("billing")])
    chat = triage.conversation()
    server.script(handoff("billing"), "Paid.", "Yes.")
    chat.ask("my bill")
    triage.conversation(json.loads(json.dumps(to_json(chat.messages)))).ask("sure?")
    assert prompts(server)[-1] == "billing"


def test_a_handoff_holds_although_the_target_failed(server):
    chat = agent("triage", handoffs=[agent("billing")]).conversation()
    server.script(handoff("billing"), failure(400), "Paid.")
    with pytest.raises(AgentFailed):
        chat.ask("my bill")
    assert chat.ask("well?") == "Paid."
    assert prompts(server)[-1] == "billing"


def test_a_saved_route_reaches_only_what_the_agent_lists_now(server):
    chat = agent("triage", handoffs=[agent("admin")]).conversation()
    server.script(handoff("admin"), "Done.", "No.", "Still no.")
    chat.ask("hi")
    later = agent("triage", handoffs=[agent("billing")]).conversation(chat.messages)
    for notices in (1, 0):
        assert [e.type for e in later.stream("again")].count("notice") == notices
    assert prompts(server)[2:] == ["triage", "triage"]


def test_calls_after_the_handoff_are_not_run_and_no_tool_is_lent(server):
    ran = []

    def lookup() -> str:
        """Look."""
        ran.append("lookup")
        return "found"

    def refund() -> str:
        """Pay."""
        ran.append("refund")
        return "paid"

    triage = agent("triage", tools=[lookup], handoffs=[agent("billing", tools=[refund])])
    server.script(
        call("refund"),
        calls(("handoff_conversation", {"recipient": "billing"}), ("lookup", {})),
        call("lookup"),
        "ok",
    )
    triage.ask("hi")
    assert ran == []
    assert list(offered(server.requests[-1])) == ["refund"]
    results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert "handed over first" in results[2]
    assert "no tool named `lookup`" in results[3]


def test_commands_are_not_lent(server, workspace):
    first = agent("first", allowed_commands=["touch"], handoffs=[agent("second", tools=["bash"])])
    server.script(handoff("second"), call("bash", command="touch made"), "ok")
    statuses = [e.status for e in first.stream("hi") if e.type == "tool_finished"]
    assert statuses == ["ok", "refused"]
    assert not (workspace / "made").exists()


def test_an_unlisted_recipient_is_told_the_valid_names(server):
    server.script(handoff("admin"), "ok")
    agent("triage", handoffs=[agent("billing")]).ask("hi")
    assert prompts(server) == ["triage", "triage"]
    assert "billing" in said(server.requests[1])[-1]


def test_next_agent_reads_the_reply_and_the_next_request_starts_anew(server):
    chat = agent("writer", next_agent=agent("proofreader")).conversation()
    server.script("Teh draft.", "The draft.", "Teh end.", "The end.")
    assert [chat.ask("write"), chat.ask("finish")] == ["The draft.", "The end."]
    assert prompts(server) == ["writer", "proofreader"] * 2
    roles = [message["role"] for message in server.requests[1]["messages"]]
    assert roles == ["system", "user", "assistant", "user"]
    assert said(server.requests[1])[:2] == ["write", "Teh draft."]


def test_the_last_hand_over_wins_and_the_target_gets_the_context(server):
    def route(text, ctx):
        ctx.hand_over("wrong")
        ctx.hand_over("right")
        return text

    right = agent("right", prompt=lambda ctx: f"right {ctx.get(int)}")
    group = Agents(agent("first", filter_output=[route], next_agent="wrong"), agent("wrong"), right)
    server.script("one", "two")
    assert group["first"].ask("hi", context=[7]) == "two"
    assert prompts(server) == ["first", "right 7"]


def test_handing_over_at_once_from_a_filter_skips_no_other_filter(server):
    def route(text, ctx):
        ctx.hand_over(agent("billing"), now=True)

    def mask(text, ctx):
        return text.replace(CARD, "[card]")

    server.script("Paid.")
    assert agent("triage", filter_input=[route, mask]).ask(f"pay {CARD}") == "Paid."
    assert prompts(server) == ["billing"]
    assert said(server.requests[0]) == ["pay [card]"]


@pytest.mark.parametrize("place", ["tool", "prompt", "on_fail"])
def test_handing_over_at_once_adds_no_reply(server, place):
    def leave(ctx: Context) -> str:
        """Leave."""
        ctx.hand_over(agent("second"), now=True)

    fields, script = {
        "tool": ({"tools": [leave]}, [call("leave")]),
        "prompt": ({"prompt": leave}, []),
        "on_fail": ({"on_fail": lambda error, ctx: leave(ctx)}, [failure(400)]),
    }[place]
    server.script(*script, "Here.")
    chat = agent("first", **fields).conversation()
    chat.ask("hi")
    assert [m.content for m in chat.messages if m.role != "tool" and m.content] == ["hi", "Here."]
    assert prompts(server)[-1] == "second"


def test_both_the_asked_agent_and_the_speaker_filter_the_message(server):
    billing = agent("billing", filter_input=[lambda text, ctx: text.upper()])
    mask = [lambda text, ctx: text.replace(CARD, "[card]")]
    chat = agent("triage", handoffs=[billing], filter_input=mask).conversation()
    server.script(handoff("billing"), "One.", "Two.")
    chat.ask("hi")
    chat.ask(f"pay {CARD}")
    sent = said(server.requests[-1])
    assert (sent[0], sent[-1]) == ("HI", "PAY [CARD]")


def test_a_message_that_the_targets_filter_stopped_never_reaches_its_model(server):
    def guard(text, ctx):
        return ctx.break_with("No cards.") if CARD in text else text

    chat = agent("triage", handoffs=[agent("billing", filter_input=[guard])]).conversation()
    server.script(handoff("billing"), "Fine.")
    assert [chat.ask(CARD), chat.ask("sorry")] == ["No cards.", "Fine."]
    assert CARD not in json.dumps(server.requests[1])


def test_a_guards_reply_is_not_passed_to_next_agent(server):
    guard = [lambda text, ctx: ctx.break_with("No.")]
    assert agent("first", filter_input=guard, next_agent=agent("second")).ask("hi") == "No."


def test_a_targets_retry_does_not_repeat_the_first_agent(server):
    def insist(text, ctx):
        return ctx.retry() if text == "bad" else text

    server.script("Draft.", "bad", "good")
    assert agent("a", next_agent=agent("b", filter_output=[insist])).ask("hi") == "good"
    assert prompts(server) == ["a", "b", "b"]
    assert said(server.requests[2]) == said(server.requests[1])


def test_inputs_pass_by_name_and_the_output_is_the_last_speakers(server):
    second = agent("second", prompt="For {{shop}}", inputs={"shop": str}, output={"type": "array"})
    first = agent("first", inputs={"shop": str, "other": int}, next_agent=second)
    server.script("Draft.", "[1]")
    *_, finished = first.stream("hi", inputs={"shop": "Acme", "other": 1})
    assert (prompts(server)[1], finished.output, finished.agent) == ("For Acme", [1], "first")


def test_exactly_twenty_hand_overs_and_then_the_reply_stands(server):
    server.fallback = lambda request: f"reply {len(server.requests)}"
    events = list(agent("echo", next_agent="echo").stream("hi"))
    assert len(hand_overs(events)) == 20
    assert events[-1].text == "reply 21"
    (notice,) = [event.text for event in events if event.type == "notice"]
    assert "`echo` may not hand over to `echo`: a turn has at most 20" in notice


def test_models_that_pass_the_conversation_back_and_forth_are_stopped(server):
    server.fallback = lambda request: handoff(offered(request)["handoff_conversation"][0])
    with pytest.raises(AgentFailed, match="`a` may not hand over to `b`.* at most 20"):
        agent("a", handoffs=[agent("b", handoffs=["a"])]).ask("hi")


def test_an_unknown_target_leaves_the_reply_with_a_warning(server):
    server.script("Mine.")
    events = list(agent("first", next_agent="nobody").stream("hi"))
    assert events[-1].text == "Mine."
    assert ["no agent named `nobody`" in e.text for e in events if e.type == "notice"] == [True]


def test_an_agent_that_is_a_tool_hands_nothing_over(server):
    helper = agent("helper", handoffs=[agent("x")], next_agent=agent("y"))
    server.script(call("helper", message="help"), "Helped.", "Done.")
    assert agent("boss", tools=[helper]).ask("hi") == "Done."
    assert prompts(server) == ["boss", "helper", "boss"]
    assert offered(server.requests[1]) == {}


def test_a_speakers_settings_hold_only_while_it_speaks(server):
    heard = []
    pay = tool(lambda: "paid", name="pay", description="Pay.", confirm=True)
    third = agent("c", tools=[pay])
    second = agent("b", tools=[pay], human_in_the_loop=False, on_event=heard.append, next_agent=third)
    server.script("A.", call("pay"), "B.", call("pay"), "C.")
    events = list(agent("a", next_agent=second).stream("hi", approve=lambda request: True))
    assert [e.status for e in events if e.type == "tool_finished"] == ["refused", "ok"]
    assert [e.text for e in heard if e.type == "text"] == ["B."]


def test_the_asked_agents_budget_covers_every_speaker(server):
    model = {"name": "openai/gpt-4.1"}
    server.fallback = lambda request: "again"
    looping = agent("b", model=model, next_agent="b")
    with pytest.raises(AgentFailed, match="max_cost"):
        agent("a", model=model, max_cost=0.0001, next_agent=looping).ask("hi")
    assert len(server.requests) == 2


def test_wrong_entries_are_refused(server):
    with pytest.raises(SetupError, match="`handoffs` cannot hold 3"):
        agent("a", handoffs=[3])
    with pytest.raises(AgentFailed, match="Two of the `handoffs` of `a` are named `agent`"):
        agent("a", handoffs=[Agent(prompt="x"), Agent(prompt="y")]).ask("hi")


def test_yaml_names_agents_beside_it(server, workspace):
    path = workspace.write("desk/triage.yaml", "prompt: triage\nhandoffs: [billing.yaml]")
    workspace.write("desk/billing.yaml", "prompt: billing\nnext_agent: proofreader")
    workspace.write("desk/proofreader.yaml", "prompt: proofreader")
    server.script(handoff("billing"), "Payed.", "Paid.")
    assert load_agent(path).ask("hi") == "Paid."


def test_names_are_checked_on_loading(workspace):
    workspace.write("agents/billing.yaml", "prompt: p")
    text = "prompt: Send biling questions on.\nhandoffs:\n  - billing\n  - biling\nnext_agent: nobody"
    with pytest.raises(DefinitionError) as caught:
        load_agent(workspace.write("agents/triage.yaml", text))
    problems = caught.value.diagnostics
    assert [(each.line, each.code) for each in problems] == [
        (4, "agent-not-found"),
        (5, "agent-not-found"),
    ]
    assert "billing" in problems[0].remedy


def test_a_group_warns_of_two_agents_with_one_name(recwarn):
    Agents(Agent(prompt="x"), Agent(prompt="y"))
    assert not recwarn
    with pytest.warns(UserWarning, match="2 agents are named 'a'"):
        Agents(agent("a"), agent("a"))
