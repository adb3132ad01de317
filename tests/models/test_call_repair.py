import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli import Agent
from arcli.core.messages import ToolCall
from arcli.core.model import ToolSpec
from arcli.models.anthropic.output_schema import enforceable
from arcli.models.call_repair import repair_call
from arcli.models.tool_schemas import for_openai
from tests.support.model_server import call

INTEGER = {"type": "integer"}


@pytest.mark.parametrize(
    ("sent", "name"),
    [
        ("note<|channel|>commentary", "note"),
        ("functions.note", "note"),
        ("notes<|channel|>json", "notes<|channel|>json"),
        ("Note", "Note"),
    ],
)
def test_names(sent, name):
    assert repair_call(ToolCall("a", sent), [ToolSpec("note", "", {})]).name == name


@pytest.mark.parametrize(
    ("schema", "sent", "expected"),
    [
        ({"type": "object"}, '{"to": "desk"}', {"to": "desk"}),
        ({"type": "number"}, "3", 3),
        ({"type": "boolean"}, "true", True),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "null", None),
        ({"type": "array", "items": INTEGER}, '["1", 2]', [1, 2]),
        ({"prefixItems": [{"type": "string"}, INTEGER]}, ["1", "2"], ["1", 2]),
        ({"additionalProperties": INTEGER}, {"a": "1"}, {"a": 1}),
        ({"$ref": "#"}, '{"x": "{}"}', {"x": {}}),
        ({"type": ["string", "integer"]}, "3", "3"),
        ({"anyOf": [INTEGER, {}]}, "3", "3"),
        ({}, "3", "3"),
        (INTEGER, "3.5", "3.5"),
        (INTEGER, "true", "true"),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "object"}, "[1]", "[1]"),
    ],
)
def test_text_is_decoded_only_where_it_is_not_allowed(schema, sent, expected):
    tool = ToolSpec("f", "", {"type": "object", "properties": {"x": schema}})
    assert repair_call(ToolCall("a", "f", {"x": sent}), [tool]).arguments == {"x": expected}


KEYWORDS = ["type", "properties", "items", "anyOf", "allOf", "$ref", "enum", "required", "x"]
ANYTHING = st.recursive(
    st.sampled_from([None, True, 1, "array", "object", "#", "#/properties/x", "[1]"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(KEYWORDS), ANYTHING), ANYTHING)
def test_any_schema_can_be_read_and_is_left_unchanged(schema, value):
    before = repr(schema)
    assert repair_call(ToolCall("a", "f", {"x": value}), [ToolSpec("f", "", schema)]).name == "f"
    assert not for_openai(schema).keys() & {"anyOf", "allOf", "enum"}
    enforceable(schema)
    assert repr(schema) == before


def test_the_tool_and_the_history_get_the_mended_call(server, workspace):
    def post(letter: dict[str, str]) -> str:
        return f"Sent to {letter['to']}."

    server.script(call("post<|channel|>commentary", letter='{"to": "desk"}'), "Done")
    assert Agent(prompt="p", tools=[post]).ask("Go") == "Done"
    *_, called, result = server.requests[-1]["messages"]
    function = {"name": "post", "arguments": '{"letter":{"to":"desk"}}'}
    assert (called["tool_calls"][0]["function"], result["content"]) == (function, "Sent to desk.")
