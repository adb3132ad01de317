"""Checking that bundled scripts parse, without running them."""

import re
import shutil
import symtable
import sys
import warnings
from collections.abc import Sequence
from typing import Literal

from arcli.skills.report import Place, Report

_SHEBANG = re.compile(r"#!.*?\b(python[\d.]*|bash|sh|dash)(?:\s|$)")
_NEEDS_PYTHON = re.compile(r"# requires-python *= *[\"'][>~=]=? *3\.(\d+)")
_BASH_ERROR = re.compile(r": line (\d+): (?!warning)(.*)")
# One process starts all the checks. `-n` runs nothing, not even a `shopt -s extglob`.
_CHECK_EACH = """
while IFS= read -r -d '' file; do
  "$BASH" -O extglob -n -- "$file" 2>&1 </dev/null
  printf '\\0'
done
"""


def language_of(report: Report) -> Literal["python", "shell"] | None:
    if report.path.endswith(".py"):
        return "python"
    if not report.text.startswith("#!"):
        return "shell" if report.path.endswith((".sh", ".bash")) else None
    program = _SHEBANG.match(report.text.partition("\n")[0])
    if not program:
        return None
    return "python" if program[1].startswith("python") else "shell"


def check_python(report: Report) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # As exact as `ast.parse`, without the time that it takes to build a tree.
            symtable.symtable(report.text, "<script>", "exec")
    except SyntaxError as error:
        needed = _NEEDS_PYTHON.search(report.text)
        if not needed or int(needed[1]) <= sys.version_info.minor:
            message = f"Python 3.{sys.version_info.minor} cannot parse the script: {error.msg}."
            place = Place(error.lineno or 1, max(error.offset or 1, 1))
            report.add("warning", "script-syntax", place, message, "Correct the script.")
    except (ValueError, RecursionError, MemoryError):
        message = "Python cannot parse the script, as it is nested too deeply."
        report.add("warning", "script-syntax", Place(), message, "Simplify the script.")


def check_shell(reports: Sequence[Report]) -> None:
    """Ask bash itself, as other parsers disagree with it. Without bash nothing is checked."""
    if not reports or not (bash := shutil.which("bash")):
        return
    import subprocess

    done = subprocess.run(
        [bash, "--norc", "-c", _CHECK_EACH],
        input="".join(f"{report.path}\0" for report in reports),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={"LC_ALL": "C"},
        check=False,
    )
    for report, output in zip(reports, done.stdout.split("\0"), strict=False):
        if error := _BASH_ERROR.search(output):
            line = min(int(error[1]), report.text.rstrip("\n").count("\n") + 1)
            message = f"Bash cannot parse the script: {error[2]}."
            remedy = "Correct the script, and save it with Unix line ends."
            report.add("warning", "script-syntax", Place(line), message, remedy)
