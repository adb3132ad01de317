"""Skills write paths from their own folder, while commands run in the user's."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from arcli.core.text import nearest
from arcli.tools.shell.launch import module_files
from arcli.tools.shell.scripts import find_script

_MOST_NAMES = 20
# What is left of a placeholder such as `$SKILL_DIR/`, `{baseDir}/` or `<skill>/`.
_PLACEHOLDER = re.compile(r"^[A-Z_]*/+")
_NOT_FOUND = re.compile(
    r"No such file|not found|NotFound|ENOENT|can(?:not|'t) (?:find|open)|No module named"
    r"|does not exist|Failed to spawn",
    re.IGNORECASE,
)


def refusal_hints(line: str, folder: Path, skills: Sequence[Path]) -> Iterator[str]:
    """How to reach the files of a skill that a refused line seems to mean."""
    for written, name in _names(line, folder):
        files = (written, name, *module_files(name))
        found = (find_script(file, [folder, *skills], skills) for file in files)
        script = next(filter(None, found), None)
        if script:
            path = shlex.quote(str(script.path))
            yield f"{name} is a skill's script, and runs as it is. Use its full path: {path} [ARGS]"
        elif not os.path.lexists(folder / written):
            yield from _bundled_file(name, skills)


def failure_hints(line: str, folder: Path, skills: Sequence[Path], output: str) -> Iterator[str]:
    """Where the files are that a failed line, by its own messages, did not find."""
    complaints = "\n".join(filter(_NOT_FOUND.search, output.splitlines()))
    for written, name in _names(line, folder):
        if name in complaints and not os.path.lexists(folder / written):
            yield from _bundled_file(name, skills)


def _names(line: str, folder: Path) -> Iterator[tuple[str, str]]:
    """Each word that looks like a file's name: as written, and without any placeholder."""
    words = (word for word in re.findall(r"[\w./-]+", line) if re.search(r"\w[./]\w", word))
    for written in list(dict.fromkeys(words))[:_MOST_NAMES]:
        if os.path.lexists(folder / written):
            yield written, written
        else:
            yield written, _PLACEHOLDER.sub("", written)


def _bundled_file(name: str, skills: Sequence[Path]) -> Iterator[str]:
    paths = [skill / name for skill in skills]
    existing = next(filter(os.path.lexists, paths), None)
    if existing:
        yield f"{name} is in a skill's folder. Use its full path: {existing}"
    elif "/" in name and ".." not in name:
        siblings = {each.name: each for path in reversed(paths) for each in _beside(path)}
        close = nearest(Path(name).name, siblings)
        if close:
            yield f"There is no {name}. Did you mean {siblings[close]}?"


def _beside(path: Path) -> list[Path]:
    try:
        return list(path.parent.iterdir())
    except OSError:
        return []
