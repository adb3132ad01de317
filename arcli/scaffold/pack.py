"""The files that are copied with a skill, and a zip of them that is the same on every machine."""

import io
import os
import stat
import zipfile
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import shown_path
from arcli.skills.archive import MAX_ENTRIES, MAX_UNPACKED_BYTES
from arcli.skills.discovery import FILE_NAME, TOOL_FOLDERS, SkillFile, bundled_files

_COMMENT = b"Packed by arcli"
# The zip format's number for the system whose file modes an entry holds.
_UNIX = 3


def skill_contents(file: SkillFile, *, evals: bool = True) -> dict[str, Path]:
    """Each file by its path within the skill."""
    own = Path(file.path)
    contents = {}
    if file.folder:
        names = bundled_files(file.folder, evals=evals)
        contents = {name: own.parent / name for name in names if name != own.name}
    contents[FILE_NAME] = own
    size = sum(path.stat().st_size for path in contents.values())
    check_skill_size(shown_path(own.parent), files=len(contents), size=size)
    return contents


def check_skill_size(place: str, *, files: int, size: int) -> None:
    """Raise `SetupError` for a skill that is too large to pack or install."""
    if size > MAX_UNPACKED_BYTES or files > MAX_ENTRIES:
        limits = f"{MAX_UNPACKED_BYTES // 2**20} MiB or {MAX_ENTRIES:,} files"
        raise SetupError(
            f"The skill at {place} holds more than {limits}.",
            "Keep large data outside the skill. To add a skill inside it, use --skill or --path.",
        )


def links_left_out(file: SkillFile) -> list[str]:
    """The links that are not copied, as they lead to a folder or out of the skill."""
    kept = set(skill_contents(file).values())
    found = []
    for parent, folders, files in os.walk(file.folder):
        folders[:] = [name for name in folders if name not in TOOL_FOLDERS]
        paths = (Path(parent, name) for name in folders + files)
        found += [path for path in paths if path.is_symlink() and path not in kept]
    return sorted(path.relative_to(file.folder).as_posix() for path in found)


def pack_skill(name: str, file: SkillFile) -> bytes:
    """A zip with the skill in a folder called `name`, without its evals."""
    buffer = io.BytesIO()
    # Stored, as builds of zlib compress the same bytes differently.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED) as archive:
        archive.comment = _COMMENT
        for relative, path in sorted(skill_contents(file, evals=False).items()):
            if is_packed(path):
                continue
            entry = zipfile.ZipInfo(f"{name}/{relative}", date_time=(1980, 1, 1, 0, 0, 0))
            mode = 0o644
            if path.stat().st_mode & 0o100:
                mode = 0o755
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, path.read_bytes())
    return buffer.getvalue()


def is_packed(path: Path) -> bool:
    """Whether a file is the result of an earlier `pack`."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with path.open("rb") as file:
        file.seek(-len(_COMMENT), os.SEEK_END)
        return file.read() == _COMMENT
