"""Agent Spec's conversions between types, which a flow applies to the values that it passes on."""

import math
from collections.abc import Mapping
from typing import Any

from arcli.core.schema import Schema, violations
from arcli.core.text import as_text

_NUMERIC = ("integer", "number", "boolean")
_TYPE_OF = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_NOTES = {"title", "description", "default"}


def alternatives(schema: Any) -> list[Schema]:
    """The members of a union, each with at most one `type`. Any other schema is its own."""
    if not isinstance(schema, Mapping):
        return [{}]
    kinds = schema.get("type")
    if isinstance(kinds, list):
        return [{**schema, "type": kind} for kind in kinds]
    members = schema.get("anyOf") or schema.get("oneOf")
    if members and not kinds:
        return [each for member in members for each in alternatives(member)]
    return [schema]


def type_names(schema: Schema) -> list[str]:
    """The JSON types that a schema allows. Empty where it allows any."""
    kinds = [each.get("type") for each in alternatives(schema)]
    if None in kinds:
        return []
    return list(dict.fromkeys(map(str, kinds)))


def describe_type(schema: Any) -> str:
    """Such as `array of string`. Null is left out, as it only makes a property optional."""
    words = set()
    for each in alternatives(schema):
        word = each.get("type", "any")
        if word == "array" and each.get("items"):
            word = f"array of {describe_type(each['items'])}"
        words.add(word)
    return " or ".join(sorted(words - {"null"})) or "null"


def fits(value: Any, schema: Schema) -> bool:
    # The common cases are settled without jsonschema, which is slow to import and to run.
    keywords = schema.keys() - _NOTES
    if not keywords:
        return True
    if keywords == {"type"} and _has_type(value, schema["type"]):
        return True
    if keywords == {"type", "items"} and schema["type"] == "array" and isinstance(value, list):
        items = schema["items"]
        if isinstance(items, Mapping) and "$ref" not in str(items):
            return all(fits(item, items) for item in value)
    return not violations(value, schema)


def convert(value: Any, schema: Any) -> Any:
    """The value as the schema's type, or unchanged where there is no such conversion."""
    members = alternatives(schema)
    same_type = [each for each in members if _has_type(value, each.get("type"))]
    if same_type:
        if len(same_type) > 1 and fits(value, schema):
            return value
        return _convert_parts(value, same_type[0])
    kinds = [each.get("type") for each in members]
    if None in kinds:
        return value
    if isinstance(value, int | float) and math.isfinite(value):
        for kind, make in (("number", float), ("integer", int), ("boolean", bool)):
            if kind in kinds:
                return make(value)
    if "string" in kinds:
        return as_text(value)
    return value


def can_convert(source: Any, destination: Any) -> bool:
    """Whether values of one schema may be given to another. What is untyped is checked in a run."""
    targets = alternatives(destination)
    # Null is how a property is made optional, so it does not count as a type of its own.
    members = [each for each in alternatives(source) if each.get("type") != "null"]
    return all(any(_member_converts(each, target) for target in targets) for each in members)


def _member_converts(source: Schema, target: Schema) -> bool:
    have = source.get("type")
    want = target.get("type")
    if have is None or want in (None, "string"):
        return True
    if have != want:
        return have in _NUMERIC and want in _NUMERIC
    if have == "array":
        return can_convert(source.get("items"), target.get("items"))
    wanted = target.get("properties", {})
    given = source.get("properties", {})
    return all(can_convert(given[name], wanted[name]) for name in given.keys() & wanted.keys())


def _has_type(value: Any, kind: Any) -> bool:
    own = _TYPE_OF.get(type(value), "")
    return bool(own == kind or (own == "integer" and kind == "number"))


def _convert_parts(value: Any, schema: Schema) -> Any:
    if isinstance(value, list) and schema.get("items"):
        return [convert(item, schema["items"]) for item in value]
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        others = schema.get("additionalProperties")
        return {name: convert(item, properties.get(name, others)) for name, item in value.items()}
    return value
