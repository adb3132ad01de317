"""Running an agent's filters, and the two rules that YAML can state without code."""

import re
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from arcli.core.errors import SetupError, describe
from arcli.core.events import Event, FilterApplied
from arcli.runtime.agent import Filter
from arcli.runtime.context import Attempt, Context, Retry


@dataclass(frozen=True)
class Replace:
    """YAML's `{replace, with}`."""

    pattern: re.Pattern[str]
    replacement: str

    def __call__(self, text: str, ctx: Context) -> str:
        return self.pattern.sub(self.replacement, text)


@dataclass(frozen=True)
class Recovery:
    """YAML's `on_fail`. Unlike `ctx.retry`, it keeps the results of the tools that ran."""

    retries: int = 0
    reply: str | None = None

    def __call__(self, error: Exception, ctx: Context) -> str | None:
        # Trying again cannot mend a definition, and a polite reply would hide it from its author.
        if isinstance(error, SetupError):
            return None
        if ctx.attempt.count < self.retries:
            reason = describe(error).partition("\n")[0]
            raise Retry(Attempt(ctx.attempt.count + 1, reason), keep_results=True)
        return self.reply


def apply_filters(
    filters: Sequence[Filter], text: str, stage: Literal["input", "output"], ctx: Context
) -> Generator[Event, None, str | None]:
    """Run the filters in order. None means that one of them dropped the text."""
    for each in filters:
        result = each(text, ctx)
        yield from ctx._take_events()
        # Never a pattern, which may spell out the very text that it hides.
        name = getattr(each, "__name__", type(each).__name__.lower())
        yield FilterApplied(stage, name, changed=result != text)
        if result is None:
            return None
        if not isinstance(result, str):
            raise SetupError(f"The filter `{name}` must return text or None.")
        text = result
    return text


def filter_value(
    filters: Sequence[Filter], value: Any, ctx: Context
) -> Generator[Event, None, Any]:
    """Run the input filters on every string in an input."""
    if isinstance(value, str):
        return (yield from apply_filters(filters, value, "input", ctx)) or ""
    if isinstance(value, Mapping):
        entries = {}
        for key, item in value.items():
            entries[key] = yield from filter_value(filters, item, ctx)
        return entries
    if isinstance(value, list | tuple):
        items = []
        for item in value:
            items.append((yield from filter_value(filters, item, ctx)))
        return items
    return value
