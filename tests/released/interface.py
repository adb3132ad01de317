"""arcli's public interface as a set of plain facts, which a later release may only add to.

To keep a release's: `python tests/released/interface.py > tests/released/COMMIT/interface.txt`.
"""

import dataclasses
import inspect

from typer.main import get_command

import arcli
import arcli.testing
from arcli.core import events
from arcli.definitions import config
from arcli.definitions.yaml_agent import agent_schema
from arcli.terminal.app import build_app
from arcli.terminal.repl.commands import COMMANDS


def facts():
    found = {*_names(arcli), *_names(arcli.testing)}
    found.update(_flags("arcli", get_command(build_app())))
    found.update(_keys("agent key", agent_schema()))
    found.update(f"config key {key}" for key in config._KEYS)
    found.update(f"chat command {command.name}" for command in COMMANDS)
    found.update(_event_fields())
    return found


def _names(package):
    for name in package.__all__:
        value = getattr(package, name)
        path = f"{package.__name__}.{name}"
        yield path
        if inspect.isclass(value):
            yield from _members(path, value)
        else:
            yield from _parameters(path, value)


def _members(path, kind):
    for base in kind.__mro__[1:-1]:
        if base.__name__ in arcli.__all__ or base.__module__ == "builtins":
            yield f"{path} is a {base.__name__}"
    # Programs are handed these two, and cannot make them.
    if kind.__name__ not in ("Context", "Conversation") and inspect.isfunction(kind.__init__):
        yield from _parameters(path, kind)
    names = {name for base in kind.__mro__ if "arcli" in base.__module__ for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names.update(field.name for field in dataclasses.fields(kind))
    for name in names:
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isfunction(getattr(kind, name, None)):
                yield from _parameters(f"{path}.{name}", getattr(kind, name))


def _parameters(path, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name.startswith("_") or parameter.name == "self":
            continue
        start = f"{path}({parameter.name})"
        yield start
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{start} is at position {position}"
        if isinstance(parameter.default, str | int | float | tuple | None):
            yield f"{start} defaults to {parameter.default!r}"


def _flags(path, command):
    yield path
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for position in range(len(arguments)):
        yield f"{path} takes argument {position + 1}"
    for option in command.params:
        if option not in arguments:
            value = "" if option.is_flag else " VALUE"
            yield from (f"{path} {flag}{value}" for flag in (*option.opts, *option.secondary_opts))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _flags(f"{path} {name}", subcommand)


def _keys(path, schema):
    if not isinstance(schema, dict):
        return
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{path} {name}"
        yield from _keys(f"{path} {name}", inner)
    for inner in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _keys(path, inner)


def _event_fields():
    for kind in vars(events).values():
        if inspect.isclass(kind) and issubclass(kind, events.Event) and "type" in vars(kind):
            yield from (f"event {kind.type} {field.name}" for field in dataclasses.fields(kind))


if __name__ == "__main__":
    print("\n".join(sorted(facts())))
