"""The author's scripts that a shell command may have run."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from arcli.core.files import absolute, read_bytes
from arcli.skills.discovery import bundled_files

_SUFFIXES = (
    ".py",
    ".sh",
    ".bash",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rb",
    ".pl",
    ".php",
    ".ps1",
    ".r",
)
# A word in quotes, which may hold spaces, or else one without.
_SHELL_WORD = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|([^\s'";&|()<>=]+)""")
_MOST_BYTES_SEARCHED = 2**20


def scripts_named(command: str, cwd: str, root: Path, skills: Collection[Path]) -> list[Path]:
    """Those in the project or in a loaded skill, whose folders are `skills`."""
    words = ["".join(groups) for groups in _SHELL_WORD.findall(command)]
    bases = [root / cwd, *skills]
    for word, argument in pairwise(words):
        if word == "cd":
            bases.append(bases[0] / argument)
    scripts = []
    for word in dict.fromkeys(words):
        places = (absolute(base / word) for base in bases)
        script = next(filter(_is_script, places), None)
        if script and any(map(script.is_relative_to, (root, *skills))):
            scripts.append(script)
    return scripts


def with_helpers(scripts: Collection[Path], skills: Collection[Path]) -> list[Path]:
    """Add the scripts nearby that these mention by name, as an import or a `source` does."""
    found = set(scripts)
    waiting = list(found)
    while waiting:
        script = waiting.pop()
        words = set(re.findall(rb"[\w-]+", _start(script, _MOST_BYTES_SEARCHED)))
        for other in _neighbours(script, skills):
            name = other.parent.name if other.stem in ("__init__", "index") else other.stem
            if os.fsencode(name) in words and other not in found and _is_script(other):
                found.add(other)
                waiting.append(other)
    return sorted(found)


def _neighbours(script: Path, skills: Collection[Path]) -> Iterator[Path]:
    holders = [folder for folder in skills if script.is_relative_to(folder)]
    if holders:
        yield from (holders[0] / name for name in bundled_files(holders[0]))
    else:
        yield from script.parent.glob("*")


def _is_script(path: Path) -> bool:
    # Unlike pathlib's, this does not fail on a word that is too long for a file's name.
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    # A virtual environment or a package's folder is installed anew on each machine.
    if {".venv", "venv", "node_modules"} & set(path.parts[-3:]):
        return False
    return path.suffix.lower() in _SUFFIXES or _start(path, 2) == b"#!"


def _start(path: Path, size: int) -> bytes:
    with suppress(OSError):
        return read_bytes(str(path), size)
    return b""
