"""Searching files with a model's regular expression.

Python cannot stop a match that backtracks for ever, so the search has a process of its own.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from arcli.core.errors import ToolError
from arcli.core.secrets import child_environment
from arcli.tools.file_text import BinaryFile, encoding_of_file
from arcli.tools.no_follow import open_for_reading

if TYPE_CHECKING:
    from arcli.core.run import Run

_SHOWN_CHARACTERS = 200
# A longer line is searched in pieces, which bounds memory.
_LONGEST_LINE = 2**20


def search(
    pattern: str, names: Mapping[str, str], folder: Path, most: int, timeout: float, run: "Run"
) -> list[str]:
    """The first matching lines as `name:line: text`. `names` gives each file's real path."""
    job = {"pattern": pattern, "names": names, "folder": str(folder), "most": most}
    process = subprocess.Popen(
        # -P keeps the working folder, which a model may write to, off the import path.
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=child_environment() | {"PYTHONPATH": str(Path(__file__).parents[2])},
    )
    with process, run.on_cancel(process.kill):
        try:
            stdout, stderr = process.communicate(json.dumps(job).encode(), timeout)
        except subprocess.TimeoutExpired:
            remedy = "Use a simpler pattern or a smaller folder."
            raise ToolError(f"The search was stopped after {timeout:g} s.", remedy) from None
        finally:
            process.kill()
    if process.returncode:
        cause = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolError(f"The search failed: {cause}")
    return list(json.loads(stdout))


def _matches(pattern: re.Pattern[str], folder: Path, names: Mapping[str, str]) -> Iterator[str]:
    for name, real in names.items():
        try:
            yield from _matches_in(pattern, folder, name, real)
        except (BinaryFile, OSError):
            continue


def _matches_in(pattern: re.Pattern[str], folder: Path, name: str, real: str) -> Iterator[str]:
    with open_for_reading(Path(real), folder) as binary:
        encoding = encoding_of_file(binary, name)
        note = f" [{encoding.note}]" if encoding.note else ""
        file = TextIOWrapper(binary, encoding.name, errors="replace")
        number = 1
        while line := file.readline(_LONGEST_LINE):
            match = pattern.search(line.removesuffix("\n"))
            if match:
                yield f"{name}:{number}: {_excerpt(line.rstrip(), match.start())}{note}"
                note = ""
            number += line.endswith("\n")


def _excerpt(line: str, position: int) -> str:
    start = max(position - _SHOWN_CHARACTERS // 2, 0) if len(line) > _SHOWN_CHARACTERS else 0
    end = start + _SHOWN_CHARACTERS
    return ("..." if start else "") + line[start:end] + ("..." if end < len(line) else "")


def _main() -> None:
    job = json.load(sys.stdin)
    found = _matches(re.compile(job["pattern"]), Path(job["folder"]), job["names"])
    json.dump(list(islice(found, job["most"])), sys.stdout)


if __name__ == "__main__":
    _main()
