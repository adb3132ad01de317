"""Putting a skill into its folder, and taking it out, without losing an edit."""

import hashlib
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

from arcli.core.errors import ArcliError
from arcli.core.folders import cache_folder
from arcli.core.frozen import frozen
from arcli.scaffold.destination import SkillFolder
from arcli.scaffold.environment_build import remove_environment
from arcli.scaffold.lockfile import Locked, content_hash
from arcli.scaffold.origin import Fetcher, Origin
from arcli.scaffold.staging import StagedSkill, copy_skill, fetch_skill
from arcli.skills.built_environment import environment_place
from arcli.skills.discovery import DRAFT

# "replaceable" is another version, exactly as arcli once installed it.
State = Literal["missing", "current", "replaceable", "edited"]


@frozen(slots=True)
class InstalledSkill:
    """An entry of a lock file, and where its files belong."""

    folder: SkillFolder
    name: str
    locked: Locked

    def __str__(self) -> str:
        return self.folder.shown(self.name)

    @property
    def path(self) -> Path:
        return self.folder.path / self.name

    @property
    def origin(self) -> Origin:
        """Its source as that is now: the tip of the branch, for a repository."""
        return Origin.of(self.locked, self.folder.root)

    @property
    def pinned_origin(self) -> Origin:
        """Its source at the recorded commit."""
        return replace(self.origin, ref=self.locked.commit)

    def state(self) -> State:
        return state_of(self.path, self.locked)


def installed_skills(folder: SkillFolder) -> list[InstalledSkill]:
    return [InstalledSkill(folder, name, locked) for name, locked in folder.locked().items()]


def state_of(path: Path, wanted: Locked, recorded: Locked | None = None) -> State:
    """How the skill at `path` compares with `wanted`. `recorded` is its entry in the lock file."""
    if not os.path.lexists(path):
        return "missing"
    if path.is_symlink() or not path.is_dir():
        return "edited"
    actual = content_hash(path)
    if actual == wanted.sha256:
        return "current"
    if (recorded and actual == recorded.sha256) or _receipt(path, actual).exists():
        return "replaceable"
    return "edited"


def install(skill: StagedSkill, folder: SkillFolder) -> None:
    """Replace whatever the folder has under the skill's name. The caller records it."""
    _replace_folder(skill.folder, folder.path / skill.name, skill.locked.sha256)


def restore(skill: InstalledSkill, fetcher: Fetcher) -> None:
    """Put back exactly the files that the lock file records."""
    file = fetch_skill(skill.pinned_origin, skill.locked.folder, fetcher)
    copy = fetcher.new_folder()
    if file:
        copy_skill(file, copy / skill.name)
    if not file or content_hash(copy / skill.name) != skill.locked.sha256:
        raise ArcliError(
            f"The source of `{skill.name}` no longer holds what {skill.folder.lock_name} records.",
            f"To see and accept what it holds now, run: arcli skills update {skill.name}",
        )
    _replace_folder(copy / skill.name, skill.path, skill.locked.sha256)


def uninstall(name: str, folder: SkillFolder) -> None:
    """Delete a skill, its packages, and its entries in the lock file."""
    path = folder.path / name
    with folder.recording() as entries:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        entries.pop(name, None)
    remove_environment(environment_place(name, path, folder.root))


def _replace_folder(staged: Path, target: Path, sha256: str) -> None:
    """Swap by renaming, so that an interruption never leaves half a skill."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=DRAFT) as scratch:
        new = Path(scratch, "new")
        old = Path(scratch, "old")
        shutil.copytree(staged, new)
        try:
            if os.path.lexists(target):
                target.rename(old)
            new.rename(target)
        finally:
            if os.path.lexists(old) and not os.path.lexists(target):
                old.rename(target)
    receipt = _receipt(target, sha256)
    receipt.parent.mkdir(parents=True, exist_ok=True)
    receipt.touch()


def _receipt(folder: Path, sha256: str) -> Path:
    """Tells an old version from an edit, after someone else has changed the lock file."""
    place = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return cache_folder() / "skills" / "installed" / f"{place}-{sha256}"
