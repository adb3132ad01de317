"""A program answers a turn's questions: with `approve=`, `client_tool=`, or on the event."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from arcli import Agent, ApprovalRequested, SetupError, ToolFinished, load_agent, tool
from arcli.testing import ScriptedModel, call
from tests.support.agent_spec import save


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def clerk(refunds, workspace):
    def refund(order: int) -> str:
        refunds.append(order)
        return "Refunded."

    model = ScriptedModel(call("refund", order=7), lambda request: request.messages[-1].content)
    return Agent(name="clerk", prompt="c", tools=[tool(refund, confirm=True)], model=model)


def boss_with(*tools, first, **fields):
    model = ScriptedModel(first, lambda request: request.messages[-1].content)
    return Agent(name="boss", prompt="b", tools=tools, model=model, **fields)


def test_approve_sees_the_call_and_decides(clerk, refunds):
    asked = []
    assert clerk.ask("Go", approve=lambda request: asked.append(request) or True) == "Refunded."
    (request,) = asked
    assert (request.tool, request.arguments) == ("refund", {"order": 7})
    assert '"order": 7' in request.detail
    assert refunds == [7]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "nobody can be asked"),
        ({"approve": lambda request: False}, "the user said no"),
        ({"approve": lambda request: None}, "nobody can be asked"),
        ({"approve": lambda request: request.answer(False, "over the limit")}, "over the limit"),
    ],
)
def test_anything_but_true_denies(clerk, refunds, options, reason):
    assert reason in clerk.ask("Go", **options)
    assert refunds == []


def test_text_is_no_answer_and_the_programs_error_is_its_own(clerk, refunds):
    with pytest.raises(TypeError, match="True or False, not 'no'"):
        clerk.ask("Go", approve=lambda request: "no")
    assert refunds == []


def test_a_request_wins_over_its_conversation(clerk):
    chat = clerk.conversation(approve=lambda request: False)
    assert chat.ask("Go", approve=lambda request: True) == "Refunded."


def test_an_agent_that_is_a_tool(clerk):
    boss = boss_with(clerk, first=call("clerk", message="Refund 7"))
    depths = []
    assert boss.ask("Go", approve=lambda r: depths.append(r.depth) or True) == "Refunded."
    assert depths == [1]


def directly(ask):
    return ask()


def on_the_tools_own_thread(ask):
    with ThreadPoolExecutor() as pool:
        return pool.submit(ask).result()


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("how", [directly, on_the_tools_own_thread])
def test_an_agent_that_a_tool_asks(clerk, how, timeout):
    def delegate(ctx) -> str:
        return how(lambda: ctx.ask_agent(clerk, "Refund 7"))

    boss = boss_with(delegate, first=call("delegate"), tool_timeout=timeout)
    assert boss.ask("Go", approve=lambda request: True) == "Refunded."


def test_a_stream_answers_on_the_event_also_inside_ask_agent(clerk, refunds):
    def delegate(ctx) -> str:
        return ctx.ask_agent(clerk, "Refund 7")

    events = []
    for event in boss_with(delegate, first=call("delegate")).stream("Go"):
        events.append(event)
        if isinstance(event, ApprovalRequested):
            assert refunds == []
            event.answer(True)
    assert events[-1].text == "Refunded."
    inner, outer = (event for event in events if isinstance(event, ToolFinished))
    assert (inner.parent_run_id, inner.parent_call_id) == (outer.run_id, outer.call_id)
    assert (outer.parent_run_id, inner.run_id != outer.run_id) == ("", True)


def test_a_deferred_question_is_answered_from_another_thread(clerk):
    def later(request):
        request.defer()
        threading.Timer(0.05, request.answer, [True]).start()

    assert clerk.ask("Go", approve=later) == "Refunded."


def test_an_unattended_agent_asks_nothing_for_its_children_either(clerk):
    boss = boss_with(clerk, first=call("clerk", message="Refund 7"), human_in_the_loop=False)
    seen = []
    assert "unattended" in boss.ask("Go", approve=lambda request: True, on_event=seen.append)
    assert not any(isinstance(event, ApprovalRequested) for event in seen)


def test_confirm_on_an_agent_tool_asks_before_the_agent_runs(workspace):
    workspace.write("agents/inner.yaml", "prompt: i")
    path = workspace.write("agents/outer.yaml", "prompt: o\ntools: [{agent: inner, confirm: true}]")
    with ScriptedModel(call("inner", message="Hi"), "Done.") as model:
        load_agent(path).ask("Go", approve=lambda request: False)
    assert [request.messages[0].content for request in model.requests] == ["o", "o"]
    assert model.requests[1].messages[-1].content.startswith("Not approved")


def test_no_program_can_grant_what_needs_a_person(workspace):
    workspace.write(".env", "A=1")
    model = ScriptedModel(call("read_file", path=".env"), lambda r: r.messages[-1].content)
    agent = Agent(prompt="p", tools=["read_file"], model=model)
    for event in agent.stream("Go", approve=lambda request: True):
        if isinstance(event, ApprovalRequested):
            event.answer(True)
    assert "only a person" in event.text


@pytest.fixture
def with_client_tool(workspace):
    location = {
        "component_type": "ClientTool",
        "name": "locate",
        "inputs": [{"title": "precise", "type": "boolean"}],
        "outputs": [{"title": "floor", "type": "integer"}],
    }
    llm = {"component_type": "OpenAiConfig", "name": "m", "model_id": "m"}
    spec = {
        "component_type": "Agent",
        "id": "a",
        "name": "a",
        "system_prompt": "p",
        "llm_config": llm,
    }
    agent = load_agent(save({**spec, "tools": [location]}))
    model = ScriptedModel(call("locate", precise=True), lambda r: r.messages[-1].content)
    return lambda **options: agent.ask("Where am I?", model=model, **options)


def test_client_tool_gives_the_result(with_client_tool):
    seen = []
    assert with_client_tool(client_tool=lambda *call: seen.append(call) or 3) == "3"
    assert seen == [("locate", {"precise": True})]


@pytest.mark.parametrize(
    ("client_tool", "told"),
    [
        (lambda name, arguments: "upstairs", "breaks its declared outputs"),
        (lambda name, arguments: 1 / 0, "The tool failed: ZeroDivisionError"),
        (None, "nobody answered"),
    ],
)
def test_the_model_hears_what_is_wrong_with_a_client_tool(with_client_tool, client_tool, told):
    assert told in with_client_tool(client_tool=client_tool)


def test_mistakes_in_options_are_named_before_the_turn(clerk):
    with pytest.raises(TypeError, match="Did you mean `approve`"):
        clerk.stream("Go", aprove=print)
    with pytest.raises(SetupError, match=r"does not take \(name, arguments\)"):
        clerk.conversation(client_tool=lambda name: 1)
    assert clerk.model.requests == []
