"""The JSON Schemas that a YAML file declares for inputs and outputs."""

from arcli.core.node import Node
from arcli.core.schema import Schema, schema_fault, violations
from arcli.core.text import nearest, suggest

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_SIMPLE_KEYWORDS = {"type", "description", "default"}
_KEYWORDS = {
    *_SIMPLE_KEYWORDS,
    *("title", "enum", "const", "items", "properties", "required", "additionalProperties"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern", "format"),
}
SCHEMA_SCHEMA = {"anyOf": [{"enum": list(_TYPES)}, {"type": ["object", "null"]}]}


def read_schema(node: Node) -> Schema:
    """A JSON Schema, for which the name of a type may stand."""
    if not isinstance(node.value, dict):
        return {"type": node.choice(_TYPES, "string")}
    _check_keywords(node)
    kind = node["type"]
    if kind.written is not None and kind.written not in _TYPES:
        kind.expected("a JSON type", suggest(kind.written, _TYPES))
        return {}
    schema: Schema = node.value
    # The common case is settled without importing jsonschema.
    is_text = kind.value == "string" and isinstance(schema.get("default", ""), str)
    if is_text and schema.keys() <= _SIMPLE_KEYWORDS:
        return schema
    if not check_schema(schema, node):
        return {}
    _check_references(node, node)
    if node["default"].given:
        for problem in violations(schema["default"], schema):
            node["default"].error(
                "bad-default", f"The default does not fit: {problem}.", "Mend it."
            )
    return schema


def check_schema(schema: Schema, node: Node) -> bool:
    """Whether it is JSON Schema. If not, that is reported at the keyword below `node`."""
    fault = schema_fault(schema)
    if fault:
        for step in fault[0]:
            node = node[step]
        node.error("bad-schema", f"This is not JSON Schema: {fault[1]}.", "Correct the keyword.")
    return not fault


def _check_keywords(node: Node) -> None:
    """JSON Schema ignores a keyword that it does not know, which would hide a misspelling."""
    for name, child in node.children.items():
        if name not in _KEYWORDS and not _is_keyword(str(name)):
            near = nearest(str(name), _KEYWORDS)
            remedy = (
                f"Did you mean `{near}`?" if near else "Put an object's fields in `properties`."
            )
            (child.key or child).error("unknown-key", f"`{name}` is not a schema keyword.", remedy)
    for child in (*node["properties"].children.values(), node["items"]):
        if isinstance(child.value, dict):
            _check_keywords(child)


def _check_references(node: Node, root: Node) -> None:
    """No value fits a `$ref` that leads nowhere, so a model would be blamed for it."""
    reference = node["$ref"].written or "#"
    target = root
    for step in reference.split("/")[1:]:
        target = target[int(step) if step.isdecimal() and step not in target.children else step]
    if reference.startswith("#/") and not {"~", "%"} & set(reference) and not target.given:
        message = f"The schema has nothing at `{reference}`."
        node["$ref"].error("bad-schema", message, "Define it under `$defs`, or correct the name.")
    for child in node.children.values():
        _check_references(child, root)


def _is_keyword(name: str) -> bool:
    from jsonschema import Draft202012Validator

    notes = ("examples", "definitions", "deprecated", "readOnly", "writeOnly", "then", "else")
    return name in Draft202012Validator.VALIDATORS or name in notes or name.startswith(("$", "x-"))


def read_inputs(node: Node) -> dict[str, Schema]:
    inputs = {name: read_schema(child) for name, child in node.mapping().items()}
    typed = {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}
    return {n: s if typed & s.keys() else {"type": _type_of(s), **s} for n, s in inputs.items()}


def _type_of(schema: Schema) -> str:
    """An input that names no type has its default's, or else is text."""
    kinds = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
    return next(
        (name for kind, name in kinds.items() if type(schema.get("default")) is kind), "string"
    )
