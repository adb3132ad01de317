"""Asking for an agent's input until the answer fits."""

from typing import Any

from arcli.agent.shapes import Shape, json_types
from arcli.core.errors import SetupError
from arcli.terminal.output import say
from arcli.terminal.questions import ask


def ask_input(shape: Shape, name: str) -> Any:
    schema = shape.properties[name]
    kinds = [kind for kind in json_types(schema, shape.schema) if kind != "string"]
    notes = [schema.get("description", ""), " or ".join(map(str, schema.get("enum", kinds)))]
    about = "; ".join(note.strip().rstrip(".") for note in notes if note)
    while True:
        answer = ask(f"{name} ({about}): " if about else f"{name}: ")
        if not answer:
            continue
        try:
            value = shape.convert_input(name, answer)
        except SetupError as error:
            say(f"{error.message} {error.remedy}", "red", stderr=True)
            continue
        # A Python type's fields can be checked only together, which the turn does.
        problems = [] if shape.adapter else shape.input_problems(name, value)
        if not problems:
            return value
        say("; ".join(problems), "red", stderr=True)
