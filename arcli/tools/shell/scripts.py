"""The scripts that skills bundle: finding one, and what starts it."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.tools.paths import folder_holding, real_path

INTERPRETERS = {
    ".py": "python",
    **dict.fromkeys((".sh", ".bash"), "bash"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts"), "node"),
    ".rb": "ruby",
    ".pl": "perl",
    ".php": "php",
    ".ps1": "pwsh",
    ".r": "Rscript",
}
_BINARY_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


@frozen
class Script:
    path: Path
    folder: Path
    # What starts it whether or not it is executable. Empty for a compiled program.
    launcher: tuple[str, ...]

    def runs_with(self, program: str) -> bool:
        named = {language(word) for word in self.launcher}
        return language(program) in {*named, INTERPRETERS.get(self.path.suffix.lower())} - {None}


def language(program: str) -> str | None:
    """The usual name of an interpreter: `python` for `python3.12`, `bash` for `sh`."""
    name = re.sub(r"(?<=python)3[.\d]*$", "", program.rpartition("/")[2])
    if name in ("sh", "zsh"):
        return "bash"
    if name in INTERPRETERS.values():
        return name
    return None


def find_script(written: str, bases: Iterable[Path], folders: Collection[Path]) -> Script | None:
    """The script that a path names from the first of `bases` where it lies inside `folders`."""
    for base in bases:
        path = real_path(base / written)
        folder = folder_holding(path, folders)
        if not folder or not os.path.isfile(path):  # noqa: PTH113
            continue
        launcher = _launcher(path)
        # Changes in `.git` are not watched, so nothing there counts as a script.
        if launcher is None or ".git" in path.relative_to(folder).parts:
            return None
        return Script(path, folder, launcher)
    return None


def _launcher(path: Path) -> tuple[str, ...] | None:
    """None for a file that is not a program, such as a Markdown page full of commands."""
    try:
        with path.open("rb") as file:
            first_line = file.readline(512).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return None
    words = os.fsdecode(first_line[2:]).split()
    if first_line.startswith(b"#!") and words:
        name = Path(words[0]).name
        if name == "env" and words[1:] and re.fullmatch(r"\w[\w.-]*", words[1]):
            return tuple(words[1:])
        return (words[0] if os.path.lexists(words[0]) else name, *words[1:])
    interpreter = INTERPRETERS.get(path.suffix.lower())
    if interpreter:
        return (interpreter,)
    if first_line.startswith(_BINARY_STARTS):
        return ()
    return None
