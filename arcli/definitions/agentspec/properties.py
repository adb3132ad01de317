"""A component's inputs and outputs: JSON Schemas, each named by its `title`."""

import re
from typing import Any

from arcli.core.node import Node
from arcli.core.schema import Schema, violations
from arcli.core.text import suggest
from arcli.definitions.schema_entry import check_schema
from arcli.tools.contract import Properties, object_schema
from arcli.tools.conversion import fits
from arcli.tools.signature import plain_schema

_TYPING = {"type", "anyOf", "oneOf", "allOf", "enum", "const", "$ref"}
_ANY_TYPE = ("string", "number", "boolean", "array", "object", "null")
_TYPES = (*_ANY_TYPE, "integer")
_BAD_TITLE = re.compile(r"""[\s.,{}'"]""")


def read_properties(node: Node, *, typed: bool = True) -> dict[str, Schema]:
    """Each schema by its title. Unless `typed`, one may name no type, and then takes any."""
    properties: dict[str, Schema] = {}
    for item in node.items():
        if item["name"].written and not item["title"].given:
            message = "An input or output is named by `title`."
            (item["name"].key or item).error("missing-key", message, "Write `title` for `name`.")
        elif item is node and not item["title"].given:
            node.expected("a list", "Write [{title: NAME, type: string}].")
        else:
            item.mapping(required=["title"])
        title = item["title"].text()
        if _BAD_TITLE.search(title):
            message = f"The title `{title}` holds a space, dot, comma, brace or quote."
            item["title"].error("bad-title", message, "Use letters, digits and `_`.")
        elif title in properties:
            message = f"The title `{title}` is used twice in this list."
            item["title"].error("duplicate-title", message, "Rename or remove one.")
        if title:
            properties[title] = _read_schema(item, typed)
    return properties


def _read_schema(node: Node, typed: bool) -> Schema:
    schema = {
        k: v
        for k, v in node.value.items()
        if k != "title" and (v is not None or k in ("default", "const"))
    }
    kind = node["type"].written
    if typed and not _TYPING & schema.keys():
        node.error("missing-key", "`type` is missing.", "Add `type: string`, or another JSON type.")
    elif kind and node["type"].given and kind not in _TYPES:
        node["type"].error("bad-schema", f"`{kind}` is not a JSON type.", suggest(kind, _TYPES))
        return {}
    if "default" in schema and schema["default"] is None:
        schema = _or_null(schema)
    # The common case is settled without importing jsonschema.
    if schema.keys() <= {"type", "description"} and schema.get("type") in _TYPES:
        return schema
    if not check_schema(schema, node):
        return {}
    if node["default"].given and not fits(schema["default"], schema):
        message = f"The default does not fit: {violations(schema['default'], schema)[0]}."
        node["default"].error("bad-default", message, "Change the default or the type.")
    return schema


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A null default is how a property is made optional."""
    kind = schema.get("type")
    if not isinstance(kind, str) or kind == "null":
        return schema
    choices = {"enum": [*schema["enum"], None]} if isinstance(schema.get("enum"), list) else {}
    return {**schema, "type": [kind, "null"], **choices}


def answer_schema(outputs: Properties) -> Schema | None:
    """What an agent's answer must fit. A lone text output is the answer itself."""
    if [schema.get("type") for schema in outputs.values()] == ["string"]:
        return next(iter(outputs.values()))
    if outputs:
        return object_schema(outputs)
    return None


def fields_of(schema: Schema) -> dict[str, Schema]:
    """An object's properties, each whole in itself, and with a default if it is optional."""
    fields: dict[str, Schema] = {}
    for name, written in schema.get("properties", {}).items():
        field = dict(written) if isinstance(written, dict) else {}
        if name in schema.get("required", ()):
            field.pop("default", None)
        elif field.setdefault("default", None) is None:
            field = _or_null(field)
        if "$defs" in schema and "$ref" in str(field):
            field["$defs"] = schema["$defs"]
        fields[name] = field
    return fields


def outputs_of(answer: Schema) -> list[dict[str, Any]]:
    """The nearest that a list of outputs comes to an answer's schema."""
    fields = fields_of(answer)
    usable = fields and not any(map(_BAD_TITLE.search, fields))
    return write_properties(fields if usable else {"output": answer})


def write_properties(properties: Properties) -> list[dict[str, Any]]:
    written = []
    for title, schema in properties.items():
        untyped = {} if _TYPING & schema.keys() else {"anyOf": [{"type": t} for t in _ANY_TYPE]}
        written.append({"title": title, **untyped, **plain_schema(dict(schema))})
    return written
