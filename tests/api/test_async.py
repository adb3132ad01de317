import asyncio
import threading
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass

import pytest

from arcli import Agent, AgentFailed, ApprovalRequested, Cancelled, ModelStarted, tool
from arcli.testing import ScriptedModel, call
from tests.support import model_server

pytestmark = pytest.mark.usefixtures("workspace")

tenant = ContextVar("tenant")


def echoing(*tools, first):
    model = ScriptedModel(first, lambda request: request.messages[-1].content)
    return Agent(prompt="p", tools=tools, model=model)


def test_async_tools_are_awaited_on_the_callers_loop_with_its_variables():
    async def main():
        loop = asyncio.get_running_loop()
        tenant.set("acme")

        async def where() -> str:
            return f"{asyncio.get_running_loop() is loop} {tenant.get()}"

        return await echoing(where, first=call("where")).ask_async("Go")

    assert asyncio.run(main()) == "True acme"


def test_more_turns_overlap_than_an_executor_has_threads():
    barrier = threading.Barrier(60, timeout=60)

    def meet() -> str:
        barrier.wait()
        return "Met."

    async def main():
        turns = [echoing(meet, first=call("meet")).ask_async("Go") for _ in range(60)]
        return set(await asyncio.gather(*turns))

    assert asyncio.run(main()) == {"Met."}


def test_cancelling_the_task_cancels_an_async_tool_and_the_conversation_goes_on():
    async def main():
        started = asyncio.Event()
        stopped = asyncio.Event()

        async def hang() -> None:
            started.set()
            try:
                await asyncio.sleep(600)
            finally:
                stopped.set()

        chat = echoing(hang, first=call("hang")).conversation()
        turn = asyncio.create_task(chat.ask_async("Go"))
        await started.wait()
        turn.cancel()
        with pytest.raises(asyncio.CancelledError):
            await turn
        await stopped.wait()
        return await chat.ask_async("Again")

    assert asyncio.run(main()) == "Again"


def test_the_next_turn_waits_for_a_plain_function_of_a_cancelled_one():
    release = threading.Event()

    def slow() -> str:
        release.wait(60)
        return "Kept."

    async def main():
        chat = echoing(slow, first=call("slow")).conversation()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(chat.ask_async("Go"), 1)
        asyncio.get_running_loop().call_later(0.1, release.set)
        await chat.ask_async("Again")
        return [message.content for message in chat.messages[2:]]

    assert asyncio.run(main()) == ["Kept.", "Again", "Again"]


def test_cancel_ends_a_stream_with_cancelled(server):
    silence = threading.Event()
    server.script(model_server.Response([silence]))

    async def main():
        chat = Agent(prompt="p").conversation()
        async for event in chat.stream_async("Go"):
            if isinstance(event, ModelStarted):
                asyncio.get_running_loop().call_later(0.1, chat.cancel)

    with pytest.raises(Cancelled):
        asyncio.run(main())
    silence.set()


def test_closing_a_stream_calls_the_model_no_more():
    agent = echoing(tool(lambda: "x", name="step"), first=call("step"))

    async def main():
        async with aclosing(agent.stream_async("Go")) as events:
            async for event in events:
                if event.type == "tool_finished":
                    break

    asyncio.run(main())
    assert agent.model.remaining == 1


@pytest.mark.parametrize("on_the_event", [True, False])
def test_an_approval_may_await(on_the_event):
    agent = echoing(tool(lambda: "Paid.", name="pay", confirm=True), first=call("pay"))

    async def ask_the_user(request):
        await asyncio.sleep(0.01)
        return True

    async def main():
        if not on_the_event:
            return await agent.ask_async("Go", approve=ask_the_user)
        async for event in agent.stream_async("Go"):
            if isinstance(event, ApprovalRequested):
                event.answer(await ask_the_user(event))
        return event.text

    assert asyncio.run(main()) == "Paid."


@dataclass
class Trip:
    city: str


def test_typed_calls_on_an_agent_and_on_a_conversation():
    model = ScriptedModel({"city": "Porto"}, {"city": "Faro"}, {"city": "Braga"})
    agent = Agent(prompt="Near {{city}}.", inputs=Trip, output=Trip, model=model)
    chat = agent.conversation()
    assert asyncio.run(agent.call_async(Trip("Gaia"))) == Trip("Porto")
    assert asyncio.run(chat.call_async(Trip("Olhão"))) == Trip("Faro")
    assert chat.call(Trip("Guimarães")) == Trip("Braga")
    assert model.requests[2].messages[0].content.startswith("Near Guimarães.")
    assert len(chat.messages) == 4


def test_a_failure_is_raised_after_its_event():
    async def main(seen):
        async for event in Agent(prompt="p", model=ScriptedModel(OSError("Down"))).stream_async(
            "Go"
        ):
            seen.append(event.type)

    seen = []
    with pytest.raises(AgentFailed, match="Down"):
        asyncio.run(main(seen))
    assert seen[-1] == "run_failed"


@pytest.mark.parametrize("in_thread", [True, False])
def test_an_async_tool_asks_an_agent_through_a_thread(in_thread):
    inner = echoing(tool(lambda: "Paid.", name="pay", confirm=True), first=call("pay"))

    async def delegate(ctx) -> str:
        if in_thread:
            return await asyncio.to_thread(ctx.ask_agent, inner, "Pay")
        return ctx.ask_agent(inner, "Pay")

    model = ScriptedModel(call("delegate"), lambda request: request.messages[-1].content)
    outer = Agent(name="outer", prompt="o", tools=[delegate], model=model)
    answer = asyncio.run(outer.ask_async("Go", approve=lambda request: True))
    assert ("Paid." if in_thread else "asyncio.to_thread") in answer
