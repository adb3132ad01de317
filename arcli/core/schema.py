"""JSON Schema checks, worded so that a model or a person can act on them."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from arcli.core.text import keep_ends

Schema = Mapping[str, Any]

_MOST_PROBLEMS = 10


def violations(value: Any, schema: Schema) -> list[str]:
    """Each way in which `value` breaks `schema`."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validators.validator_for(schema, default=Draft202012Validator)
    # An empty registry, so that a `$ref` to a URL is never fetched.
    validator = kind(schema, registry=Registry())
    try:
        errors = list(islice(validator.iter_errors(value), _MOST_PROBLEMS))
    except Unresolvable as error:
        return [f"the schema refers to {error.ref}, which is not part of it"]
    except RecursionError:
        return ["the value is nested too deeply, or the schema refers to itself in a circle"]
    return [
        located(".".join(map(str, error.absolute_path)), keep_ends(error.message, 400))
        for error in errors
    ]


def schema_fault(schema: Schema) -> tuple[tuple[str | int, ...], str] | None:
    """Where and why `schema` is not a JSON Schema, if it is not."""
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        validators.validator_for(schema, default=Draft202012Validator).check_schema(schema)  # type: ignore[arg-type]
    except SchemaError as error:
        return tuple(error.absolute_path), error.message
    return None


def located(place: str, problem: str) -> str:
    if place:
        return f"{place}: {problem}"
    return problem
