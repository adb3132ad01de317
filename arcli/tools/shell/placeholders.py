"""Stand-ins for missing protected paths. Only what exists can be mounted read-only.

Removing one would undo its mount in every sandbox. So each command holds a shared lock on it,
and the last to finish removes it, whichever process made it.
"""

import fcntl
import os
import stat

# The sticky bit tells a placeholder from the user's own file.
_FOLDER_MODE = 0o1755
_FILE_MODE = 0o1644


class Placeholder:
    """An empty folder, which git ignores, or else a file that holds `content`."""

    def __init__(self, path: str, content: str | None) -> None:
        self._path = path
        self._content = content
        while True:
            self._is_own = self._create()
            try:
                self._descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            except FileNotFoundError:
                continue
            fcntl.flock(self._descriptor, fcntl.LOCK_SH)
            if self._is_in_place():
                return
            os.close(self._descriptor)

    def release(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self._is_in_place() and (self._is_own or is_placeholder(self._path)):
                self._remove()
        except OSError:
            pass  # Another command holds it, or the user has put files into it.
        finally:
            os.close(self._descriptor)

    def _create(self) -> bool:
        try:
            if self._content is None:
                os.mkdir(self._path, _FOLDER_MODE)  # noqa: PTH102
            else:
                descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _FILE_MODE)
                os.write(descriptor, self._content.encode())
                os.close(descriptor)
        except FileExistsError:
            return False
        return True

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.lstat(self._path))
        except FileNotFoundError:
            return False

    def _remove(self) -> None:
        if self._content is None:
            os.rmdir(self._path)  # noqa: PTH106
        elif os.read(self._descriptor, 100) == self._content.encode():
            os.unlink(self._path)  # noqa: PTH108


def is_placeholder(path: str | os.PathLike[str]) -> bool:
    try:
        mode = os.lstat(path).st_mode
        if not mode & stat.S_ISVTX or mode & stat.S_IWOTH:
            return False
        return stat.S_ISREG(mode) or not os.listdir(path)  # noqa: PTH208
    except OSError:
        return False
