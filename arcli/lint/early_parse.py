"""Parsing bundled Python on a spare core, while the linter itself is still being imported.

Parsing is the slowest check, and start-up uses only one core. The child guesses where the skills
are, and tells only which scripts parse. Whatever it did not reach is checked as usual.
"""

import os
import signal
import symtable
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from arcli.core.files import absolute, read_bytes
from arcli.lint.parallel import usable_cores

_USUAL_FOLDERS = ("skills", ".agents/skills", ".claude/skills")
_MOST_BYTES = 2**20


@contextmanager
def parsing_early(paths: Sequence[str]) -> Iterator[Callable[[], frozenset[str]]]:
    """Start the child. The function that is given stops it, and returns the scripts that parse."""
    if usable_cores() < 2:
        yield frozenset
        return
    reading, writing = os.pipe()
    process = os.fork()
    if not process:
        try:
            os.close(reading)
            _parse_all(paths or _USUAL_FOLDERS, writing)
        finally:
            os._exit(0)
    os.close(writing)

    @cache
    def stop() -> frozenset[str]:
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
        with os.fdopen(reading, "rb") as pipe:
            *names, _ = pipe.read().split(b"\0")
        return frozenset(map(os.fsdecode, names))

    try:
        yield stop
    finally:
        stop()


def _parse_all(folders: Sequence[str], pipe: int) -> None:
    warnings.simplefilter("ignore")
    for top in folders:
        for folder, _, names in os.walk(absolute(top)):
            for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
                with suppress(OSError, SyntaxError, ValueError, RecursionError):
                    data = read_bytes(path, _MOST_BYTES)
                    symtable.symtable(data.decode(), "<script>", "exec")
                    os.write(pipe, os.fsencode(path) + b"\0")
