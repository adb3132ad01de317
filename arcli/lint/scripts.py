"""Checking that bundled scripts parse, without running them."""

import re
import shutil
import symtable
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from arcli.skills.report import FileReport, Place

_SHEBANG = re.compile(r"#!.*?\b(python[\d.]*|bash|sh|dash)(?:\s|$)")
_NEEDS_PYTHON = r"# requires-python *= *[\"'][>~=]=? *3\.(\d+)"
_BASH_ERROR = r": line (\d+): (?!warning)(.*)"
_TEMPLATE_NAME = r"(?i)(?:/|[._-])templates?[/.]"
# `{{ name }}`, `{% if %}`, `<%= name %>`, `<NAME>`, `<class-name>` and `[CLASS_NAME]`.
_BLANK = r"\{\{ ?[\w.]+[ |}]|\{%|<%|<[A-Za-z][\w -]*>|\[[A-Z]+[_ ][A-Z_ ]+\]"
# Starting bash takes longer than parsing a script, so several are tried at once.
_BATCH = 50


def language_of(report: FileReport) -> Literal["python", "shell"] | None:
    if report.path.endswith(".py"):
        return "python"
    if not report.text.startswith("#!"):
        if report.path.endswith((".sh", ".bash")):
            return "shell"
        return None
    program = _SHEBANG.match(report.text.partition("\n")[0])
    if not program:
        return None
    if program[1].startswith("python"):
        return "python"
    return "shell"


def is_template(name: str, text: str) -> bool:
    """Whether a bundled file has blanks to fill in, and so is not meant to parse as it is."""
    if name.startswith("scripts/") and not re.search(_TEMPLATE_NAME, name):
        return False
    return bool(re.search(_BLANK, text))


def check_python(report: FileReport) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # As exact as `ast.parse`, without the time that it takes to build a tree.
            symtable.symtable(report.text, "<script>", "exec")
    except SyntaxError as error:
        needed = re.search(_NEEDS_PYTHON, report.text)
        if not needed or int(needed[1]) <= sys.version_info.minor:
            message = f"Python 3.{sys.version_info.minor} cannot parse the script: {error.msg}."
            place = Place(error.lineno or 1, max(error.offset or 1, 1))
            report.add("warning", "script-syntax", place, message, "Correct the script.")
    except (ValueError, RecursionError, MemoryError):
        message = "Python cannot parse the script, as it is nested too deeply."
        report.add("warning", "script-syntax", Place(), message, "Simplify the script.")


def check_shell(reports: Sequence[FileReport]) -> None:
    """Ask bash itself, as other parsers disagree with it. Without bash nothing is checked."""
    bash = shutil.which("bash") if reports else None
    if bash is None:
        return
    for start in range(0, len(reports), _BATCH):
        batch = reports[start : start + _BATCH]
        scripts = [Path(report.path).read_bytes() for report in batch]
        if len(batch) > 1 and not _complaints(bash, _joined(scripts)):
            continue
        for report, script in zip(batch, scripts, strict=True):
            error = re.search(_BASH_ERROR, _complaints(bash, script))
            if error:
                line = min(int(error[1]), report.text.rstrip("\n").count("\n") + 1)
                message = f"Bash cannot parse the script: {error[2]}."
                crlf = b"\r\n" in script
                remedy = "Save it with Unix line ends." if crlf else "Correct the script."
                report.add("warning", "script-syntax", Place(line), message, remedy)


def _joined(scripts: Sequence[bytes]) -> bytes:
    """One script that parses only if each of these does.

    The braces catch what a script leaves open. Every `if` is closed at the very end, so a quote
    that runs on into a later script swallows an `if` and leaves a `fi` too many.
    """
    parts = (b"if :; then { :\n%s\n\n}\n" % script for script in scripts)
    return b"".join(parts) + b"fi\n" * len(scripts)


def _complaints(bash: str, script: bytes) -> str:
    import subprocess
    import tempfile

    # `-n` runs nothing, not even a `shopt -s extglob`.
    command = [bash, "--norc", "-O", "extglob", "-n"]
    # From a pipe, bash would read one byte at a time.
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(script)
        file.seek(0)
        done = subprocess.run(
            command, stdin=file, capture_output=True, env={"LC_ALL": "C"}, check=False
        )
    return done.stderr.decode(errors="replace")
