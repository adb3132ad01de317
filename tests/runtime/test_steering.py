"""Filters, limits, `on_fail`, `retry` and `break_with`."""

import json
from itertools import count

import pytest

from arcli import Agent, AgentFailed, Context, Limit, ModelError, RateLimitTimeout, load_agent
from tests.support.model_server import Response, call, calls, chunk, ending, failure

CARD = "4111111111111111"
_names = count()


@pytest.fixture(autouse=True)
def _agreeable(server, workspace):
    server.fallback = lambda request: "ok"


def mask(text, ctx):
    return text.replace(CARD, "[card]")


def test_filters_run_in_order_and_removed_input_never_returns(server):
    shout = lambda text, ctx: text.upper()  # noqa: E731
    agent = Agent(prompt="For {{note}}", inputs={"note": str}, filter_input=[mask, shout])
    chat = agent.conversation(inputs={"note": f"card {CARD}"})
    chat.ask(f"pay with {CARD}")
    chat.ask("again")
    assert CARD not in json.dumps(server.requests) + repr(chat.messages)
    contents = [m["content"] for m in server.requests[1]["messages"]]
    assert contents == ["For CARD [CARD]", "PAY WITH [CARD]", "ok", "AGAIN"]


def test_a_dropped_message_fails_without_a_model_call(server):
    chat = Agent(prompt="p", filter_input=[lambda text, ctx: None]).conversation()
    with pytest.raises(AgentFailed, match="left nothing"):
        chat.ask(CARD)
    assert (server.requests, chat.messages) == ([], [])


def test_a_filter_can_rewrite_and_drop_earlier_messages(server):
    def forget(text, ctx):
        ctx.map_history(lambda earlier: None if earlier == "ok" else earlier.upper())
        return text

    chat = Agent(prompt="p", filter_input=[forget]).conversation()
    chat.ask("one")
    chat.ask("two")
    assert [m["content"] for m in server.requests[1]["messages"]] == ["p", "ONE", "two"]
    assert [m.content for m in chat.messages] == ["one", "ok", "two", "ok"]


def test_removed_output_is_in_no_event_and_no_message(server):
    def look() -> str:
        return "found"

    thinking = Response([chunk(reasoning_content=CARD), chunk(content=f"It is {CARD}."), *ending()])
    server.script(calls(("look", {}), saying=f"Looking up {CARD}"), thinking)
    chat = Agent(prompt="p", tools=[look], filter_output=[mask]).conversation()
    events = list(chat.stream("go"))
    assert CARD not in repr(events) + repr(chat.messages)
    assert [e.text for e in events if e.type == "text"] == ["It is [card]."]
    assert [(e.stage, e.changed) for e in events if e.type == "filter_applied"] == [
        ("output", True)
    ]


def test_break_with_in_an_input_filter_withholds_the_message_for_good(server):
    def guard(text, ctx):
        return ctx.break_with("No cards, please.") if CARD in text else text

    later = []
    agent = Agent(prompt="p", filter_input=[guard], filter_output=[lambda t, c: later.append(t)])
    chat = agent.conversation()
    finished = list(chat.stream(CARD))[-1]
    assert (finished.text, finished.broke, server.requests, later) == (
        *("No cards, please.", True, [], []),
    )
    chat.ask("hello")
    assert CARD not in json.dumps(server.requests)


def test_break_with_in_a_tool_passes_through_its_own_except(server):
    def escalate(ctx: Context):
        try:
            ctx.break_with("A person will call you.")
        except Exception:
            return "swallowed"

    server.script(call("escalate"))
    chat = Agent(prompt="p", tools=[escalate], on_fail=lambda e, c: "wrong").conversation()
    assert chat.ask("help") == "A person will call you."
    assert [m.content for m in chat.messages] == ["help", "A person will call you."]


def test_a_signal_as_the_cause_of_an_error_still_counts():
    def prompt(ctx):
        try:
            ctx.break_with("Closed.")
        except BaseException as signal:
            raise RuntimeError("wrapped") from signal

    assert Agent(prompt=prompt, on_fail=lambda e, c: "wrong").ask("hi") == "Closed."


def test_on_fail_answers_without_the_output_filters(server):
    server.script(failure(400))
    errors = []

    def recover(error, ctx):
        errors.append(error)
        return CARD

    assert Agent(prompt="p", filter_output=[mask], on_fail=recover).ask("hi") == CARD
    assert isinstance(errors[0], ModelError)


@pytest.mark.parametrize("handler", [None, lambda error, ctx: None, lambda error, ctx: 1 / 0])
def test_without_an_answer_from_on_fail_the_original_error_is_the_cause(handler):
    def prompt(ctx):
        raise KeyError("original")

    with pytest.raises(AgentFailed) as failed:
        Agent(prompt=prompt, on_fail=handler).ask("hi")
    assert failed.value.__cause__.args == ("original",)


def test_on_fail_can_break():
    agent = Agent(prompt=lambda ctx: 1 / 0, on_fail=lambda error, ctx: ctx.break_with("Later."))
    assert list(agent.stream("hi"))[-1].broke


def test_a_silent_provider_is_a_timeout_error_to_on_fail(server):
    server.script(Response([5.0]))

    def recover(error, ctx):
        if isinstance(error, TimeoutError):
            ctx.retry(reason="timed out")

    model = {"name": "openai/m", "timeout": 1, "retries": 0}
    assert Agent(prompt="p", model=model, on_fail=recover).ask("hi") == "ok"


def test_retry_reruns_everything_and_gathers_details(server):
    attempts = []

    def prompt(ctx):
        attempts.append((ctx.attempt.count, ctx.attempt.reason, dict(ctx.attempt.details)))
        return "p"

    def picky(text, ctx):
        n = ctx.attempt.count
        ctx.retry(f"reason {n}", {"last": n, f"seen {n}": True}, max=2)
        return text

    server.script("first", "second", "third")
    agent = Agent(prompt=prompt, filter_input=[lambda t, c: t + "!"], filter_output=[picky])
    events = list(agent.stream("hi"))
    assert [e.text for e in events if e.type == "text"] == ["third"]
    assert [e.attempt for e in events if e.type == "retrying"] == [1, 2]
    assert attempts == [
        (0, None, {}),
        (1, "reason 0", {"last": 0, "seen 0": True}),
        (2, "reason 1", {"last": 1, "seen 0": True, "seen 1": True}),
    ]
    assert [m["content"] for m in server.requests[2]["messages"]] == ["p", "hi!"]


@pytest.mark.parametrize(("most", "runs"), [(0, 2), (3, 4)])
def test_spent_retries_report_the_first_error(most, runs):
    seen = []

    def prompt(ctx):
        seen.append(ctx.attempt.count)
        raise ValueError(f"run {len(seen)}")

    with pytest.raises(AgentFailed, match="run 1"):
        Agent(prompt=prompt, on_fail=lambda error, ctx: ctx.retry(max=most)).ask("hi")
    assert len(seen) == runs


def test_yamls_retry_keeps_tool_results_and_then_replies(server, workspace):
    workspace.write("pay.py", "def pay():\n    open('paid', 'a').write('x')\n    return 'paid'\n")
    text = "prompt: p\ntools: [pay.py:pay]\non_fail: {retry: 2, reply: Try later.}\n"
    agent = load_agent(workspace.write("shop.yaml", text))
    server.script(call("pay"), failure(400), failure(400), failure(400))
    assert agent.ask("go") == "Try later."
    assert (workspace / "paid").read_text() == "x"
    assert [r["messages"][-1]["content"] for r in server.requests] == ["go", *["paid"] * 3]


def limited(**settings):
    return Limit(**{"requests": 1, "per": "1h", "name": f"limit-{next(_names)}", **settings})


def test_a_run_waits_for_a_permit():
    def first_then_second(per):
        agent = Agent(prompt=lambda ctx: ctx.break_with("done"), limit=limited(per=per))
        return [list(agent.stream("hi")) for _ in range(2)]

    first, second = first_then_second(1.5)
    assert "rate_limited" not in [event.type for event in first]
    assert [e.timed_out for e in second if e.type == "rate_limited"] == [False]
    assert second[-1].time - first[0].time >= 1.49


def test_permits_are_shared_by_name_and_count(server):
    limit = limited(wait=0)
    Agent(name="a", prompt="p", limit=limit).ask("hi")
    with pytest.raises(AgentFailed) as failed:
        Agent(name="b", prompt="p", limit=limit).ask("hi")
    assert isinstance(failed.value.__cause__, RateLimitTimeout)
    assert Agent(prompt="p", limit=limited(name=limit.name, requests=2, wait=0)).ask("hi") == "ok"
    assert len(server.requests) == 2


def test_a_retry_takes_a_permit_too_and_the_fallback_may_answer():
    limit = limited(wait=0, fallback=lambda ctx: ctx.break_with("Busy."))
    events = list(Agent(prompt=lambda ctx: ctx.retry(), limit=limit).stream("hi"))
    assert events[-1].text == "Busy."
    assert [e.timed_out for e in events if e.type == "rate_limited"] == [True]
