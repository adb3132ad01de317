"""Searching files with a model's regular expression.

Python cannot stop a match that backtracks for ever, so the search has a process of its own.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from arcli.core.errors import ToolError
from arcli.core.secrets import child_environment
from arcli.tools.file_text import BinaryFile, open_text

_SHOWN_CHARACTERS = 200
# A longer line is searched in pieces, which bounds memory.
_LONGEST_LINE = 2**20


def search(
    pattern: str, names: Sequence[str], folder: Path, most: int, timeout: float
) -> list[str]:
    """The first matching lines of the named files, as `name:line: text`."""
    job = {"pattern": pattern, "names": names, "folder": str(folder), "most": most}
    try:
        done = subprocess.run(
            # -P keeps the working folder, which a model may write to, off the import path.
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(job).encode(),
            capture_output=True,
            env=child_environment() | {"PYTHONPATH": str(Path(__file__).parents[2])},
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        remedy = "Use a simpler pattern or a smaller folder."
        raise ToolError(f"The search was stopped after {timeout:g} s.", remedy) from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolError(f"The search failed: {cause}")
    return list(json.loads(done.stdout))


def _matches(pattern: re.Pattern[str], folder: Path, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        try:
            with open_text(folder / name) as file:
                number = 1
                while line := file.readline(_LONGEST_LINE):
                    if match := pattern.search(line.removesuffix("\n")):
                        yield f"{name}:{number}: {_excerpt(line.rstrip(), match.start())}"
                    number += line.endswith("\n")
        except (BinaryFile, OSError):
            continue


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
