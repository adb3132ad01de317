"""Noticing that a command changed a protected file, and distrusting the code that it wrote.

A watch covers a bounded number of files, so that its cost does not grow with the number of
skills. A script that it missed is judged by its change time, when it is about to run.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from arcli.tools.shell.scripts import INTERPRETERS, Script

# In each place that is only sampled.
MOST_SAMPLED_FILES = 200

_LOADED_BY_SCRIPTS = {*INTERPRETERS, ".pyc", ".so", ".node", ".lock"}


class _FileState(NamedTuple):
    inode: int
    size: int
    # A program cannot set this back.
    changed_ns: int
    is_folder: bool


class _UnwatchedTime(NamedTuple):
    """While a command ran, only the `covered` folders were watched in full."""

    start_ns: int
    end_ns: int
    covered: frozenset[Path]


# Files as commands of this process left them, and as a person has accepted them since.
_written: dict[str, _FileState] = {}
_accepted: dict[str, _FileState] = {}
_unwatched: list[_UnwatchedTime] = []
# Protected files that commands of this process created under `--auto`.
_created: set[str] = set()


class Watch:
    """Covers everything in `complete`, and the uppermost files of each `sampled` place.

    It `misses_skills` if some lie outside `complete`.
    """

    def __init__(
        self, complete: Sequence[Path], sampled: Sequence[Path], *, misses_skills: bool = False
    ) -> None:
        self._misses_skills = misses_skills
        self._complete = complete
        self._sampled = sampled
        self._start()

    def _start(self) -> None:
        self._started_ns = time.time_ns()
        self._states: dict[str, _FileState] = {}
        self._is_sample = False
        for place in self._complete:
            self._states.update(_walk(str(place)))
        for place in self._sampled:
            sample = dict(islice(_walk(str(place)), MOST_SAMPLED_FILES))
            self._is_sample |= len(sample) == MOST_SAMPLED_FILES
            self._states.update(sample)

    def take_changes(self, *, go_on: bool = False) -> list[str]:
        """Name the files that were written or removed, and remember the former."""
        written: dict[str, _FileState] = {}
        removed = []
        for place in (*self._complete, *self._sampled):
            for name in {str(place), os.path.realpath(place)} - self._states.keys():
                written.update(_walk(name))
        for name, before in self._states.items():
            now = _state(name)
            if now == before:
                continue
            if now is None:
                if not before.is_folder:
                    removed.append(name)
            elif now.is_folder and before.is_folder and now.inode == before.inode:
                written.update(self._new_entries(name))
            else:
                written.update(_walk(name))
        files = {name: state for name, state in written.items() if not state.is_folder}
        _written.update(files)
        if self._misses_skills:
            _unwatched.append(
                _UnwatchedTime(self._started_ns, time.time_ns(), frozenset(self._complete))
            )
        if go_on:
            self._start()
        return sorted({*files, *removed})

    def _new_entries(self, folder: str) -> Iterator[tuple[str, _FileState]]:
        before = self._states[folder]
        for name in _entries(folder):
            state = None if name in self._states else _state(name)
            # In a sampled folder, an unknown entry may have been there all along.
            if state and (not self._is_sample or state.changed_ns > before.changed_ns):
                yield from _walk(name)
                if self._misses_skills and Path(name, "SKILL.md").is_file():
                    yield from _walk(os.path.realpath(name))  # It may be a symlink to a skill.


def note_created(names: Iterable[str]) -> None:
    _created.update(names)


def was_created(name: str) -> bool:
    return name in _created


def untrusted_code(script: Script) -> list[str]:
    """The script, and any code beside it, that is as a model's command left it."""
    names = [
        name
        for name, state in list(_written.items())
        if _is_code_of(script, name) and _state(name) == state
    ]
    names += [name for name in list(_created) if Path(name).parent == script.folder]
    periods = [each for each in _unwatched if script.folder not in each.covered]
    if periods:
        for name, state in _walk(str(script.folder)):
            # A folder's change time tells that it may have been swapped for another.
            is_code = state.is_folder or _is_code_of(script, name)
            if is_code and _accepted.get(name) != state and _falls_in(state, periods):
                names.append(name)
    return list(dict.fromkeys(names))


def accept_code(names: Iterable[str]) -> None:
    """A person has agreed to run these files as they are now."""
    for name in names:
        _written.pop(name, None)
        _created.discard(name)
        state = _state(name)
        if state:
            _accepted[name] = state


def _falls_in(state: _FileState, periods: Iterable[_UnwatchedTime]) -> bool:
    return any(each.start_ns < state.changed_ns <= each.end_ns for each in periods)


def _is_code_of(script: Script, name: str) -> bool:
    path = Path(name)
    if not path.is_relative_to(script.folder):
        return False
    return path == script.path or path.suffix.lower() in _LOADED_BY_SCRIPTS or path.is_symlink()


def _walk(place: str) -> Iterator[tuple[str, _FileState]]:
    """Breadth first, and lazily. Symlinks are not followed."""
    pending: deque[Iterable[str]] = deque([[place]])
    while pending:
        for name in pending.popleft():
            state = _state(name)
            if state:
                yield name, state
                if state.is_folder:
                    pending.append(_entries(name))


def _entries(folder: str) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            yield from (entry.path for entry in entries if entry.name != ".git")
    except OSError:
        return


def _state(name: str) -> _FileState | None:
    try:
        status = os.lstat(name)
    except OSError:
        return None
    return _FileState(
        status.st_ino, status.st_size, status.st_ctime_ns, stat.S_ISDIR(status.st_mode)
    )
