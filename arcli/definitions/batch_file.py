"""The rows of a batch: JSON Lines, read one at a time."""

import io
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.files import MAX_TEXT_BYTES, detect_encoding

_FORM = 'Write one JSON value a line: "text", or {"message": "text", "an_input": 1}.'


@dataclass(frozen=True)
class Row:
    line: int
    text: str
    message: str = ""
    inputs: dict[str, Any] = field(default_factory=dict)
    id: Any = None
    # Why the line cannot be used.
    problem: str = ""


def numbered_lines(file: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. One that is too long is cut just past the limit."""
    text = io.TextIOWrapper(file, detect_encoding(file.peek(4)[:4]), errors="surrogateescape")
    number, is_first = 0, True
    while line := text.readline(MAX_TEXT_BYTES + 1):
        number += 1
        rest = line
        while len(rest) > MAX_TEXT_BYTES and not rest.endswith("\n"):
            rest = text.readline(MAX_TEXT_BYTES + 1)
        # Files that were joined together have a byte order mark in the middle.
        if content := line.lstrip("\ufeff").strip():
            if is_first and (content.startswith(("[", "```")) or content == "{"):
                raise SetupError(f"Line {number} of the batch does not begin JSON Lines.", _FORM)
            is_first = False
            yield number, line if len(line) > MAX_TEXT_BYTES else content
    if is_first:
        raise SetupError("The batch has no rows.", _FORM)


def read_row(line: int, text: str, declared: Collection[str]) -> Row:
    """`declared` are the agent's inputs, which win over the keys `message`, `inputs` and `id`."""
    if len(text) > MAX_TEXT_BYTES:
        return Row(line, "", problem="The line is longer than 10 MiB. Send less in one row.")
    try:
        text.encode()
        # pandas and Python write NaN for a missing value, which no JSON reader takes back.
        data = json.loads(text, parse_constant=lambda name: None)
    except UnicodeEncodeError:
        return Row(line, "", problem="The line is not valid UTF-8. Save the file as UTF-8.")
    except json.JSONDecodeError as error:
        return Row(line, text, problem=f"Not JSON at column {error.colno}: {error.msg}. {_FORM}")
    except (RecursionError, ValueError):
        return Row(line, text, problem="The line is nested too deeply, or holds too long a number.")
    if isinstance(data, str):
        return Row(line, text, data)
    if not isinstance(data, dict):
        return Row(line, text, problem=f"A row cannot be a {type(data).__name__}. {_FORM}")
    own = {key.lower(): key for key in data if key not in declared}
    message, inputs, name = (
        data.pop(own[key]) if key in own else None for key in ("message", "inputs", "id")
    )
    name = data.get("id", name)
    if not isinstance(message, str | None) or not isinstance(inputs, dict | None):
        problem = "`message` must be text, and `inputs` an object."
        return Row(line, text, id=name, problem=problem)
    return Row(line, text, message or "", {**(inputs or {}), **data}, name)
