"""The folders that skills are installed into, and the lock file that records each."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import absolute, expand_home, shown_path
from arcli.core.frozen import frozen
from arcli.scaffold.lockfile import LOCK_NAME, Locked, read_lock, write_lock
from arcli.skills.built_environment import HOME_FOLDERS

# A folder outside the project keeps its own record, as its path holds on one machine only.
FOLDER_LOCK_NAME = "arcli-folder.lock"


@frozen(slots=True)
class SkillFolder:
    """A folder of installed skills."""

    path: Path
    # The folder of its lock file, where relative sources start.
    root: Path
    lock_name: str = LOCK_NAME
    # What stands before its skills' names in the lock file. Empty for the usual folder.
    prefix: str = ""

    @property
    def lock_path(self) -> Path:
        return self.root / self.lock_name

    def shown(self, name: str = "") -> str:
        """The path of a skill, or of this folder, for a message."""
        if self.lock_name == LOCK_NAME:
            return f"{self.prefix or 'skills'}/{name}"
        if self.path.is_relative_to(Path.home()):
            return f"~/{self.path.relative_to(Path.home()).as_posix()}/{name}"
        return f"{shown_path(self.path)}/{name}"

    def locked(self) -> dict[str, Locked]:
        """The lock file's entries for this folder, by name."""
        entries = read_lock(self.root, self.lock_name)
        return {
            posixpath.basename(key): locked
            for key, locked in entries.items()
            if posixpath.dirname(key) == self.prefix
        }

    @contextmanager
    def recording(self) -> Iterator[dict[str, Locked]]:
        """The entries, to be changed. They are saved once, even after an error or Ctrl-C."""
        before = self.locked()
        entries = dict(before)
        try:
            yield entries
        finally:
            if entries != before:
                self._save(entries)

    def _save(self, entries: dict[str, Locked]) -> None:
        whole = read_lock(self.root, self.lock_name)
        whole = {key: each for key, each in whole.items() if posixpath.dirname(key) != self.prefix}
        for name, locked in entries.items():
            whole[posixpath.join(self.prefix, name)] = locked
        write_lock(self.root, whole, self.lock_name)


def skill_folder(root: Path, into: str | None = None) -> SkillFolder:
    """The folder that `--into` names, or else skills/ of the project at `root`."""
    usual = SkillFolder(root / "skills", root)
    if into is None:
        return usual
    path = absolute(expand_home(into))
    real = path.resolve()
    if path.exists() and not path.is_dir():
        raise SetupError(f"{into} is not a folder.", "Give a folder, such as .claude/skills.")
    if real == usual.path.resolve():
        return usual
    for folder in home_folders():
        if real == folder.path.resolve():
            return folder
    if real == root.resolve() or ".git" in real.parts:
        remedy = "Give a folder that is just for skills, such as .claude/skills."
        raise SetupError(f"Skills cannot be installed into {into}.", remedy)
    if real.is_relative_to(root.resolve()):
        prefix = real.relative_to(root.resolve()).as_posix()
        return SkillFolder(root / prefix, root, prefix=prefix)
    return SkillFolder(path, path, FOLDER_LOCK_NAME)


def skill_folders(root: Path, into: str | None = None) -> list[SkillFolder]:
    """The folder that `--into` names, or else skills/ and the others in the project's lock file."""
    folders = [skill_folder(root, into)]
    if into is not None:
        return folders
    for prefix in sorted({posixpath.dirname(key) for key in read_lock(root)} - {""}):
        if not (root / prefix).resolve().is_relative_to(root.resolve()):
            message = f"{LOCK_NAME} has skills in {prefix}, which links out of the project."
            raise SetupError(message, "Replace the link with a folder, or delete those entries.")
        folders.append(SkillFolder(root / prefix, root, prefix=prefix))
    return folders


def home_folders() -> list[SkillFolder]:
    """The user's own folders, whose skills every project finds."""
    paths = (Path.home() / name for name in HOME_FOLDERS)
    return [SkillFolder(path, path, FOLDER_LOCK_NAME) for path in paths]
