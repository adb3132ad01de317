"""The scripts that skills bundle: finding one, and noticing that it was changed."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from arcli.tools.paths import folder_holding, real_path

_INTERPRETERS = {
    ".py": "python",
    **dict.fromkeys((".sh", ".bash"), "bash"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts"), "node"),
    ".rb": "ruby",
    ".pl": "perl",
    ".php": "php",
    ".ps1": "pwsh",
    ".r": "Rscript",
}
_LOADED_BY_SCRIPTS = {*_INTERPRETERS, ".pyc", ".so", ".node", ".lock"}
_BINARY_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")

# The state of each file: its inode, size and change time, which a program cannot set back.
Snapshot = dict[str, tuple[int, int, int]]

# Files as commands of this process left them.
_written: Snapshot = {}


@dataclass(frozen=True)
class Script:
    path: Path
    folder: Path
    # What starts it whether or not it is executable. Empty for a compiled program.
    launcher: tuple[str, ...]

    def runs_with(self, program: str) -> bool:
        named = {language(word) for word in self.launcher}
        return language(program) in {*named, _INTERPRETERS.get(self.path.suffix.lower())} - {None}

    def written_by_commands(self) -> list[str]:
        """The script, and any code beside it, that is as a model's command left it."""
        return [
            name
            for name, state in list(_written.items())
            if Path(name).is_relative_to(self.folder)
            and (Path(name) == self.path or _may_be_loaded(Path(name)))
            and _state(name) == state
        ]


def _may_be_loaded(path: Path) -> bool:
    return path.suffix.lower() in _LOADED_BY_SCRIPTS or path.is_symlink()


def language(program: str) -> str | None:
    """The usual name of an interpreter: `python` for `python3.12`, `bash` for `sh`."""
    name = re.sub(r"(?<=python)3[.\d]*$", "", program.rpartition("/")[2])
    name = "bash" if name in ("sh", "zsh") else name
    return name if name in _INTERPRETERS.values() else None


def find_script(written: str, bases: Iterable[Path], folders: Sequence[Path]) -> Script | None:
    """The script that a path names from the first of `bases` where it lies inside `folders`."""
    for base in bases:
        path = real_path(base / written)
        if os.path.isfile(path) and (folder := folder_holding(path, folders)):  # noqa: PTH113
            # Changes in `.git` are not watched, so nothing there counts as a script.
            launcher = None if ".git" in path.relative_to(folder).parts else _launcher(path)
            return None if launcher is None else Script(path, folder, launcher)
    return None


def _launcher(path: Path) -> tuple[str, ...] | None:
    """None for a file that is not a program, such as a Markdown page full of commands."""
    try:
        with path.open("rb") as file:
            first_line = file.readline(512).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return None
    if first_line.startswith(b"#!") and (words := os.fsdecode(first_line[2:]).split()):
        name = Path(words[0]).name
        if name == "env" and words[1:] and re.fullmatch(r"\w[\w.-]*", words[1]):
            return tuple(words[1:])
        return (words[0] if os.path.lexists(words[0]) else name, *words[1:])
    if interpreter := _INTERPRETERS.get(path.suffix.lower()):
        return (interpreter,)
    return () if first_line.startswith(_BINARY_STARTS) else None


def snapshot(places: Iterable[Path]) -> Snapshot:
    """The state of these files, and of every file in these folders."""
    names, seen = [], set()
    for place in sorted(str(real_path(place)) for place in places):
        if os.path.isfile(place):  # noqa: PTH113 - unlike pathlib's, it never raises
            names.append(place)
        elif place not in seen:
            for folder, folders, files in os.walk(place):
                seen.add(folder)
                folders[:] = [name for name in folders if name != ".git"]
                links = filter(os.path.islink, (f"{folder}/{name}" for name in folders))
                names += (*links, *(f"{folder}/{name}" for name in files))
    return {name: state for name in names if (state := _state(name))}


def note_changes(before: Snapshot, after: Snapshot) -> list[str]:
    """Remember what a command wrote, and name that and what it removed."""
    changed = {name: state for name, state in after.items() if before.get(name) != state}
    _written.update(changed)
    return sorted(changed.keys() | (before.keys() - after.keys()))


def accept_changes(names: Iterable[str]) -> None:
    for name in names:
        _written.pop(name, None)


def _state(name: str) -> tuple[int, int, int] | None:
    try:
        status = os.lstat(name)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
