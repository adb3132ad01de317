"""Mistakes in an `Agent`'s fields, found as it is made and not in the middle of a request."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from arcli.agent.limit import Limit
from arcli.agent.shapes import input_shape
from arcli.core.errors import SetupError
from arcli.core.text import PLACEHOLDER, suggest
from arcli.tools.function import FunctionTool
from arcli.tools.shell.policy import SANDBOX_MODES, Sandbox

if TYPE_CHECKING:
    from arcli.agent.config import AnyAgent

# What an author's function is called with, for each field that takes one.
_PARAMETERS = {
    "model": ("ctx",),
    "prompt": ("ctx",),
    "tools": ("ctx",),
    "skills": ("ctx",),
    "fallback": ("ctx",),
    "filter_input": ("text", "ctx"),
    "filter_output": ("text", "ctx"),
    "on_fail": ("error", "ctx"),
    "on_event": ("event",),
    "approve": ("request",),
    "client_tool": ("name", "arguments"),
}
_LISTS = (
    "instructions",
    "handoffs",
    "tools",
    "skills",
    "skill_sources",
    "filter_input",
    "filter_output",
    "pass_env",
    "allowed_commands",
    "ask_commands",
    "allowed_script_dirs",
    "allowed_env",
)
_KINDS: dict[str, tuple[Any, str]] = {
    "name": (str, "text"),
    "limit": (Limit | None, "a `Limit`, such as Limit(requests=10, per=60)"),
    "tool_timeout": (int | float | None, "a number of seconds"),
    "max_cost": (int | float | None, "a number of dollars"),
    "max_rounds": (int, "a whole number"),
    "max_result_chars": (int, "a whole number"),
    "human_in_the_loop": (bool, "True or False"),
    "allow_redirects": (bool, "True or False"),
    "auto_approve": (bool, "True or False"),
}


def as_tuple(value: Any) -> tuple[Any, ...]:
    """A list, for which one item alone may stand. Text is not read letter by letter."""
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return tuple(value)
    if value is None:
        return ()
    return (value,)


def as_sandbox(value: Any) -> Sandbox:
    with suppress(TypeError):
        sandbox = value if isinstance(value, Sandbox) else Sandbox(**value)
        if sandbox.mode in SANDBOX_MODES:
            return sandbox
    remedy = (
        f"Give a mapping of `mode` ({', '.join(SANDBOX_MODES)}), `write`, `hide` and `network`."
    )
    raise SetupError(f"`sandbox` cannot be {value!r}.", remedy)


def check_fields(agent: "AnyAgent", **choices: Collection[str]) -> None:
    """Freeze a new agent's lists, and raise `SetupError` for a field that cannot work."""
    for name in _LISTS:
        value = getattr(agent, name)
        is_chosen_later = name in ("tools", "skills") and callable(value)
        if not is_chosen_later or isinstance(value, FunctionTool):
            object.__setattr__(agent, name, as_tuple(value))
    for name, (kind, wanted) in _KINDS.items():
        value = getattr(agent, name)
        if not isinstance(value, kind):
            raise SetupError(f"`{name}` cannot be {value!r}.", f"Give {wanted}.")
    for name, words in choices.items():
        value = getattr(agent, name)
        if value not in words:
            raise SetupError(f"`{name}` cannot be {value!r}.", suggest(str(value), words))
    if agent.max_cost is not None and not agent.max_cost > 0:
        raise SetupError(f"`max_cost` cannot be {agent.max_cost}.", "Give dollars, above zero.")
    _check_functions(agent)
    _check_hand_overs(agent)
    as_sandbox(agent.sandbox)
    _check_prompt(agent)


def _check_hand_overs(agent: "AnyAgent") -> None:
    entries = [("handoffs", entry) for entry in agent.handoffs]
    if agent.next_agent is not None:
        entries.append(("next_agent", agent.next_agent))
    for name, entry in entries:
        if not isinstance(entry, str) and not hasattr(entry, "handoffs"):
            raise SetupError(f"`{name}` cannot hold {entry!r}.", "Give an agent or its name.")


def _check_functions(agent: "AnyAgent") -> None:
    for name in ("filter_input", "filter_output"):
        for function in getattr(agent, name):
            check_function(name, function)
    for name in ("on_fail", "on_event"):
        if getattr(agent, name) is not None:
            check_function(name, getattr(agent, name))
    for name in ("model", "tools", "skills"):
        if callable(getattr(agent, name)):
            check_function(name, getattr(agent, name))
    if agent.limit and agent.limit.fallback:
        check_function("fallback", agent.limit.fallback)


def check_function(field: str, function: Any, *, may_be_async: bool = False) -> None:
    """Raise `SetupError` unless the function can be called as this field's are."""
    parameters = _PARAMETERS[field]
    name = getattr(function, "__name__", "f")
    form = ", ".join(parameters)
    if not callable(function):
        wanted = f"a function of ({form})"
        if field == "prompt":
            wanted = f"text or {wanted}"
        raise SetupError(f"`{field}` cannot be {function!r}.", f"Give {wanted}.")
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    if is_async and not may_be_async:
        remedy = "Use `def`. Only tools, `approve` and `client_tool` may be async."
        raise SetupError(f"`{name}`, in `{field}`, is async.", remedy)
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError:
        remedy = "Give it exactly those parameters."
        if field == "tools":
            remedy += f" To offer it as a tool, write tools=[{name}]."
        raise SetupError(f"`{name}`, in `{field}`, does not take ({form}).", remedy) from None
    except ValueError:  # Some built-in functions have no signature to read.
        return


def _check_prompt(agent: "AnyAgent") -> None:
    if not isinstance(agent.prompt, str):
        check_function("prompt", agent.prompt)
        return
    for name in PLACEHOLDER.findall(agent.prompt):
        declared = input_shape(agent.inputs).properties
        if name not in declared:
            remedy = suggest(name, declared) or "Declare it in `inputs`."
            raise SetupError(f"The prompt uses the undeclared input `{name}`.", remedy)
