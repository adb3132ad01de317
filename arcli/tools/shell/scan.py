"""Finding the `.env` files, sockets and protected files below a folder, quickly the second time."""

import os
import stat
import time
from collections.abc import Set
from dataclasses import dataclass, field

from arcli.core.errors import Refused
from arcli.core.secrets import is_env_name
from arcli.tools.paths import PROTECTED_NAMES, is_test_file

MOST_FOLDERS = 50_000

_NOT_ENTERED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})
# A change within this time of the last one may not show in a folder's change time.
_CLOCK_TICK_NS = 20_000_000


@dataclass
class GuardedPaths:
    hidden: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)


@dataclass
class _Listing(GuardedPaths):
    folders: list[str] = field(default_factory=list)
    # The folder's inode and change time, unless it changed too recently to rely on them.
    version: tuple[int, int] | None = None


class Scanner:
    """Lists a folder again only if it has changed."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}

    def scan(self, top: str, skipped: Set[str] = frozenset()) -> GuardedPaths:
        """Everything below `top`, except in the `skipped` folders. Symlinks are not entered."""
        findings = GuardedPaths()
        folders = [top]
        for folder in folders:
            listing = self._listing(folder)
            findings.hidden += listing.hidden
            findings.protected += listing.protected
            for each in listing.folders:
                if each not in skipped:
                    folders.append(each)
            if len(folders) > MOST_FOLDERS:
                raise Refused(
                    f"Command rejected: {top} holds over {MOST_FOLDERS:,} folders, too many to "
                    "search for secrets.",
                    "The user can start in a smaller folder, or add large ones to `sandbox.hide`.",
                )
        return findings

    def hidden_in(self, folder: str) -> list[str]:
        """What is to be hidden in this folder itself."""
        return self._listing(folder).hidden

    def _listing(self, folder: str) -> _Listing:
        try:
            status = os.lstat(folder)
        except OSError:
            return _Listing()
        version = (status.st_ino, status.st_ctime_ns)
        listing = self._listings.get(folder)
        if listing is None or listing.version != version:
            is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
            listing = _list(folder)
            if is_settled:
                listing.version = version
            self._listings[folder] = listing
        return listing


def _list(folder: str) -> _Listing:
    listing = _Listing()
    try:
        with os.scandir(folder) as iterator:
            entries = {entry.name: entry for entry in iterator}
        if not os.access(folder, os.X_OK):
            raise PermissionError
    except PermissionError:
        # A command could lock a folder to keep its files from being found, and unlock it later.
        if os.lstat(folder).st_uid == os.getuid():
            listing.hidden.append(folder)
        return listing
    except OSError:
        return listing
    for name, entry in entries.items():
        if name.casefold() in PROTECTED_NAMES or is_test_file(name):
            listing.protected.append(entry.path)
        if entry.is_dir(follow_symlinks=False):
            if name not in _NOT_ENTERED:
                listing.folders.append(entry.path)
        elif _is_to_hide(entry):
            listing.hidden.append(entry.path)
    # git takes such a folder for a bare repository, and obeys its config.
    if "HEAD" in entries and ("objects" in entries or "commondir" in entries):
        listing.protected.append(folder)
    return listing


def _is_to_hide(entry: os.DirEntry[str]) -> bool:
    try:
        if entry.is_file():
            return is_env_name(entry.name)
        return stat.S_ISSOCK(entry.stat(follow_symlinks=False).st_mode)
    except OSError:
        return False
