"""Finding the skill files below a folder.

Paths are plain strings here, as a `Path` for each of thousands of entries doubles the time.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from arcli.core.files import absolute
from arcli.core.secrets import is_env_name

FILE_NAME = "SKILL.md"
# Starts the name of a folder in which a skill is being installed.
DRAFT = ".arcli-"

# Notepad adds the `.txt`.
_FILE_NAMES = ("skill.md", "skill.md.txt")
TOOL_FOLDERS = frozenset(
    (".git", ".hg", ".svn", "node_modules", "__pycache__", "__MACOSX", ".venv", ".tox")
)
# A SKILL.md below one of these folders of a skill is a sample, not another skill.
DATA_FOLDERS = ("tests", "test", "__tests__", "fixtures", "testdata", "evals", "assets")
_LITTER = TOOL_FOLDERS | {".DS_Store", "Thumbs.db"}


# The entries of folders that were already read, by path.
FolderEntries = dict[str, list[os.DirEntry[str]]]


class SkillFile(NamedTuple):
    path: str
    # The folder of its bundled files, or "" for a lone Markdown file.
    folder: str = ""
    # The name that its folder gives it, or "" where that says nothing, as at the top of a zip.
    expected_name: str = ""
    # The folder within which its name has to be unique for an agent to ask for it by name.
    collection: str = ""
    # Whether it lies inside another skill.
    nested: bool = False


def skill_file_at(path: Path) -> SkillFile | None:
    """The skill that `path` names, as its folder or its file."""
    if path.is_dir():
        name = _skill_name(_entries(str(path)), exact=False)
        if name:
            return skill_file_at(path / name)
        return None
    if not (path.is_file() or path.is_symlink()):
        return None
    path = absolute(path)
    if path.name.lower() not in _FILE_NAMES:
        return SkillFile(str(path), collection=str(path.parent))
    folder = path.parent
    return SkillFile(str(path), str(folder), folder.name, str(folder.parent), _in_a_skill(folder))


def find_skill_files(
    root: Path, *, nested: bool = False, named: bool = True, scanned: FolderEntries | None = None
) -> list[SkillFile]:
    """The skills at any depth, sorted, each once however many links lead to it.

    `nested` goes on inside skills, but not into their `DATA_FOLDERS`. `named` is false where the
    name of `root` means nothing. `scanned` gains each folder that is read, for `bundled_files`.
    """
    root = absolute(root)
    top = str(root)
    found: list[SkillFile] = []
    seen: set[str] = set()
    # Links wait until the real folders are done, so that a skill is known by its own path.
    links: list[tuple[str, str, bool]] = []
    pending = [(str(root), str(root.resolve()), str(root), named and _in_a_skill(root))]
    while pending or links:
        if not pending:
            link, collection, inside = links.pop(0)
            pending.append((link, os.path.realpath(link), collection, inside))
        folder, real, collection, inside = pending.pop()
        if real in seen:
            continue
        seen.add(real)
        entries = _entries(folder)
        if scanned is not None:
            scanned[folder] = entries
        folder_name = folder.rpartition(os.sep)[2]
        name = _skill_name(entries, exact=inside)
        if name:
            is_root = folder == top
            expected = folder_name if named or not is_root else ""
            among = str(root.parent) if is_root else collection
            found.append(SkillFile(folder + os.sep + name, folder, expected, among, inside))
            if not nested:
                continue
            collection = folder
            inside = True
            entries = [entry for entry in entries if entry.name not in DATA_FOLDERS]
        elif folder_name == "skills":
            collection = folder
        elif any(entry.name == "pyvenv.cfg" for entry in entries):
            continue
        for entry in entries:
            if not _is_folder(entry) or entry.name in TOOL_FOLDERS or entry.name.startswith(DRAFT):
                continue
            if not entry.is_symlink():
                pending.append((entry.path, real + os.sep + entry.name, collection, inside))
            elif not inside and not root.resolve().is_relative_to(os.path.realpath(entry)):
                links.append((entry.path, collection, inside))
    return sorted(found, key=lambda file: file.folder.split(os.sep))  # noqa: PTH206


def bundled_files(
    folder: Path | str, *, evals: bool = False, scanned: FolderEntries | None = None
) -> list[str]:
    """The sorted relative paths of a skill's files. None of them leads out of the skill."""
    return sorted(_walk(str(folder), str(folder), "", evals, scanned or {}))


def _walk(top: str, folder: str, prefix: str, evals: bool, scanned: FolderEntries) -> Iterator[str]:
    for entry in scanned.get(folder) or _entries(folder):
        relative = prefix + entry.name
        if _is_private(entry.name):
            continue
        if entry.is_symlink():
            target = Path(os.path.realpath(entry))
            inside = target.is_relative_to(os.path.realpath(top))
            if inside and target.is_file() and not _is_private(target.name):
                yield relative
        elif entry.is_file():
            yield relative
        elif entry.is_dir() and (evals or relative != "evals"):
            yield from _walk(top, entry.path, relative + "/", evals, scanned)


def _is_private(name: str) -> bool:
    """Whether a file or folder belongs to this machine, and not to the skill that it lies in."""
    return name in _LITTER or is_env_name(name)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself.
        return False


def _skill_name(entries: list[os.DirEntry[str]], *, exact: bool) -> str | None:
    """Inside a skill only the exact name counts, as `references/skill.md` is just a page."""
    names = [e.name for e in entries if e.name.lower() in _FILE_NAMES and not _is_folder(e)]
    if FILE_NAME in names:
        return FILE_NAME
    if names and not exact:
        return min(names)
    return None


def _in_a_skill(folder: Path) -> bool:
    return any(os.path.lexists(parent / FILE_NAME) for parent in folder.parents)
