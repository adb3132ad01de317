"""Putting skills into a project's skills/ folder, and taking them out, without losing an edit."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from arcli.core.errors import ArcliError, SetupError
from arcli.core.files import read_bytes
from arcli.core.folders import cache_folder
from arcli.core.text import suggest
from arcli.lint.skills import Target
from arcli.scaffold.lockfile import LOCK_NAME, Locked, content_hash, read_lock, write_lock
from arcli.scaffold.origin import Origin, located
from arcli.scaffold.pack import links_left_out, skill_contents
from arcli.skills.discovery import DRAFT, SkillFile, bundled_files, find_skill_files, skill_file_at
from arcli.skills.document import read_document
from arcli.skills.fields import name_fault, styled_name

# "replaceable" is another version, exactly as arcli once installed it.
State = Literal["missing", "current", "replaceable", "edited"]

_SCRIPT_SUFFIX = re.compile(r"\.(?:py|(?:ba|z)?sh|[cm]?js|ts|rb|pl|php|r|ps1|bat|cmd)", re.I)


@dataclass(frozen=True, slots=True)
class Staged:
    """A copy of a skill, ready to be looked at and then moved into place."""

    name: str
    folder: Path
    locked: Locked
    loads: bool
    # Links that lead out of the skill or to a folder, which are not copied.
    left_out: Sequence[str] = ()

    def scripts(self) -> list[str]:
        return [
            name for name in bundled_files(self.folder, evals=True) if _runs(self.folder / name)
        ]


@dataclass(frozen=True, slots=True)
class Offer:
    origin: Origin
    skills: Sequence[Staged]
    # The same skills, for the linter.
    target: Target


@contextmanager
def offered(origin: Origin, root: Path, names: Sequence[str] = ()) -> Iterator[Offer]:
    """Fetch a source and stage its skills, or those that are named."""
    with tempfile.TemporaryDirectory(prefix="arcli-") as scratch:
        contents, origin = origin.fetch(Path(scratch))
        by_name = _by_name(contents.skill_files(), origin, names)
        stage, top = Path(scratch, "skills"), contents.path
        if top.is_file():
            top = top.parent
        skills = []
        for name, file in by_name.items():
            if Path(file.path).parent.resolve() == (root / "skills").resolve() / name:
                # The lock file would take the only copy for one that `sync` can restore.
                message = f"skills/{name} is already in this project."
                raise SetupError(message, "Give a source that lies outside skills/.")
            left_out = _copy(file, stage / name)
            folder = "/".join(Path(file.path).parent.relative_to(top).parts)
            what = origin.kind, origin.recorded(root), content_hash(stage / name)
            locked = Locked(*what, origin.path, folder, origin.ref, origin.commit)
            loads = read_document(file).skill is not None
            skills.append(Staged(name, stage / name, locked, loads, left_out))
        yield Offer(origin, skills, Target(find_skill_files(stage, nested=True), stage, "skills"))


def state_of(root: Path, name: str, wanted: Locked, recorded: Locked | None = None) -> State:
    folder = root / "skills" / name
    if not os.path.lexists(folder):
        return "missing"
    if folder.is_symlink() or not folder.is_dir():
        return "edited"
    actual = content_hash(folder)
    if actual == wanted.sha256:
        return "current"
    untouched = (recorded and actual == recorded.sha256) or _receipt(folder, actual).exists()
    return "replaceable" if untouched else "edited"


def install(root: Path, skill: Staged) -> None:
    lock = read_lock(root)
    _put(skill.folder, root / "skills" / skill.name, skill.locked.sha256)
    write_lock(root, lock | {skill.name: skill.locked})


@contextmanager
def restorer(root: Path) -> Iterator["Restorer"]:
    with tempfile.TemporaryDirectory(prefix="arcli-") as scratch:
        yield Restorer(root, Path(scratch))


class Restorer:
    """Restores locked skills, fetching a source once for all the skills that share it."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self.root = root
        self.scratch = scratch
        self.fetched: dict[Origin, Path] = {}

    def restore(self, name: str, locked: Locked) -> None:
        file = skill_file_at(self.fetch(locked))
        staged = self.scratch / "skills" / name
        if file:
            _copy(file, staged)
        if not file or content_hash(staged) != locked.sha256:
            raise ArcliError(
                f"The source of `{name}` no longer holds what {LOCK_NAME} records.",
                "To accept what it holds now, add it again with `arcli skills add`.",
            )
        _put(staged, self.root / "skills" / name, locked.sha256)

    def fetch(self, locked: Locked) -> Path:
        address = located(locked.source, self.root)
        origin = Origin(locked.kind, address, locked.path, commit=locked.commit)
        if origin not in self.fetched:
            scratch = Path(tempfile.mkdtemp(dir=self.scratch))
            self.fetched[origin] = origin.fetch(scratch)[0].path
        return self.fetched[origin] / locked.folder


def uninstall(root: Path, name: str) -> None:
    lock = read_lock(root)
    _delete(root / "skills" / name)
    if lock.pop(name, None):
        write_lock(root, lock)


def _by_name(files: list[SkillFile], origin: Origin, wanted: Sequence[str]) -> dict[str, SkillFile]:
    """Each skill under the name of the folder that it will get."""
    if not files:
        raise SetupError(f"{origin} holds no skills.", "A skill is a folder with a SKILL.md in it.")
    found: dict[str, SkillFile] = {}
    for file in files:
        name = read_document(file).name or file.expected_name
        name = (styled_name(name) if name_fault(name) else name)[:64].strip("-") or "skill"
        first = found.setdefault(name, file)
        if first is not file and (name in wanted or not wanted) and _differ(first, file):
            message = f"{origin} holds two different skills named `{name}`."
            raise SetupError(message, "Choose the folder of one with --path.")
    for name in wanted:
        if name not in found:
            raise SetupError(f"{origin} has no skill `{name}`.", suggest(name, found))
    return {name: file for name, file in found.items() if name in wanted or not wanted}


def _differ(one: SkillFile, other: SkillFile) -> bool:
    return content_hash(Path(one.folder)) != content_hash(Path(other.folder))


def _copy(file: SkillFile, target: Path) -> list[str]:
    """Copy a skill's files, and return the links that were left out."""
    files = skill_contents(file)
    for name, source in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target / name)
        if source.stat().st_mode & 0o100:
            (target / name).chmod(0o755)
    return links_left_out(file)


def _put(staged: Path, target: Path, sha256: str) -> None:
    """Swap by renaming, so that an interruption never leaves half a skill."""
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=DRAFT) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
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


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _runs(path: Path) -> bool:
    if path.stat().st_mode & 0o100 or _SCRIPT_SUFFIX.fullmatch(path.suffix):
        return True
    return read_bytes(str(path), 2) == b"#!"
