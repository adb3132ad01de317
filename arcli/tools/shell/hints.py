"""Skills write paths from their own folder, while commands run in the user's."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from arcli.core.text import nearest
from arcli.tools.shell.launch import module_files
from arcli.tools.shell.scripts import find_script
from arcli.tools.shell.verdict import Surroundings, Verdict

_MOST_NAMES = 20
# What is left of a placeholder such as `$SKILL_DIR/`, `{baseDir}/` or `<skill>/`.
_PLACEHOLDER = re.compile(r"^[A-Z_]*/+")


def path_hints(line: str, folder: Path, verdict: Verdict, around: Surroundings) -> Iterator[str]:
    """How to reach the files of a skill that a line, run in `folder`, seems to mean."""
    skills = [*around.loaded_folders, *around.script_folders]
    started = {script.path for script in verdict.scripts}
    names = (name for name in re.findall(r"[\w./-]+", line) if re.search(r"\w[./]\w", name))
    for written in list(dict.fromkeys(names))[:_MOST_NAMES]:
        name = written if os.path.lexists(folder / written) else _PLACEHOLDER.sub("", written)
        files = (written, name, *module_files(name))
        found = (find_script(file, [folder, *skills], skills) for file in files)
        script = next(filter(None, found), None)
        if script and script.path in started and not verdict.problems:
            continue
        if script and verdict.problems:
            path = shlex.quote(str(script.path))
            yield f"{name} is a skill's script, and runs as it is. Use its full path: {path} [ARGS]"
        elif not os.path.lexists(folder / written):
            yield from _bundled_file(name, skills)


def _bundled_file(name: str, skills: Sequence[Path]) -> Iterator[str]:
    paths = [skill / name for skill in skills]
    if path := next(filter(os.path.lexists, paths), None):
        yield f"{name} is in a skill's folder. Use its full path: {path}"
    elif "/" in name and ".." not in name:
        siblings = {each.name: each for path in reversed(paths) for each in _beside(path)}
        if close := nearest(Path(name).name, siblings):
            yield f"There is no {name}. Did you mean {siblings[close]}?"


def _beside(path: Path) -> list[Path]:
    try:
        return list(path.parent.iterdir())
    except OSError:
        return []
