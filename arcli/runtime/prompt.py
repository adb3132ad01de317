"""The system message. Only the author's own text is expanded, and only once."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Mapping
from textwrap import dedent
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.schema import Schema
from arcli.core.text import PLACEHOLDER, as_text
from arcli.runtime.context import Context

_SLOT = re.compile(rf"{PLACEHOLDER.pattern}|\$SKILLS\b")
_CATALOG_MARK = "\0catalog\0"


def placeholders(template: str) -> list[str]:
    return PLACEHOLDER.findall(template)


def write_prompt(prompt: str | Callable[[Context], str | Iterable[str]], ctx: Context) -> str:
    """The prompt, with the catalog where the author put it, or else at the end."""
    if isinstance(prompt, str):
        text = _fill(dedent(prompt).strip(), ctx.inputs, ctx.skills)
    else:
        text = _join(prompt(ctx))
        # The catalog's unindented lines would otherwise keep the rest from being dedented.
        marked = text.replace(ctx.skills, _CATALOG_MARK) if ctx.skills else text
        text = dedent(marked).replace(_CATALOG_MARK, ctx.skills)
    return (text if ctx.skills in text else f"{text.strip()}\n\n{ctx.skills}").strip()


def output_instruction(schema: Schema) -> str:
    return (
        "Give your final answer as one JSON value, with nothing around it, "
        f"that fits this JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
    )


def _fill(template: str, inputs: Mapping[str, Any], catalog: str) -> str:
    return _SLOT.sub(lambda slot: as_text(inputs[slot[1]]) if slot[1] else catalog, template)


def _join(result: str | Iterable[str] | None) -> str:
    if isinstance(result, str):
        return result
    if result is None:
        raise SetupError("The prompt function gave no text.", "Return or yield the prompt.")
    return "".join(_with_returned(result))


def _with_returned(parts: Any) -> Generator[str, None, None]:
    returned = yield from parts
    yield returned or ""
