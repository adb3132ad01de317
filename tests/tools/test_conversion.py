import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.schema import violations
from arcli.tools.conversion import can_convert, convert, fits

SCALARS = {
    "string": st.text(max_size=3),
    "integer": st.integers(-3, 3),
    "number": st.floats(-3, 3),
    "boolean": st.booleans(),
}
SCHEMAS = st.recursive(
    st.sampled_from([{"type": kind} for kind in SCALARS]),
    lambda inner: (
        inner.map(lambda each: {"type": "array", "items": each})
        | inner.map(lambda each: {"type": "object", "properties": {"a": each}})
    ),
    max_leaves=3,
)


def values_of(schema):
    if schema["type"] == "array":
        return st.lists(values_of(schema["items"]), max_size=2)
    if schema["type"] == "object":
        return st.fixed_dictionaries({"a": values_of(schema["properties"]["a"])})
    return SCALARS[schema["type"]]


@given(SCHEMAS, SCHEMAS, st.data())
def test_what_the_check_allows_converts_in_a_run(source, destination, data):
    value = data.draw(values_of(source))
    assert fits(value, destination) == (not violations(value, destination))
    if can_convert(source, destination):
        assert not violations(convert(value, destination), destination)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (2.9, "integer", 2),
        (0, "boolean", False),
        (True, "integer", 1),
        (True, "string", "true"),
        (["a"], "string", '["a"]'),
        ("3", "integer", "3"),
    ],
)
def test_conversions(value, kind, expected):
    assert repr(convert(value, {"type": kind})) == repr(expected)


def test_every_member_of_a_union_must_convert():
    either = {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert can_convert(either, {"type": "string"})
    assert not can_convert(either, {"type": "number"})
