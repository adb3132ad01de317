"""Typed inputs and outputs, whether declared as JSON Schema or as a Python type."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.frozen import frozen
from arcli.core.schema import Schema, located, violations
from arcli.core.text import suggest
from arcli.tools.signature import first_sentence, json_schema, pydantic_problems

_JSON_TYPES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_TYPE_NAMES = (*_JSON_TYPES.values(), "null")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_PLAIN_KEYWORDS = {"type", "title", "description", "default"}


@frozen
class Shape:
    schema: Schema
    # pydantic's `TypeAdapter`, where the shape is a Python type.
    adapter: Any = None

    @property
    def properties(self) -> Mapping[str, Schema]:
        properties: Mapping[str, Schema] = self.schema.get("properties", {})
        return properties

    def missing(self, values: Mapping[str, Any]) -> list[str]:
        return [name for name in self.schema.get("required", ()) if name not in values]

    def load(self, data: Any) -> Any:
        """Check plain data, and give it as the declared type. Raises `ValueError`."""
        if self.adapter:
            from pydantic import ValidationError

            try:
                return self.adapter.validate_json(json.dumps(data), by_name=True)
            except ValidationError as error:
                raise ValueError("; ".join(pydantic_problems(error))) from None
        if isinstance(data, dict):
            data = self.with_defaults(data)
        problems = violations(data, self.schema)
        if problems:
            raise ValueError("; ".join(problems))
        return data

    def dump(self, value: Any) -> Any:
        """A loaded value as plain data."""
        if not self.adapter:
            return value
        return self.adapter.dump_python(value, mode="json", by_alias=True)

    def parse(self, reply: str) -> Any:
        """A model's reply as the declared type. Raises `ValueError`."""
        return self.load(self._answer_in(reply))

    def tidy(self, reply: str) -> str:
        """A valid reply as bare JSON, which `parse` reads as the same value."""
        data = self._answer_in(reply)
        value = self.load(data)
        # With its defaults and no unknown keys, unless an alias or a validator is one-way.
        with suppress(ValueError):
            if self.load(self.dump(value)) == value:
                data = self.dump(value)
        return json.dumps(data, ensure_ascii=False)

    def unpack(self, request: Any) -> tuple[str, Mapping[str, Any]]:
        """A typed request as a message, or else as named inputs."""
        if isinstance(request, str):
            return request, {}
        if not self.properties:
            return json.dumps(_plain(request, by_alias=True), ensure_ascii=False), {}
        if isinstance(request, Mapping):
            return "", request
        data = _plain(request)
        if not isinstance(data, dict):
            raise TypeError(f"A request must be text or have named fields, unlike {request!r}.")
        return "", _as_declared(data, request)

    def check_inputs(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every input as plain data, defaults included. Raises `SetupError`."""
        for name in values:
            self._declared(name)
        missing = self.missing(values)
        if missing:
            flags = " ".join(f"-i {name}=..." for name in missing)
            raise SetupError(
                f"Missing input{'s' * (len(missing) > 1)}: {', '.join(missing)}.",
                f"Give {flags} on the command line, or `inputs=` in Python.",
            )
        try:
            if self.adapter:
                request = self.load(_plain(values))
                return _as_declared(self.dump(request), request, by_alias=True)
            complete = self.with_defaults(values)
            problems = [each for item in values.items() for each in self.input_problems(*item)]
            if problems:
                raise ValueError("; ".join(problems))
        except ValueError as error:
            raise SetupError(f"Invalid input: {error}.", "Give each its declared type.") from None
        return complete

    def convert_input(self, name: str, text: str) -> Any:
        """An input that was typed as text, as its declared type."""
        schema = self._declared(name)
        kinds = json_types(schema, self.schema)
        if "string" in kinds or not kinds:
            return text
        word = text.strip()
        if "boolean" in kinds and word.lower() in _BOOLEANS:
            return _BOOLEANS[word.lower()]
        try:
            return json.loads(word, parse_constant=_refuse_constant)
        except (ValueError, RecursionError):
            examples = {"integer": "3", "number": "2.5", "boolean": "true", "array": '["a", "b"]'}
            example = next((examples[kind] for kind in kinds if kind in examples), '{"a": 1}')
            raise SetupError(
                f"The input `{name}` must be of type {' or '.join(kinds)}, not {text[:40]!r}.",
                f"Write it as JSON, such as {example}.",
            ) from None

    def _answer_in(self, reply: str) -> Any:
        """The reply's data or, if that does not fit, another reading of it that does."""
        data = self._json_in(reply)
        for reading in self._readings(data):
            with suppress(ValueError):
                self.load(reading)
                return reading
        return data

    def _readings(self, data: Any) -> list[Any]:
        """Models put JSON inside a string, and leave off the object around a lone value."""
        decoded = _decoded(data, self.schema, self.schema)
        if isinstance(decoded, dict):
            decoded = {
                name: _decoded(value, self.properties.get(name), self.schema)
                for name, value in decoded.items()
            }
        others = [decoded] if decoded != data else []
        if len(self.properties) == 1:
            ((name, schema),) = self.properties.items()
            is_wrapped = isinstance(decoded, dict) and name in decoded
            # To a text output, any stray JSON would do.
            if not is_wrapped and not _takes_text(schema, self.schema):
                others.append({name: decoded})
        if not others:
            return []
        return [data, *others]

    def _json_in(self, reply: str) -> Any:
        """A model may have fenced its JSON, or talked around it."""
        pairs = ("[]", "{}") if self.schema.get("type") == "array" else ("{}", "[]")
        outermost = (reply[reply.find(pair[0]) : reply.rfind(pair[1]) + 1] for pair in pairs)
        for candidate in (reply, *_FENCED.findall(reply)[:1], *outermost):
            with suppress(ValueError, RecursionError):
                return json.loads(candidate, parse_constant=_refuse_constant)
        if self.schema.get("type") == "string":
            return reply.strip()
        raise ValueError("it is not JSON")

    def _declared(self, name: str) -> Schema:
        if name not in self.properties:
            remedy = suggest(name, self.properties) or "This agent declares none."
            raise SetupError(f"Unknown input `{name}`.", remedy)
        return self.properties[name]

    def with_defaults(self, values: Mapping[str, Any]) -> dict[str, Any]:
        defaults = {
            name: schema["default"]
            for name, schema in self.properties.items()
            if isinstance(schema, Mapping) and "default" in schema and name not in values
        }
        return {**values, **defaults}

    def input_problems(self, name: str, value: Any) -> list[str]:
        schema = self.properties[name]
        # The common case, settled without importing jsonschema.
        if schema.keys() <= _PLAIN_KEYWORDS and schema.get("type") == _JSON_TYPES.get(type(value)):
            return []
        return [located(name, problem) for problem in violations(value, schema)]


def json_types(schema: Schema, root: Schema) -> list[str]:
    """The JSON types that a schema allows, as far as it names them."""
    reference = schema.get("$ref")
    if reference:
        schema = root.get("$defs", {}).get(reference.rpartition("/")[2], {})
    declared = schema.get("type", [])
    kinds = [declared] if isinstance(declared, str) else list(declared)
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if isinstance(option, Mapping):
            kinds += json_types(option, root)
    listed = (_JSON_TYPES.get(type(value), "null") for value in schema.get("enum", ()))
    return kinds or list(dict.fromkeys(listed))


def _takes_text(schema: Any, root: Schema) -> bool:
    if not isinstance(schema, Mapping):
        return True
    kinds = json_types(schema, root)
    return not kinds or "string" in kinds


def _decoded(value: Any, schema: Any, root: Schema) -> Any:
    """The JSON that a string holds, where the schema wants something other than text."""
    if isinstance(value, str) and not _takes_text(schema, root):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_constant=_refuse_constant)
    return value


def input_shape(declared: Any) -> Shape:
    """From a class, or from a mapping of names to schemas, type names or simple Python types."""
    if declared is None or declared is str:
        declared = {}
    if not isinstance(declared, Mapping):
        shape = _typed_shape(declared)
        # A type with no named fields, such as a list, is sent as the message.
        if not shape.properties:
            return input_shape(None)
        return shape
    properties = {name: _as_schema(each) for name, each in declared.items()}
    required = [name for name, schema in properties.items() if "default" not in schema]
    return Shape({"type": "object", "properties": properties, "required": required})


def output_shape(declared: Any) -> Shape | None:
    """None where the answer is free text."""
    if declared is None or declared is str:
        return None
    if isinstance(declared, Shape):
        return declared
    if isinstance(declared, str):
        declared = _as_schema(declared)
    if not isinstance(declared, Mapping):
        return _typed_shape(declared)
    if declared.get("type") == "string" and declared.keys() <= _PLAIN_KEYWORDS:
        return None
    return Shape(declared)


def _as_schema(declared: Any) -> Schema:
    if isinstance(declared, Mapping):
        return declared
    if isinstance(declared, str):
        if declared not in _TYPE_NAMES:
            raise SetupError(f"`{declared}` is not a JSON type.", suggest(declared, _TYPE_NAMES))
        return {"type": declared}
    if declared in _JSON_TYPES:
        return {"type": _JSON_TYPES[declared]}
    return _typed_shape(declared).schema


@lru_cache(maxsize=256)
def _typed_shape(kind: Any) -> Shape:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        return Shape(json_schema(kind), TypeAdapter(kind))
    except PydanticUserError as error:
        raise SetupError(
            f"{kind!r} cannot be an agent's input or output: {first_sentence(error)}.",
            "Use a dataclass or a pydantic model whose fields JSON can hold.",
        ) from None


def _plain(value: Any, *, by_alias: bool = False) -> Any:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, by_alias=by_alias, round_trip=True)


def _as_declared(
    data: Mapping[str, Any], request: Any, *, by_alias: bool = False
) -> dict[str, Any]:
    """A dumped request under its schema's names, which pydantic may read and write differently."""
    names = {}
    for name, field in getattr(request, "__pydantic_fields__", {}).items():
        # Of several aliases, the schema shows the first.
        read = getattr(field.validation_alias, "choices", [field.validation_alias])[0]
        written = field.serialization_alias if by_alias else None
        names[written or name] = read if isinstance(read, str) else name
    return {names.get(name, name): value for name, value in data.items()}


def _refuse_constant(name: str) -> Any:
    raise ValueError(f"{name} is not JSON")
