"""Keeping a model's text from posing as a command to the CI service that reads our output."""

import os
import re
import stat
from contextlib import suppress
from typing import TextIO

# GitHub Actions obeys `::name::` at the start of a line. It and Azure obey `##[name]` anywhere.
_COMMAND = re.compile(r"(?m)^(\s*)(?=::[a-zA-Z-]+(?: [^\n]*)?::)|(##)(?=(?:vso)?\[)")


def without_ci_commands(text: str) -> str:
    """Put a backslash into each."""
    if "::" not in text and "##" not in text:
        return text
    return _COMMAND.sub(r"\g<0>\\", text)


def json_without_ci_commands(text: str) -> str:
    """JSON of the same value. Its lines cannot start with a colon."""
    return re.sub(r"##(?=(?:vso)?\[)", r"#\\u0023", text)


def may_be_a_ci_log(stream: TextIO) -> bool:
    """A file is no log. Whether a pipe leads to one, only the service's variables can hint."""
    if not any(map(os.environ.get, ("GITHUB_ACTIONS", "TF_BUILD"))):
        return False
    with suppress(OSError, ValueError):
        return not stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return True
