import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import ContextWindowExceeded, ModelError
from arcli.core.events import Notice, TextDelta
from arcli.core.messages import Usage
from arcli.core.model import Request, ToolSpec
from arcli.models.assembler import assemble
from arcli.models.chunks import DONE
from arcli.models.framing import read_objects
from arcli.models.wire import request_body
from tests.support.model_server import chunk
from tests.support.workspace import REPOSITORY

RECORDED = sorted((REPOSITORY / "tests/cases/streams").glob("*.sse"))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)


def piece(arguments=None, name=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def calls_from(*pieces, finish="stop"):
    chunks = [*(chunk(tool_calls=[each]) for each in pieces), chunk(finish)]
    return list(assemble(chunks))[-1].message.tool_calls


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
@given(
    size=st.integers(1, 400), newline=st.sampled_from([b"\n", b"\r\n", b"\r"]), bom=st.booleans()
)
def test_recorded_streams_however_they_are_split(path, size, newline, bom):
    data = b"\xef\xbb\xbf" * bom + path.read_bytes().replace(b"\n", newline)
    blocks = (data[start : start + size] for start in range(0, len(data), size))
    (reply,) = assemble(read_objects(blocks, "m"))
    (call,) = reply.message.tool_calls
    assert (call.name, call.arguments) == ("get_weather", {"city": "Berlin"})
    assert reply.usage.output_tokens == 32


A, B = '{"x": 1}', '{"x": 2}'
ONE, TWO = [("f", {"x": 1})], [("f", {"x": 1}), ("f", {"x": 2})]
SHAPES = {
    "one index, two ids": ([piece(A, "f", id="a", index=0), piece(B, "f", id="b", index=0)], TWO),
    "one id, two indexes": ([piece(A, "f", id="a", index=0), piece(B, "f", id="a", index=1)], TWO),
    "no index": ([piece('{"x"', "f", id="a"), piece(": 1}"), piece(B, "f", id="b")], TWO),
    "no id": ([piece(A, "f", index=0), piece(B, "f", index=1)], TWO),
    "neither": ([piece(A, "f"), piece(B, "f")], TWO),
    "the same call twice": ([piece(A, "f", id="a"), piece(A, "f", id="b")], ONE * 2),
    "interleaved": (
        [
            piece("{", "f", id="a", index=0),
            piece("{", "f", id="b", index=1),
            piece(A[1:], index=0),
            piece(B[1:], index=1),
        ],
        TWO,
    ),
    "id and name repeated": ([piece('{"x"', "f", id="a"), piece(": 1}", "f", id="a")], ONE),
    "a new id each time": ([piece("{", "f", id="a", index=0), piece(A[1:], id="b", index=0)], ONE),
    "replayed": ([piece(A, "f", id="a", index=0), piece(A, "f", id="a", index=0)], ONE),
    "replayed elsewhere": ([piece(A, "f", id="a", index=0), piece(A, "f", id="a", index=1)], ONE),
    "replayed, encoded twice": ([piece(A, "f", id="a"), piece(json.dumps(A), "f", id="a")], ONE),
    "an empty object first": ([piece("{}", "f", id="a"), piece(A)], ONE),
    "an object, not text": ([piece({"x": 1}, "f", id="a")], ONE),
    "a name in pieces": ([piece("", "ge", id="a"), piece(A, "t")], [("get", {"x": 1})]),
    "no arguments": (
        [piece("", "f"), piece(None, "g"), piece("null", "h")],
        [(n, {}) for n in "fgh"],
    ),
}


@pytest.mark.parametrize(("pieces", "expected"), SHAPES.values(), ids=SHAPES)
def test_the_ways_servers_stream_calls(pieces, expected):
    calls = calls_from(*pieces)
    assert [(call.name, call.arguments) for call in calls] == expected
    assert not any(call.error for call in calls)
    assert len({call.id for call in calls} - {""}) == len(calls)


@given(
    st.lists(st.dictionaries(st.text(max_size=4), JSON, max_size=3), min_size=1, max_size=3),
    st.integers(1, 9),
    st.sets(st.sampled_from(["id", "index"]), min_size=1),
)
def test_arguments_survive_any_fragmentation(wanted, size, labels):
    pieces = []
    for index, arguments in enumerate(wanted):
        marks = {key: {"id": f"c{index}", "index": index}[key] for key in labels}
        text = json.dumps(arguments)
        pieces.append(piece("", "f", **marks))
        pieces += [piece(text[at : at + size], **marks) for at in range(0, len(text), size)]
    assert [call.arguments for call in calls_from(*pieces)] == wanted


@pytest.mark.parametrize(
    "text", ['{"x": ', "[1]", A + B, '{"x": NaN}', "x=1", "[" * 100_000], ids=range(6)
)
def test_bad_arguments_are_explained_and_never_stored(text):
    reply = list(assemble([chunk("stop", tool_calls=[piece(text, "f", id="a")])]))[-1]
    assert "not a valid JSON object" in reply.message.tool_calls[0].error
    (sent,) = request_body(Request([reply.message]))["messages"][0]["tool_calls"]
    assert sent["function"]["arguments"] == "{}"


def test_every_call_of_a_finishing_chunk_counts():
    both = [piece(A, "f", id="a", index=0), piece(B, "f", id="b", index=1)]
    (reply,) = assemble([chunk("stop", tool_calls=both)])
    assert [call.id for call in reply.message.tool_calls] == ["a", "b"]


def test_chunks_without_choices_or_a_delta():
    usage = {"prompt_tokens": 3, "completion_tokens": 4, "cost": 0.25}
    chunks = [
        {},
        {"choices": None},
        {"choices": [{}]},
        chunk("stop", content="Hi"),
        {"usage": usage},
    ]
    assert list(assemble(chunks))[-1].usage == Usage(3, 4, 0.25)


FIELDS = st.sampled_from(
    ["content", "tool_calls", "reasoning", "refusal", "reasoning_details", "extra_content"]
)


@given(st.lists(st.dictionaries(FIELDS, JSON, max_size=2), max_size=3), JSON)
def test_any_json_gives_a_reply_or_a_model_error(deltas, usage):
    chunks = [chunk(content="Hi"), *(chunk(**delta) for delta in deltas), {"usage": usage}, DONE]
    try:
        reply = list(assemble(chunks))[-1]
    except ModelError as error:
        assert error.remedy
    else:
        assert reply.message.content.startswith("Hi")


def test_a_character_split_between_chunks_is_joined():
    events = list(assemble([chunk(content="a\ud83d"), chunk("stop", content="\ude00")]))
    assert events[:2] == [TextDelta("a"), TextDelta("😀")]


def test_content_in_parts():
    parts = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Hi"}]
    message = list(assemble([chunk("stop", content=parts)]))[-1].message
    assert (message.reasoning, message.content) == ("Hm.", "Hi")


def test_opaque_fields_go_back_as_they_came():
    signature = {"google": {"thought_signature": "abc"}}
    detail = {"type": "reasoning.text", "index": 0}
    chunks = [
        chunk(reasoning="Let me ", reasoning_details=[{**detail, "text": "Let me "}]),
        chunk(reasoning="see", reasoning_details=[{**detail, "text": "see", "signature": "s"}]),
        chunk("stop", tool_calls=[piece(A, "f", id="a", extra_content=signature)]),
    ]
    request = Request([list(assemble(chunks, provider="here"))[-1].message])
    (own,) = request_body(request, provider="here")["messages"]
    assert own["reasoning"] == "Let me see"
    assert own["reasoning_details"] == [{**detail, "text": "Let me see", "signature": "s"}]
    assert own["tool_calls"][0]["extra_content"] == signature
    (foreign,) = request_body(request, provider="there")["messages"]
    assert foreign.keys() == {"role", "content", "tool_calls"}
    assert foreign["tool_calls"][0].keys() == {"id", "type", "function"}


@pytest.mark.parametrize(
    ("last", "error", "words"),
    [
        (chunk("content_filter", content="Well"), ModelError, "content filter"),
        (chunk("stop", refusal="I cannot."), ModelError, "refused to answer: I cannot."),
        (chunk("length", reasoning_content="Hm"), ModelError, "token limit before"),
        (chunk("stop", content="\n"), ModelError, "empty reply"),
        (chunk("error", content="Well"), ModelError, "broke off"),
        ({"choices": [], "error": {"message": "Boom"}}, ModelError, "Boom"),
        ({"choices": [{"error": {"message": "Boom"}}]}, ModelError, "Boom"),
        ({"error": {"code": "context_length_exceeded"}}, ContextWindowExceeded, "context_length"),
    ],
)
def test_endings_that_are_not_answers(last, error, words):
    with pytest.raises(error, match=words):
        list(assemble([last, DONE]))


def notices(*chunks):
    events = assemble(chunks, tools=[ToolSpec("f", "", {})])
    return [event.text for event in events if isinstance(event, Notice)]


def test_a_missing_finish_reason_is_flagged():
    assert "no finish reason" in notices(chunk(content="Hi"), DONE)[0]


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ('{"name": "f", "arguments": {}}', True),
        ('```json\n[{"name": "f", "parameters": {}}]\n```', True),
        ('Sure.\n<tool_call>\n{"name": "f"}</tool_call>', True),
        ('{"name": "Ada"}', False),
        ('Write {"name": "f"} to call it.', False),
    ],
)
def test_a_call_written_as_text_is_flagged(text, flagged):
    assert bool(notices(chunk("stop", content=text))) == flagged
