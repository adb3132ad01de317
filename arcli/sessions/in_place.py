"""Replacing a SQLite file's contents without using any free space."""

import os
import signal
import tempfile
from pathlib import Path

from arcli.core.errors import ArcliError


def overwrite_database(path: Path, image: bytes) -> None:
    """`image` is a whole database, which fits in the room that the file and its log take up.

    Nobody may have the file open. This is not atomic, so it is the last resort on a full disk.
    """
    with path.open("r+b", buffering=0) as file:
        # SQLite's own locks are of this kind, so other processes wait.
        os.lockf(file.fileno(), os.F_TLOCK, 0)
        stops = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
        blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, stops)
        try:
            # A trial that changes nothing. It fails under a limit on file sizes, and on a file
            # system that needs room to overwrite, while the log is still there.
            contents = file.read()
            _write(file.fileno(), contents)
            file.truncate(max(len(image), len(contents)))
            for ending in ("-wal", "-shm"):
                path.with_name(path.name + ending).unlink(missing_ok=True)
            _write_or_rescue(file.fileno(), image, path)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)


def _write(descriptor: int, data: bytes) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, memoryview(data)[done:], done)
    os.ftruncate(descriptor, len(data))
    os.fsync(descriptor)


def _write_or_rescue(descriptor: int, image: bytes, path: Path) -> None:
    try:
        _write(descriptor, image)
    except OSError as error:
        # Another program took the room that the log left.
        with tempfile.NamedTemporaryFile(suffix=".db", delete=False) as rescue:
            rescue.write(image)
        raise ArcliError(
            f"{path} could not be written: {error.strerror}.",
            f"The sessions are in {rescue.name}. Free some space, and move that file there.",
        ) from error
