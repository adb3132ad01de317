"""`stream` behaves as a plain generator would."""

import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar

import pytest
from starlette.concurrency import iterate_in_threadpool

from arcli import Agent, AgentFinished, ToolStarted
from arcli.testing import ScriptedModel, call

tenant = ContextVar("tenant")


def agent_with(function):
    model = ScriptedModel(call(function.__name__), lambda request: request.messages[-1].content)
    return Agent(prompt="p", tools=[function], model=model)


def use_the_callers_connection():
    def query() -> str:
        return f"{database.execute('SELECT 7').fetchone()[0]} {tenant.get()}"

    tenant.set("acme")
    with closing(sqlite3.connect(":memory:")) as database:
        return list(agent_with(query).stream("Go"))[-1].text


def test_tools_run_on_the_callers_thread_and_see_its_variables(workspace):
    assert use_the_callers_connection() == "7 acme"
    with ThreadPoolExecutor() as pool:
        assert pool.submit(use_the_callers_connection).result() == "7 acme"


def test_nothing_advances_between_events_and_closing_interrupts(workspace):
    ran = []

    def work() -> None:
        ran.append(1)

    chat = agent_with(work).conversation()
    events = chat.stream("Go")
    next(event for event in events if isinstance(event, ToolStarted))
    with pytest.raises(RuntimeError, match="middle of a turn"):
        chat.ask("Too early")
    events.close()
    assert ran == []
    assert "interrupted" in chat.messages[-1].content
    assert chat.ask("Again") == "Again"


def test_a_stream_that_is_dropped_frees_its_conversation(workspace):
    chat = Agent(prompt="p", model=ScriptedModel("Hello.")).conversation()
    next(chat.stream("Go"))
    assert chat.ask("Hi") == "Hello."


def test_two_streams_can_be_read_in_step(workspace):
    first, second = (Agent(prompt="p", model=ScriptedModel(text)).stream("Go") for text in "ab")
    *_, last = zip(first, second, strict=True)
    assert [event.text for event in last] == ["a", "b"]


def test_each_step_may_be_a_job_for_another_thread(workspace):
    events = Agent(prompt="p", model=ScriptedModel("Hello.")).stream("Go")
    seen = []
    # The pools stay open, so that no thread's identity is used twice.
    pools = [ThreadPoolExecutor(1) for _ in range(10)]
    for pool in pools:
        seen.append(pool.submit(next, events, None).result())
    assert [event.text for event in seen if isinstance(event, AgentFinished)] == ["Hello."]


def test_starlette_can_stream_it(workspace):
    def body(text):
        for event in Agent(prompt="p", model=ScriptedModel(text)).stream("Go"):
            yield getattr(event, "text", "")

    async def read(text):
        return [piece async for piece in iterate_in_threadpool(body(text))][-1]

    async def many():
        return await asyncio.gather(*map(read, "abcdefgh"))

    assert asyncio.run(many()) == list("abcdefgh")


def test_a_stream_that_changes_threads_otherwise_says_so(workspace):
    events = Agent(prompt="p", model=ScriptedModel("Hello.")).stream("Go")
    next(events)
    with ThreadPoolExecutor() as pool, pytest.raises(RuntimeError, match="stream_async"):
        pool.submit(next, events).result()


def test_listeners_are_called_on_the_turns_thread(workspace):
    inner = Agent(name="inner", prompt="i", model=ScriptedModel("Hi."))

    def delegate(ctx) -> str:
        return ctx.ask_agent(inner, "Hello")

    threads = {}
    agent = Agent(
        prompt="p", tools=[delegate], tool_timeout=60, model=ScriptedModel(call("delegate"), "Ok.")
    )
    agent.ask("Go", on_event=lambda event: threads.update({threading.get_ident(): event.depth}))
    assert list(threads) == [threading.get_ident()]
