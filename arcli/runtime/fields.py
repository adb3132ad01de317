"""Mistakes in an `Agent`'s fields, found as it is made and not in the middle of a request."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from arcli.core.errors import SetupError
from arcli.core.text import suggest
from arcli.runtime.limits import Limit
from arcli.runtime.prompt import placeholders
from arcli.tools.function import FunctionTool
from arcli.tools.shell.policy import Sandbox

if TYPE_CHECKING:
    from arcli.runtime.agent import AnyAgent

# What an author's function is called with, for each field that takes one.
_PARAMETERS = {
    **dict.fromkeys(("model", "prompt", "tools", "skills", "fallback"), ("ctx",)),
    **dict.fromkeys(("filter_input", "filter_output"), ("text", "ctx")),
    "on_fail": ("error", "ctx"),
    "on_event": ("event",),
}
_LISTS = (
    *("tools", "skills", "skill_sources", "filter_input", "filter_output", "pass_env"),
    *("allowed_commands", "ask_commands", "allowed_script_dirs", "allowed_env"),
)
_KINDS: dict[str, tuple[Any, str]] = {
    "name": (str, "text"),
    "limit": (Limit | None, "a `Limit`, such as Limit(requests=10, per=60)"),
    "tool_timeout": (int | float | None, "a number of seconds"),
    "max_rounds": (int, "a whole number"),
    "max_result_chars": (int, "a whole number"),
    "human_in_the_loop": (bool, "True or False"),
    "allow_redirects": (bool, "True or False"),
}


def as_tuple(value: Any) -> tuple[Any, ...]:
    """A list, for which one item alone may stand. Text is not read letter by letter."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return tuple(value)
    return () if value is None else (value,)


def as_sandbox(value: Any) -> Sandbox:
    with suppress(TypeError):
        sandbox = value if isinstance(value, Sandbox) else Sandbox(**value)
        if sandbox.mode in ("auto", "required", "off"):
            return sandbox
    remedy = "Give a mapping of `mode` (auto, required or off), `write` and `network`."
    raise SetupError(f"`sandbox` cannot be {value!r}.", remedy)


def settle_fields(agent: "AnyAgent", **choices: Collection[str]) -> None:
    """Freeze a new agent's lists, and raise `SetupError` for a field that cannot work."""
    for name in _LISTS:
        value = getattr(agent, name)
        chooses = name in ("tools", "skills") and callable(value)
        if not chooses or isinstance(value, FunctionTool):
            object.__setattr__(agent, name, as_tuple(value))
    for name, (kind, wanted) in _KINDS.items():
        if not isinstance(value := getattr(agent, name), kind):
            raise SetupError(f"`{name}` cannot be {value!r}.", f"Give {wanted}.")
    for name, words in choices.items():
        if (value := getattr(agent, name)) not in words:
            raise SetupError(f"`{name}` cannot be {value!r}.", suggest(str(value), words))
    for name in ("filter_input", "filter_output"):
        for function in getattr(agent, name):
            check_function(name, function)
    for name in ("on_fail", "on_event"):
        if (value := getattr(agent, name)) is not None:
            check_function(name, value)
    for name in ("model", "tools", "skills"):
        if callable(value := getattr(agent, name)):
            check_function(name, value)
    if agent.limit and agent.limit.fallback:
        check_function("fallback", agent.limit.fallback)
    as_sandbox(agent.sandbox)
    _check_prompt(agent)


def check_function(field: str, function: Any) -> None:
    """Raise `SetupError` unless the function can be called as this field's are."""
    parameters = _PARAMETERS[field]
    name, form = getattr(function, "__name__", "f"), ", ".join(parameters)
    if not callable(function):
        text = "text or " * (field == "prompt")
        raise SetupError(
            f"`{field}` cannot be {function!r}.", f"Give {text}a function of ({form})."
        )
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise SetupError(f"`{name}`, in `{field}`, is async.", "Only tools may be: use `def`.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError:
        message = f"`{name}`, in `{field}`, does not take ({form})."
        listed = f" To offer it as a tool, write tools=[{name}]." * (field == "tools")
        raise SetupError(message, f"Give it exactly those parameters.{listed}") from None
    except ValueError:  # Some built-in functions have no signature to read.
        return


def _check_prompt(agent: "AnyAgent") -> None:
    if not isinstance(agent.prompt, str):
        check_function("prompt", agent.prompt)
        return
    for name in placeholders(agent.prompt):
        if name not in agent._inputs.properties:
            remedy = suggest(name, agent._inputs.properties) or "Declare it in `inputs`."
            raise SetupError(f"The prompt uses the undeclared input `{name}`.", remedy)
