"""Temporary copies of skills, holding exactly what would be installed, and what they would run."""

import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import SetupError
from arcli.core.files import read_bytes
from arcli.core.frozen import frozen
from arcli.lint.skills import Target, lint_skills
from arcli.scaffold.catalog import AvailableSkill
from arcli.scaffold.destination import SkillFolder
from arcli.scaffold.lockfile import Locked, content_hash
from arcli.scaffold.origin import Fetcher, Origin
from arcli.scaffold.pack import links_left_out, skill_contents
from arcli.skills.discovery import SkillFile, bundled_files, find_skill_files, skill_file_at
from arcli.skills.document import read_document

_SCRIPT_SUFFIX = re.compile(r"\.(?:py|(?:ba|z)?sh|[cm]?js|ts|rb|pl|php|r|ps1|bat|cmd)", re.I)


@frozen(slots=True)
class StagedSkill:
    """A copy of a skill, ready to be looked at and then moved into place."""

    name: str
    folder: Path
    locked: Locked
    loads: bool
    # Links that lead out of the skill or to a folder, which are not copied.
    left_out: Sequence[str] = ()

    def scripts(self) -> list[str]:
        """The bundled files that can be run, with the likely entry points first."""
        names = bundled_files(self.folder, evals=True)
        scripts = [name for name in names if _is_script(self.folder / name)]
        return sorted(scripts, key=lambda name: (name.endswith("__init__.py"), name.count("/")))


def stage_skills(
    skills: Sequence[AvailableSkill], destination: SkillFolder, fetcher: Fetcher
) -> list[StagedSkill]:
    """Fetch these skills, whose names all differ, and copy each to a temporary folder."""
    for catalog in dict.fromkeys(skill.catalog for skill in skills):
        own = (skill for skill in skills if skill.catalog is catalog)
        catalog.tree.fetch_skills(Path(skill.file.path).parent for skill in own)
    scratch = fetcher.new_folder()
    staged = []
    for skill in skills:
        if Path(skill.file.path).parent.resolve() == destination.path.resolve() / skill.name:
            # The lock file would take the only copy for one that `sync` can restore.
            message = f"{destination.shown(skill.name)} is already in this project."
            raise SetupError(message, f"Give a source that lies outside {destination.shown()}.")
        origin = skill.catalog.origin
        folder = scratch / skill.name
        copy_skill(skill.file, folder)
        locked = Locked(
            kind=origin.kind,
            source=origin.recorded(destination.root),
            sha256=content_hash(folder),
            path=origin.path,
            folder=skill.folder,
            ref=origin.ref,
            commit=skill.catalog.tree.commit,
        )
        staged.append(describe_copy(skill.file, folder, locked))
    return staged


def describe_copy(file: SkillFile, folder: Path, locked: Locked) -> StagedSkill:
    """The staged skill whose files were copied from `file` to `folder`."""
    loads = read_document(file).skill is not None
    return StagedSkill(folder.name, folder, locked, loads, links_left_out(file))


def prefetch(skills: Iterable[tuple[Origin, str]], fetcher: Fetcher) -> None:
    """Fetch these folders with one request to each source. `fetch_skill` reports any failure."""
    paths: dict[Origin, list[Path]] = {}
    for origin, folder in skills:
        whole = Origin(origin.kind, origin.address, ref=origin.ref)
        paths.setdefault(whole, []).append(Path(origin.path, folder))
    for origin, folders in paths.items():
        with suppress(SetupError):
            tree = fetcher.open(origin)
            tree.fetch_skills(tree.root / folder for folder in folders)


def fetch_skill(origin: Origin, folder: str, fetcher: Fetcher) -> SkillFile | None:
    """The skill in a folder below the origin's path, or None if there is none."""
    tree = fetcher.open(origin)
    path = tree.root / origin.path / folder
    tree.fetch_skills([path])
    return skill_file_at(path)


def copy_skill(file: SkillFile, target: Path) -> None:
    for name, source in skill_contents(file).items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target / name)
        if source.stat().st_mode & 0o100:
            (target / name).chmod(0o755)


def lint_folders(folders: Sequence[Path], destination: SkillFolder) -> list[Diagnostic]:
    """The findings for skills that lie side by side, with paths as if they were in `destination`.

    Every rule applies, as a project's choice of rules is about its own skills.
    """
    if not folders:
        return []
    files = [file for folder in folders for file in find_skill_files(folder, nested=True)]
    label = destination.shown().removesuffix("/")
    return lint_skills([Target(files, folders[0].parent, label)]).diagnostics


def _is_script(path: Path) -> bool:
    if path.stat().st_mode & 0o100 or _SCRIPT_SUFFIX.fullmatch(path.suffix):
        return True
    return read_bytes(str(path), 2) == b"#!"
