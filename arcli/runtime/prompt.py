"""The system message. Only the author's own text is expanded, and only once."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from textwrap import dedent
from typing import Any

from arcli.agent.context import Context
from arcli.core.errors import SetupError
from arcli.core.schema import Schema
from arcli.core.text import PLACEHOLDER, as_text

# Where the facts about this run go, which are known only once the tools are.
ENVIRONMENT_MARK = "\0environment\0"

_SLOT = re.compile(rf"{PLACEHOLDER.pattern}|\$(SKILLS|ENVIRONMENT)\b")
_CATALOG_MARK = "\0catalog\0"


def write_prompt(prompt: str | Callable[[Context], str | Iterable[str]], ctx: Context) -> str:
    """The author's prompt, with its inputs and any catalog that it places."""
    if isinstance(prompt, str):
        return _fill(dedent(prompt).strip(), ctx.inputs, ctx.skills).strip()
    return _dedent_around(_join(prompt(ctx)), ctx.skills).strip()


def with_catalog(prompt: str, catalog: str, additions: Sequence[str] = ()) -> str:
    """The prompt and what is added to it, followed by the catalog unless the prompt holds it."""
    parts = [prompt, *additions]
    if catalog not in prompt:
        parts.append(catalog)
    return "\n\n".join(filter(None, parts))


def output_instruction(schema: Schema) -> str:
    return (
        "Give your final answer as one JSON value, with nothing around it, "
        f"that fits this JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
    )


def _fill(template: str, inputs: Mapping[str, Any], catalog: str) -> str:
    def value(slot: re.Match[str]) -> str:
        input_name, word = slot.groups()
        if word == "SKILLS":
            return catalog
        if word == "ENVIRONMENT":
            return ENVIRONMENT_MARK
        return as_text(inputs[input_name]).replace(ENVIRONMENT_MARK, "")

    return _SLOT.sub(value, template)


def _dedent_around(text: str, catalog: str) -> str:
    """The catalog's unindented lines would otherwise keep the rest from being dedented."""
    if not catalog:
        return dedent(text)
    return dedent(text.replace(catalog, _CATALOG_MARK)).replace(_CATALOG_MARK, catalog)


def _join(result: str | Iterable[str] | None) -> str:
    if isinstance(result, str):
        return result
    if result is None:
        raise SetupError("The prompt function gave no text.", "Return or yield the prompt.")
    return "".join(_with_returned(result))


def _with_returned(parts: Any) -> Generator[str, None, None]:
    returned = yield from parts
    yield returned or ""
