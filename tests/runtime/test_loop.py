import json
import os

import pytest

from arcli import Agent, AgentFailed, ToolFinished, tool
from tests.support.model_server import Response, call, calls, chunk


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def results(request):
    return [m["content"] for m in request["messages"] if m["role"] == "tool"]


def test_a_turn_yields_its_events_in_order(server, workspace):
    server.script(call("add", a=2, b=3), "Five.")
    events = list(Agent(name="sums", prompt="Add.", tools=[add]).stream("2+3?"))
    assert [event.type for event in events] == [
        *("agent_started", "model_started", "model_finished", "tool_started", "tool_finished"),
        *("model_started", "text", "model_finished", "agent_finished"),
    ]
    assert (events[4].arguments, events[4].result) == ({"a": 2, "b": 3}, "5")
    finished = events[-1]
    assert (finished.text, finished.usage.input_tokens, finished.broke) == ("Five.", 20, False)
    assert [event.time for event in events] == sorted(event.time for event in events)
    assert all(json.dumps(event.to_json()) for event in events)
    assert server.requests[0]["messages"] == [
        {"role": "system", "content": "Add."},
        {"role": "user", "content": "2+3?"},
    ]


def test_several_calls_in_one_reply_run_in_order(server, workspace):
    server.script(calls(("add", {"a": 1}), ("add", {"a": 10, "b": 10})), "Done.")
    Agent(prompt="Add.", tools=[add]).ask("go")
    assert results(server.requests[1]) == ["2", "20"]


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("not", {"text": "x"}, "Did you mean `note`?"),
        ("bash", {"command": "ls"}, "no tool named `bash`"),
        ("note", {}, "text: Field required"),
        ("note", {"text": ["x"]}, "text: Input should be a valid string"),
        ("note", {"text": "x", "other": 1}, "other: Extra inputs"),
        ("note", '{"text": ', "JSON"),
    ],
)
def test_a_bad_call_is_explained_and_never_run(server, workspace, name, arguments, told):
    notes = []

    def note(text: str):
        notes.append(text)

    server.script(calls((name, arguments)), "Sorry.")
    events = list(Agent(prompt="p", tools=[note], on_tool_error="fail").stream("go"))
    assert notes == []
    assert told in results(server.requests[1])[0]
    assert [e.status for e in events if isinstance(e, ToolFinished)] == ["invalid"]


def test_rounds_are_bounded(server, workspace):
    server.fallback = lambda request: call("add", a=1)
    with pytest.raises(AgentFailed, match="within 30 rounds"):
        Agent(prompt="p", tools=[add]).ask("go")
    assert len(server.requests) == 30


def test_the_last_round_may_be_the_answer(server, workspace):
    server.script(call("add", a=1), "Two.")
    assert Agent(prompt="p", tools=[add], max_rounds=2).ask("go") == "Two."


def broken():
    raise KeyError("stock")


def leaves():
    raise SystemExit(3)


@pytest.mark.parametrize(("function", "told"), [(broken, "KeyError: 'stock'"), (leaves, "3")])
def test_the_model_is_told_when_a_tool_raises(server, workspace, function, told):
    server.script(call(function.__name__), "It failed.")
    assert Agent(prompt="p", tools=[function]).ask("go") == "It failed."
    assert told in results(server.requests[1])[0]


def test_on_tool_error_fail_ends_the_request_with_the_cause(server, workspace):
    server.script(call("broken"))
    with pytest.raises(AgentFailed) as failure:
        Agent(prompt="p", tools=[broken], on_tool_error="fail").ask("go")
    assert isinstance(failure.value.__cause__, KeyError)


def test_a_long_result_loses_its_middle(server, workspace):
    server.script(call("dump"), "ok")
    dump = tool(lambda: "A" * 500 + "Z" * 500, name="dump")
    Agent(prompt="p", tools=[dump], max_result_chars=100).ask("go")
    assert results(server.requests[1]) == [
        f"{'A' * 50}\n[... 900 characters left out ...]\n{'Z' * 50}"
    ]


def test_a_key_in_a_result_reaches_nobody(server, workspace):
    server.script(call("leak"), "ok")
    leak = tool(lambda: f"key={os.environ['OPENAI_API_KEY']}", name="leak")
    Agent(prompt="p", tools=[leak]).ask("go")
    assert results(server.requests[1]) == ["key=[redacted]"]


@pytest.mark.parametrize(
    ("attended", "reason"), [(True, "nobody can be asked"), (False, "runs unattended")]
)
def test_an_unapproved_call_is_not_run(server, workspace, attended, reason):
    paid = []
    refund = tool(lambda: paid.append(1), name="refund", confirm=True)
    server.script(call("refund"), "I could not.")
    Agent(prompt="p", tools=[refund], human_in_the_loop=attended).ask("go")
    assert not paid
    assert reason in results(server.requests[1])[0]


def test_a_sensitive_tool_only_flags_the_answer(server, workspace):
    agent = Agent(prompt="p", tools=[tool(add, sensitive=True)])
    server.script(call("add", a=1), "Two.", "Hello.")
    assert list(agent.stream("go"))[-1].sensitive
    assert not list(agent.stream("hi"))[-1].sensitive


def test_ctrl_c_in_a_tool_leaves_every_call_answered(server, workspace):
    def slow():
        raise KeyboardInterrupt

    server.script(calls(("slow", {}), ("add", {"a": 1})), "Carrying on.")
    chat = Agent(prompt="p", tools=[slow, add]).conversation()
    with pytest.raises(KeyboardInterrupt):
        chat.ask("go")
    assert [m.role for m in chat.messages] == ["user", "assistant", "tool", "tool"]
    chat.ask("and now?")
    assert all("interrupted" in result for result in results(server.requests[1]))


def test_closing_a_stream_keeps_the_partial_answer(server, workspace):
    server.script(Response([chunk(content="Once upon"), 5.0]))
    chat = Agent(prompt="p").conversation()
    events = chat.stream("A story")
    next(event for event in events if event.type == "text")
    events.close()
    assert [m.content for m in chat.messages] == ["A story", "Once upon"]
    assert chat.messages[-1].is_error


def test_a_given_history_is_repaired_before_it_is_sent(server, workspace):
    history = [
        {"role": "user", "content": "go"},
        {"role": "tool", "content": "orphan", "call_id": "gone"},
        {"role": "assistant", "tool_calls": [{"id": "a", "name": "add"}]},
    ]
    server.script("ok")
    Agent(prompt="p", tools=[add]).conversation(messages=history).ask("again")
    roles = [m["role"] for m in server.requests[0]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "user"]


def test_a_message_sent_again_after_a_failure_is_not_doubled(server, workspace):
    chat = Agent(prompt="p").conversation()
    with pytest.raises(AgentFailed):
        chat.ask("hello")
    server.script("Hi.")
    chat.ask("hello")
    assert [m.content for m in chat.messages] == ["hello", "Hi."]


def test_a_listener_sees_every_event_and_its_errors_are_only_logged(server, workspace, caplog):
    seen = []

    def listen(event):
        seen.append(event.type)
        raise RuntimeError("in the listener")

    server.script("Hi.")
    assert Agent(prompt="p", on_event=listen).ask("hello") == "Hi."
    assert (seen[0], seen[-1]) == ("agent_started", "agent_finished")
    assert "in the listener" in caplog.text
