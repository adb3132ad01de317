"""What belongs to a skill when it travels, and a zip of it that is the same on every machine."""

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


def skill_contents(file: SkillFile, *, evals: bool = True) -> dict[str, Path]:
    """Each file by its path within the skill."""
    own = Path(file.path)
    names = bundled_files(file.folder, evals=evals) if file.folder else []
    contents = {name: own.parent / name for name in names if name != own.name} | {FILE_NAME: own}
    size = sum(path.stat().st_size for path in contents.values())
    if size > MAX_UNPACKED_BYTES or len(contents) > MAX_ENTRIES:
        limits = f"{MAX_UNPACKED_BYTES // 2**20} MiB or {MAX_ENTRIES:,} files"
        message = f"The skill at {shown_path(own.parent)} holds more than {limits}."
        raise SetupError(message, "Keep large data outside the skill.")
    return contents


def links_left_out(file: SkillFile) -> list[str]:
    """The links that do not travel, as they lead to a folder or out of the skill."""
    kept = set(skill_contents(file).values())
    found = []
    for parent, folders, files in os.walk(file.folder):
        folders[:] = [name for name in folders if name not in TOOL_FOLDERS]
        paths = (Path(parent, name) for name in folders + files)
        found += [path for path in paths if path.is_symlink() and path not in kept]
    return sorted(path.relative_to(file.folder).as_posix() for path in found)


def pack_skill(name: str, file: SkillFile) -> bytes:
    buffer = io.BytesIO()
    # Stored, as builds of zlib compress the same bytes differently.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED) as archive:
        archive.comment = _COMMENT
        for relative, path in sorted(skill_contents(file, evals=False).items()):
            if is_packed(path):
                continue
            entry = zipfile.ZipInfo(f"{name}/{relative}", date_time=(1980, 1, 1, 0, 0, 0))
            mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | mode) << 16
            archive.writestr(entry, path.read_bytes())
    return buffer.getvalue()


def is_packed(path: Path) -> bool:
    """Whether a file is the result of an earlier `pack`."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with path.open("rb") as file:
        file.seek(-len(_COMMENT), os.SEEK_END)
        return file.read() == _COMMENT
