import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.events import ReasoningDelta, TextDelta
from arcli.core.model import Request
from arcli.models.assembler import assemble
from arcli.models.wire import request_body
from tests.support.model_requests import only
from tests.support.model_server import chunk, text


def assembled(content, size, **options):
    pieces = [chunk(content=content[at : at + size]) for at in range(0, len(content), size)]
    return list(assemble([*pieces, chunk("stop")], provider="here", **options))


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "reasoning", "answer"),
    [
        ("<think>\nA sum.\n</think>\n\nFour.", "\nA sum.\n", "Four."),
        ("\n<think></think>Four.", "", "Four."),
        ("[THINK]a < b[/THINK][1]", "a < b", "[1]"),
        ("<think>a</th</think>Write <think>b</think>.", "a</th", "Write <think>b</think>."),
        ("Write <think>b</think>.", "", "Write <think>b</think>."),
        (" <thinking>a</thinking>", "", " <thinking>a</thinking>"),
        ("<thin", "", "<thin"),
    ],
)
def test_only_a_block_that_opens_the_reply_is_reasoning(content, reasoning, answer, size):
    events = assembled(content, size)
    message = events[-1].message
    assert "".join(each.text for each in only(TextDelta, events)) == message.content == answer
    assert "".join(each.text for each in only(ReasoningDelta, events)) == reasoning
    sent = request_body(Request([message]), provider="here")["messages"]
    assert sent == [{"role": "assistant", "content": answer}]


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "\n", "[", "a"])), st.integers(1, 9))
def test_the_size_of_the_pieces_changes_nothing(words, size):
    content = "".join(words) + "</think>end"
    assert assembled(content, size)[-1] == assembled(content, len(content))[-1]


@pytest.mark.parametrize(
    ("content", "answer"), [('Hm.</think>\n{"a": 1}', '{"a": 1}'), ('["</think>"]', '["</think>"]')]
)
def test_a_typed_answer_whose_opening_tag_was_in_the_prompt(content, answer):
    assert assembled(content, 3, is_typed=True)[-1].message.content == answer


def test_only_the_answer_reaches_stdout(server, workspace):
    workspace.write("agents/a.yaml", "prompt: Add.")
    server.script(text("<think>\nThey want a sum.\n</think>\n\nFour.", size=3))
    assert workspace.run("run", "a", "go").stdout == "Four.\n"
