"""Calls overlap where their tools allow it. A barrier that all must reach is the proof."""

import asyncio
import threading

import pytest

from arcli import Agent, Cancelled, ToolFinished, ToolStarted, load_agent, tool
from arcli.runtime.history import INTERRUPTED
from arcli.testing import ScriptedModel, call
from arcli.tools.files import FILE_TOOLS

pytestmark = pytest.mark.usefixtures("workspace")


def conversation(tools, calls, **fields):
    model = ScriptedModel(calls, "Done.")
    return Agent(prompt="p", tools=tools, model=model, **fields).conversation()


def results(chat):
    return [message.content for message in chat.messages if message.role == "tool"]


def test_four_calls_overlap_and_their_results_keep_the_order_of_the_calls():
    finished = [threading.Event() for _ in range(5)]
    finished[4].set()

    @tool(parallel=True)
    def step(number: int) -> int:
        assert finished[number + 1].wait(20)
        return number

    def listen(event):
        threads.add(threading.get_ident())
        if isinstance(event, ToolStarted | ToolFinished):
            order.append(event.arguments["number"])
        if isinstance(event, ToolFinished):
            finished[event.arguments["number"]].set()

    order = []
    threads = set()
    chat = conversation([step], [call("step", number=number) for number in range(4)])
    chat.ask("Go", on_event=listen)
    assert results(chat) == ["0", "1", "2", "3"]
    assert order == [0, 1, 2, 3, 3, 2, 1, 0]
    assert threads == {threading.get_ident()}


def test_async_tools_overlap_on_the_callers_loop():
    async def main():
        barrier = asyncio.Barrier(3)

        @tool(parallel=True, timeout=20)
        async def meet() -> str:
            await barrier.wait()
            return "Met."

        chat = conversation([meet], [call("meet")] * 3)
        await chat.ask_async("Go")
        return [result.split("\n")[0] for result in results(chat)]

    assert asyncio.run(main()) == ["Met."] * 3


def test_only_neighbours_that_say_so_leave_the_callers_thread():
    def where() -> bool:
        return threading.current_thread() is threading.main_thread()

    tools = [tool(where, name="read", parallel=True), tool(where, name="write")]
    names = ["read", "read", "write", "write", "read"]
    chat = conversation(tools, [call(name) for name in names])
    chat.ask("Go")
    assert results(chat) == ["false", "false", "true", "true", "true"]


def test_of_the_file_tools_only_those_that_read_are_parallel():
    parallel = {name for name, each in FILE_TOOLS.items() if each.parallel}
    assert parallel == {"read_file", "list_files", "search_files"}


def test_the_earliest_calls_break_wins():
    second_has_broken = threading.Event()

    @tool(parallel=True)
    def stop(text: str, ctx) -> None:
        try:
            if text == "first":
                assert second_has_broken.wait(20)
            ctx.break_with(text)
        finally:
            second_has_broken.set()

    calls = [call("stop", text="first"), call("stop", text="second")]
    assert conversation([stop], calls).ask("Go") == "first"


def test_cancelling_keeps_the_results_that_are_in():
    @tool(parallel=True)
    async def fetch(hang: bool) -> str:
        await asyncio.sleep(600 * hang)
        return "Fetched."

    def listen(event):
        if isinstance(event, ToolFinished):
            chat.cancel()

    chat = conversation([fetch], [call("fetch", hang=True), call("fetch", hang=False)])
    with pytest.raises(Cancelled):
        chat.ask("Go", on_event=listen)
    assert results(chat) == [INTERRUPTED, "Fetched."]


def test_agents_run_side_by_side_and_their_approvals_reach_the_stream(workspace):
    workspace.write(
        "agents/code.py",
        """
        import threading
        barrier = threading.Barrier(2, timeout=20)
        def pay() -> str:
            barrier.wait()
            return "Paid."
        """,
    )
    workspace.write(
        "agents/clerk.yaml", "prompt: c\ntools: [{function: code.py:pay, confirm: true}]"
    )
    path = workspace.write("agents/boss.yaml", "prompt: b\ntools: [{agent: clerk, parallel: true}]")

    def reply(request):
        last = request.messages[-1]
        if last.role == "tool":
            return last.content
        if request.messages[0].content == "c":
            return call("pay")
        return [call("clerk", message="One"), call("clerk", message="Two")]

    with ScriptedModel(*[reply] * 6):
        chat = load_agent(path).conversation()
        for event in chat.stream("Go"):
            if event.type == "approval_requested":
                event.answer(True)
    assert results(chat) == ["Paid.", "Paid."]


def test_the_terminal_shows_each_result_under_its_own_call(workspace, server):
    from tests.support.model_server import calls

    workspace.write(
        "agents/code.py",
        """
        import threading, time
        fast_is_done = threading.Event()
        def race(name: str) -> str:
            if name == "slow":
                fast_is_done.wait(20)
                time.sleep(0.1)
            fast_is_done.set()
            return name.upper()
        """,
    )
    workspace.write("agents/a.yaml", "prompt: p\ntools: [{function: code.py:race, parallel: true}]")
    server.script(calls(("race", {"name": "slow"}), ("race", {"name": "fast"})), "Done.")
    shown = workspace.run("run", "a", "Go").stderr
    places = [shown.index(text) for text in ("slow", "SLOW", "fast", "FAST")]
    assert places == sorted(places)
