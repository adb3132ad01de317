"""The project's `.env`. The real environment wins over it."""

import os
from io import StringIO
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.files import read_text
from arcli.core.secrets import declare_private


def load_dotenv(path: Path) -> list[Diagnostic]:
    """Set the file's variables, and give a warning for each line that sets nothing."""
    if not path.is_file():
        return []
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    pairs, problems = [], []
    for binding in parse_stream(StringIO(read_text(path))):
        if binding.key and binding.value is not None and "\0" not in binding.original.string:
            pairs.append((binding.key, binding.value))
        elif binding.error or binding.key:
            written = binding.original.string
            line = binding.original.line + written[: -len(written.lstrip())].count("\n")
            message, remedy = "This line sets nothing.", "Write NAME=value, closing any quote."
            # No excerpt, as the line may hold a key.
            problems.append(
                Diagnostic(str(path), line, 1, "syntax", "warning", message, remedy, source_line="")
            )
    for name, value in resolve_variables(pairs, override=False).items():
        if name not in os.environ and value is not None:
            declare_private(name)
            # Through bytes, which an ASCII locale cannot refuse.
            os.environ[os.fsdecode(name.encode())] = os.fsdecode(value.encode())
    return problems
