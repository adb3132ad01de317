"""The system message. Only the author's own text is expanded, and only once."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Mapping
from textwrap import dedent
from typing import Any

from arcli.agent.context import Context
from arcli.core.errors import SetupError
from arcli.core.schema import Schema
from arcli.core.text import PLACEHOLDER, as_text

_SLOT = re.compile(rf"{PLACEHOLDER.pattern}|\$SKILLS\b")
_CATALOG_MARK = "\0catalog\0"


def write_prompt(prompt: str | Callable[[Context], str | Iterable[str]], ctx: Context) -> str:
    """The prompt, with the catalog where the author put it, or else at the end."""
    if isinstance(prompt, str):
        text = _fill(dedent(prompt).strip(), ctx.inputs, ctx.skills)
    else:
        text = _dedent_around(_join(prompt(ctx)), ctx.skills)
    if ctx.skills not in text:
        text = f"{text.strip()}\n\n{ctx.skills}"
    return text.strip()


def _dedent_around(text: str, catalog: str) -> str:
    """The catalog's unindented lines would otherwise keep the rest from being dedented."""
    if not catalog:
        return dedent(text)
    return dedent(text.replace(catalog, _CATALOG_MARK)).replace(_CATALOG_MARK, catalog)


def output_instruction(schema: Schema) -> str:
    return (
        "Give your final answer as one JSON value, with nothing around it, "
        f"that fits this JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
    )


def _fill(template: str, inputs: Mapping[str, Any], catalog: str) -> str:
    def value(slot: re.Match[str]) -> str:
        if slot[1] is None:
            return catalog
        return as_text(inputs[slot[1]])

    return _SLOT.sub(value, template)


def _join(result: str | Iterable[str] | None) -> str:
    if isinstance(result, str):
        return result
    if result is None:
        raise SetupError("The prompt function gave no text.", "Return or yield the prompt.")
    return "".join(_with_returned(result))


def _with_returned(parts: Any) -> Generator[str, None, None]:
    returned = yield from parts
    yield returned or ""
