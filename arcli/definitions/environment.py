"""Reading the project's `.env`. The real environment wins over it."""

import os
from collections.abc import Sequence
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from arcli.core.diagnostics import Diagnostic
from arcli.core.environment import Environment, export
from arcli.core.files import read_text
from arcli.core.secrets import declare_dotenv_variable

if TYPE_CHECKING:
    from dotenv.parser import Binding


def load_dotenv(path: Path) -> tuple[Environment, Sequence[Diagnostic]]:
    """The project's variables, and a warning for each line that sets nothing."""
    if not path.is_file():
        return Environment(), []
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    variables: dict[str, str] = {}
    env = Environment(variables)
    problems = []
    for binding in parse_stream(StringIO(read_text(path))):
        if binding.key and binding.value is not None and "\0" not in binding.original.string:
            value = "".join(atom.resolve(env) for atom in parse_variables(_native(binding.value)))
            variables[_native(binding.key)] = value
        elif binding.error or binding.key:
            problems.append(_sets_nothing(binding, path))
    real = Environment()
    for name, value in variables.items():
        if name not in real:
            declare_dotenv_variable(name, value)
            export(name, value)
    return env, problems


def _native(text: str) -> str:
    """As `os.environ` holds it. It goes through bytes, which an ASCII locale cannot refuse."""
    return os.fsdecode(text.encode())


def _sets_nothing(binding: "Binding", path: Path) -> Diagnostic:
    written = binding.original.string
    blank_lines = written[: -len(written.lstrip())].count("\n")
    return Diagnostic(
        str(path),
        line=binding.original.line + blank_lines,
        column=1,
        code="syntax",
        severity="warning",
        message="This line sets nothing.",
        remedy="Write NAME=value, closing any quote.",
        # No excerpt, as the line may hold a key.
        source_line="",
    )
