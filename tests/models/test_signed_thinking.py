"""Claude's conversation goes on whenever its history is rewritten."""

import json
from dataclasses import dataclass, replace

import pytest

from arcli import Agent
from arcli.core.messages import Message
from arcli.core.model import Request
from arcli.models.signed_thinking import is_bound_to_history
from tests.support.anthropic_server import says, thinks, uses
from tests.support.loopback import loopback_only  # noqa: F401
from tests.support.model_requests import HI, NOTE, PICTURE, reply_of, results_for

pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|attribute on the instance)")

MODEL = "claude-opus-5-5"


def thoughts(request):
    blocks = [block for message in request["messages"] for block in message["content"]]
    return [block["thinking"] for block in blocks if block["type"] == "thinking"]


def go_on(claude, history, thought, tools=(NOTE,), model=MODEL, **settings):
    claude.script([thinks(thought), uses("note", text="a")])
    message = reply_of(model, Request(history, tools), **settings).message
    history += [message, *results_for(message)]
    return thoughts(claude.requests[-1])


@pytest.mark.parametrize(
    ("position", "changes"),
    [(0, {"content": "Be kind."}), (1, {"images": ()}), (3, {"content": "[Shortened.]"})],
    ids=["prompt", "image", "result"],
)
def test_only_thinking_from_after_a_change_is_sent(claude, position, changes):
    history = [HI[0], replace(HI[1], images=(PICTURE,))]
    assert [go_on(claude, history, each) for each in "abc"] == [[], ["a"], ["a", "b"]]
    original = history[position]
    history[position] = replace(original, **changes)
    assert [go_on(claude, history, each) for each in "de"] == [[], ["d"]]
    history[position] = original
    assert [go_on(claude, history, each) for each in "fg"] == [[], ["f"]]
    assert claude.refusals == []


def test_changed_tools_and_a_summary(claude):
    history = list(HI)
    go_on(claude, history, "a")
    tools = [replace(NOTE, description="Reworded.")]
    assert go_on(claude, history, "b", tools) == []
    history[1:4] = [Message("user", "A summary.")]
    assert go_on(claude, history, "c", tools) == []
    assert claude.refusals == []


def test_an_older_model_keeps_its_thinking(claude):
    history = list(HI)
    go_on(claude, history, "a", model="claude-sonnet-4-5")
    history[0] = Message("system", "Be kind.")
    assert go_on(claude, history, "b", model="claude-sonnet-4-5") == ["a"]


@pytest.mark.parametrize("transport", ["native", "litellm"])
def test_a_refusal_costs_one_request_and_concerns_one_conversation(claude, transport):
    history = list(HI)
    go_on(claude, history, "a", transport=transport)
    claude.secret = "two"
    assert [go_on(claude, history, each, transport=transport) for each in "bc"] == [[], ["b"]]
    assert len(claude.refusals) == 1
    other = list(HI)
    assert [go_on(claude, other, each, transport=transport) for each in "xy"] == [[], ["x"]]


@pytest.mark.parametrize(("model", "kept"), [("claude-sonnet-4-5", ["a"]), (MODEL, [])])
def test_a_conversation_stored_through_litellm_continues(claude, model, kept):
    history = list(HI)
    go_on(claude, history, "a", model=model, transport="litellm")
    history[2] = replace(history[2], extra={"thinking_blocks": history[2].extra["thinking_blocks"]})
    assert go_on(claude, history, "b", model=model) == kept
    assert go_on(claude, history, "c", model=model) == [*kept, "b"]
    assert len(claude.refusals) <= 1


def note(text: str = "") -> str:
    return "Kept."


@dataclass
class Count:
    n: int


def test_a_typed_repair(claude):
    claude.script([thinks("a"), says("One")], [thinks("b"), says('{"n": 1}')], '{"n": 2}')
    chat = Agent(prompt="Count.", model=MODEL, output=Count).conversation()
    assert [json.loads(chat.ask("Go"))["n"] for _ in range(2)] == [1, 2]
    assert claude.refusals == []


def test_an_output_filter(claude):
    claude.script([thinks("a"), says("A secret."), uses("note")], [thinks("b"), says("A secret.")])
    claude.script([thinks("c"), uses("note")], "Fine.")
    agent = Agent(prompt="p", model=MODEL, tools=[note], filter_output=lambda text, ctx: "Hidden.")
    chat = agent.conversation()
    assert [chat.ask("Go") for _ in range(2)] == ["Hidden."] * 2
    assert thoughts(claude.requests[-1]) == ["a", "c"]
    assert "secret" not in str(claude.requests[-1]) + str(chat.messages)
    assert claude.refusals == []


def test_a_session_that_another_process_resumes_after_a_prompt_edit(claude, workspace):
    sent = []
    for number, prompt in enumerate(["Be brief.", "Be brief.", "Be kind.", "Be kind."]):
        workspace.write("agents/a.yaml", f"prompt: {prompt}\nmodel: {MODEL}\n")
        claude.script([thinks(str(number)), says("Yes.")])
        done = workspace.run("run", "a", "Go", *(["--continue"] if number else []))
        assert done.stdout == "Yes.\n", done.stderr
        sent.append(thoughts(claude.requests[-1]))
    assert sent == [[], ["0"], [], ["2"]]
    assert claude.refusals == []


@pytest.mark.parametrize(
    ("model", "is_bound"),
    [
        ("claude-fable-5-1", True),
        ("anthropic/claude-opus-5.5", True),
        ("claude-mythos-preview", True),
        ("claude-sonnet-5", False),
        ("claude-sonnet-5-20260801", False),
        ("us.anthropic.claude-3-7-sonnet-20250219-v1:0", False),
    ],
)
def test_which_models_bind_their_thinking(model, is_bound):
    assert is_bound_to_history(model) == is_bound
