"""Running an agent's filters."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from arcli.agent.config import Filter
from arcli.core.errors import SetupError
from arcli.core.events import FilterApplied
from arcli.runtime.scope import Scope


def filter_name(function: Filter) -> str:
    """Never a pattern, which may spell out the very text that it hides."""
    return getattr(function, "__name__", type(function).__name__.lower())


def apply_filters(
    filters: Sequence[Filter], text: str, stage: Literal["input", "output"], scope: Scope
) -> str | None:
    """Run the filters in order. None means that one of them dropped the text."""
    for each in filters:
        result = each(text, scope.ctx)
        name = filter_name(each)
        scope.run.emit(FilterApplied(stage, name, changed=result != text))
        if result is None:
            return None
        if not isinstance(result, str):
            raise SetupError(f"The filter `{name}` must return text or None.")
        text = result
    return text


def filter_value(filters: Sequence[Filter], value: Any, scope: Scope) -> Any:
    """Run the input filters on every string in an input."""
    if isinstance(value, str):
        return apply_filters(filters, value, "input", scope) or ""
    if isinstance(value, Mapping):
        return {key: filter_value(filters, item, scope) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [filter_value(filters, item, scope) for item in value]
    return value
