"""JSON Schemas as llama.cpp can enforce them. The loop still validates against the original."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from arcli.core.model import Request
from arcli.core.schema import Schema

_NAMED_SCHEMAS = frozenset({"properties", "$defs", "definitions"})
_INNER_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}
)
# Unless lenient, one unknown keyword lifts every constraint. Free whitespace can run on for ever.
_GUIDANCE = {
    "lenient": True,
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
}


def for_chat(request: Request) -> Request:
    tools = [replace(tool, parameters=_simplified(tool.parameters)) for tool in request.tools]
    output = request.output_schema and _simplified(request.output_schema)
    return replace(request, tools=tools, output_schema=output)


def for_completion(schema: Schema) -> Schema:
    return {**_simplified(schema), "x-guidance": _GUIDANCE}


def _simplified(schema: Any) -> Any:
    """llama.cpp refuses the schema `true`, and complains on stderr about most patterns."""
    if isinstance(schema, list | tuple):
        return [_simplified(each) for each in schema]
    if not isinstance(schema, Mapping):
        if schema is True:
            return {}
        return schema
    simple = dict(schema)
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, Mapping):
            simple[keyword] = {name: _simplified(each) for name, each in value.items()}
        elif keyword in _INNER_SCHEMAS:
            simple[keyword] = _simplified(value)
    pattern = simple.pop("pattern", None)
    if pattern:
        simple["description"] = f"{schema.get('description', '')} Matches {pattern}".lstrip()
    return simple
