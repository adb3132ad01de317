"""Putting a server's question to the user: a form, a yes or no, or a page to visit."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mcp import types

from arcli.core.errors import NotApproved
from arcli.core.questions import ApprovalRequest
from arcli.core.schema import Schema, schema_fault, violations
from arcli.core.text import as_text, keep_ends
from arcli.core.tool import ToolContext
from arcli.tools.mcp.browser import open_in_browser

MOST_TRIES = 3
MAX_QUESTION = 4_000

_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


class _NoAnswer(Exception):
    """Nobody is there, or the user pressed Ctrl-D, or gave nothing that fits."""


def answer(
    params: types.ElicitRequestParams, context: ToolContext, label: str
) -> types.ElicitResult:
    """Each question says which server asks, as its words are not arcli's or the model's."""
    heading = f"{label} asks: {keep_ends(params.message, MAX_QUESTION)}"
    try:
        if params.mode == "url":
            _visit(params.url, heading, context)
            return types.ElicitResult(action="accept")
        content = _fill_in(params.requested_schema, heading, context)
    except NotApproved:
        return types.ElicitResult(action="decline")
    except _NoAnswer:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content=content)


def _visit(url: str, heading: str, context: ToolContext) -> None:
    if not url.lower().startswith(("https://", "http://")):
        raise _NoAnswer
    title = f"{heading}\nOpen this page?"
    context.approve(
        ApprovalRequest(context.call.name, title, url, "arguments", url, in_person=True)
    )
    open_in_browser(url, context)


def _fill_in(form: Schema, heading: str, context: ToolContext) -> dict[str, Any]:
    fields = form.get("properties")
    if not fields:
        detail = json.dumps(context.call.arguments, indent=2, ensure_ascii=False)
        context.approve(ApprovalRequest(context.call.name, heading, detail, "arguments", heading))
        return {}
    content = {}
    for name, schema in fields.items():
        value = _ask_field(name, schema, heading, context, name in form.get("required", ()))
        if value is not None:
            content[name] = value
        heading = ""
    return content


def _ask_field(
    name: str, schema: Schema, heading: str, context: ToolContext, is_required: bool
) -> Any:
    """None for an optional field that is left empty."""
    question = f"{schema.get('title') or name} ({_hint(schema, is_required)})"
    if schema.get("description"):
        question += f": {keep_ends(schema['description'], MAX_QUESTION)}"
    for _ in range(MOST_TRIES):
        typed = context.ask(f"{heading}\n{question}".strip())
        if typed is None:
            break
        if typed.strip():
            value = _typed_value(typed.strip(), schema)
            problems = [] if schema_fault(schema) else violations(value, schema)
            if not problems:
                return value
            heading = f"That does not fit: {'; '.join(problems)}."
        elif "default" in schema or not is_required:
            return schema.get("default")
        else:
            heading = "This needs an answer."
    raise _NoAnswer


def _hint(schema: Schema, is_required: bool) -> str:
    kind = schema.get("type", "string")
    words = {"string": "text", "boolean": "yes or no", "integer": "a whole number"}
    hint = " or ".join(_choices(schema)) or schema.get("format") or words.get(kind, f"a {kind}")
    if kind == "array":
        hint = f"any of {', '.join(_choices(schema.get('items', {})))}"
    if "default" in schema:
        return f"{hint}; Enter gives {as_text(schema['default'])}"
    if is_required:
        return hint
    return f"{hint}; optional"


def _choices(schema: Schema) -> Mapping[str, Any]:
    """Each value that the field may take, by the title that the user sees."""
    titled = schema.get("oneOf") or schema.get("anyOf")
    if titled:
        return {each.get("title") or as_text(each["const"]): each["const"] for each in titled}
    values = schema.get("enum", ())
    return dict(zip(schema.get("enumNames") or map(as_text, values), values, strict=False))


def _typed_value(typed: str, schema: Schema) -> Any:
    """What the text means as the field's type or, if it means nothing, the text itself."""
    kind = schema.get("type")
    if kind == "array":
        return [_typed_value(item.strip(), schema.get("items", {})) for item in typed.split(",")]
    if kind == "boolean":
        return _YES_OR_NO.get(typed.lower(), typed)
    if kind in ("integer", "number"):
        with suppress(ValueError, RecursionError):
            return json.loads(typed, parse_constant=str)
    for title, value in _choices(schema).items():
        if title.casefold() == typed.casefold():
            return value
    return typed
