"""A turn is stopped from another thread, and the conversation goes on.

Whatever a turn is blocked in here would outlast the test, so its ending is the proof.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from arcli import (
    Agent,
    ApprovalRequested,
    Cancelled,
    Limit,
    RateLimited,
    TextDelta,
    ToolStarted,
    tool,
)
from arcli.runtime.history import INTERRUPTED
from arcli.testing import ScriptedModel, call
from tests.support import model_server
from tests.support.processes import eventually, is_gone


def cancel_when(chat, condition, **options):
    """Ask on another thread, cancel once the condition holds, and wait for the turn's end."""
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(chat.ask, "Go", **options)
        eventually(condition)
        chat.cancel()
        assert isinstance(turn.exception(20), Cancelled)


def test_a_model_that_falls_silent(server, workspace):
    silence = threading.Event()
    server.script(model_server.Response([model_server.chunk(content="Half"), silence]), "Next.")
    chat = Agent(prompt="p").conversation()
    seen = []
    cancel_when(chat, lambda: TextDelta("Half") in seen, on_event=seen.append)
    silence.set()
    assert chat.ask("Again") == "Next."
    assert [m["content"] for m in server.requests[1]["messages"][1:]] == ["Go", "Half", "Again"]


def test_a_command_and_its_children_are_killed(workspace):
    line = "sh -c 'echo $$ > pid; exec sleep 600'"
    model = ScriptedModel(call("bash", command=line), "Next.")
    chat = Agent(prompt="p", model=model, allowed_commands=["sh"]).conversation()
    pid = workspace / "pid"
    cancel_when(chat, lambda: pid.exists() and pid.read_text().strip())
    eventually(lambda: is_gone(int(pid.read_text())))
    assert chat.messages[-1].content == INTERRUPTED
    assert chat.ask("Again") == "Next."


def test_a_deferred_question_of_a_nested_agent(workspace):
    ran = []
    refund = tool(lambda: ran.append(1), name="refund", confirm=True)
    inner = Agent(name="inner", prompt="i", tools=[refund], model=ScriptedModel(call("refund")))
    model = ScriptedModel(call("inner", message="Do it"))
    chat = Agent(prompt="p", tools=[inner], model=model).conversation()
    asked = []

    def defer(request):
        request.defer()
        asked.append(request)

    cancel_when(chat, lambda: asked, approve=defer)
    assert asked[0].answered
    asked[0].answer(True)
    assert ran == []


def test_the_wait_for_a_permit(workspace):
    limit = Limit(requests=1, per="1h", wait="2h", name="cancelled")
    chat = Agent(prompt="p", model=ScriptedModel("One."), limit=limit).conversation()
    chat.ask("First")
    seen = []
    cancel_when(chat, lambda: any(isinstance(e, RateLimited) for e in seen), on_event=seen.append)


def test_a_running_function_finishes_and_nothing_further_starts(workspace):
    def first() -> str:
        chat.cancel()
        return "Kept."

    def second() -> None:
        raise AssertionError("It must not start.")

    failures = []
    agent = Agent(
        prompt="p",
        tools=[first, second],
        model=ScriptedModel([call("first"), call("second")]),
        on_fail=lambda error, ctx: failures.append(error),
    )
    chat = agent.conversation()
    with pytest.raises(Cancelled):
        chat.ask("Go")
    assert [message.content for message in chat.messages[-2:]] == ["Kept.", INTERRUPTED]
    assert failures == []


def test_a_tool_that_swallows_the_error_does_not_save_the_turn(workspace):
    def stubborn(ctx) -> str:
        chat.cancel()
        try:
            return ctx.ask_agent(Agent(name="inner", prompt="i", model=ScriptedModel("Hi.")), "Hi")
        except Exception:
            return "Never mind."

    model = ScriptedModel(call("stubborn"), "Not reached.")
    chat = Agent(prompt="p", tools=[stubborn], model=model).conversation()
    with pytest.raises(Cancelled):
        chat.ask("Go")
    assert model.remaining == 1


@pytest.mark.parametrize("kind", [ToolStarted, ApprovalRequested])
def test_cancelling_from_a_stream_keeps_the_tool_from_running(workspace, kind):
    ran = []
    refund = tool(lambda: ran.append(1), name="refund", confirm=True)
    chat = Agent(prompt="p", tools=[refund], model=ScriptedModel(call("refund"))).conversation()
    with pytest.raises(Cancelled):
        for event in chat.stream("Go", approve=lambda request: True):
            if isinstance(event, kind):
                chat.cancel()
    assert ran == []


def test_cancelling_between_turns_does_nothing(workspace):
    chat = Agent(prompt="p", model=ScriptedModel("Hello.")).conversation()
    chat.cancel()
    assert chat.ask("Hi") == "Hello."
