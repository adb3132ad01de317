"""Reading and writing a path whose symlinks were resolved and checked, without following new ones.

The file tools run outside the sandbox. A background command inside it could swap a folder for a
symlink between the check and the use.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from arcli.core.files import write_atomically

# Windows has neither this nor commands that could race.
_HAS_FOLDER_HANDLES = os.open in os.supports_dir_fd


def open_for_reading(path: Path, workdir: Path) -> BinaryIO:
    if not _HAS_FOLDER_HANDLES:
        return path.open("rb")
    with _folder(path.parent, workdir) as folder:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        return os.fdopen(os.open(path.name, flags, dir_fd=folder), "rb")


def replace_file(path: Path, workdir: Path, content: bytes) -> None:
    """Write in one step, keeping the file's mode and creating its folders."""
    if not _HAS_FOLDER_HANDLES:
        write_atomically(path, content)
        return
    draft = f".{os.urandom(6).hex()}.tmp"
    with _folder(path.parent, workdir, create=True) as folder:
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            with os.fdopen(descriptor, "wb") as file:
                with suppress(FileNotFoundError):
                    os.fchmod(descriptor, os.lstat(path.name, dir_fd=folder).st_mode & 0o7777)
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


@contextmanager
def _folder(path: Path, workdir: Path, *, create: bool = False) -> Iterator[int]:
    """A handle on a folder below `workdir`, reached one step at a time."""
    handle = os.open(workdir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in path.relative_to(workdir).parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=handle)
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=handle)
            os.close(handle)
            handle = inner
        yield handle
    finally:
        os.close(handle)
