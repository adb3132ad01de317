"""Unpacking a zip of skills into the cache, whole or not at all."""

import hashlib
import os
import shutil
import stat
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from arcli.core.errors import SetupError
from arcli.core.folders import cache_folder

MAX_UNPACKED_BYTES = 100 * 2**20
MAX_ENTRIES = 50_000


def unpacked_folder(sha256: str) -> Path:
    return cache_folder() / "skills" / "zips" / sha256


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unpack_cached(archive: Path, label: str) -> Path:
    """The folder of a zip's contents, which is named after its checksum."""
    folder = unpacked_folder(checksum(archive))
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "contents")
        unpack(archive, draft, label)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another process was quicker.
                raise
    return folder


def unpack(archive: Path, folder: Path, label: str) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            _check(opened.infolist(), label)
            folder.mkdir()
            _extract(opened, folder, label)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        message = f"{label} cannot be read as a zip: {error}."
        raise SetupError(message, "Give a folder, or a zip that is complete.") from None
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise _refusal(label, "two of its entries have the same path") from None


def _check(entries: list[zipfile.ZipInfo], label: str) -> None:
    if len(entries) > MAX_ENTRIES:
        raise _refusal(label, f"it has more than {MAX_ENTRIES:,} entries")
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise _refusal(label, f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
    for entry in entries:
        path = PureWindowsPath(entry.filename)  # It knows both separators, and drives.
        if path.anchor or ".." in path.parts:
            raise _refusal(label, f"its entry `{entry.filename}` leads out of the folder")
        if entry.flag_bits & 1:
            raise _refusal(label, "it is encrypted")
        # Only for these does zipfile stop inflating at the size that the entry declares.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _refusal(label, "it uses a compression other than deflate")


def _extract(opened: zipfile.ZipFile, folder: Path, label: str) -> None:
    links = {}
    for entry in opened.infolist():
        name = entry.filename.replace("\\", "/")
        mode = entry.external_attr >> 16
        if name.endswith("/"):
            continue
        target = folder / PurePosixPath(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            links[target] = os.fsdecode(opened.read(entry))
            continue
        with opened.open(entry) as source, target.open("xb") as file:
            shutil.copyfileobj(source, file)
        if mode & 0o111:
            target.chmod(0o755)
    # Links come last, so that no file is written through one.
    for link, destination in links.items():
        link.symlink_to(destination)
    for link in links:
        if not Path(os.path.realpath(link)).is_relative_to(folder.resolve()):
            raise _refusal(label, f"its link `{link.relative_to(folder)}` leads out of the folder")


def _refusal(label: str, reason: str) -> SetupError:
    return SetupError(f"{label} was refused: {reason}.", "Nothing in it was used.")
