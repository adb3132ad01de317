"""The record of installed skills: where each came from, what it held, and its packages."""

import hashlib
import os
import re
from dataclasses import field
from pathlib import Path
from typing import Literal

from arcli.core.files import write_atomically
from arcli.core.frozen import frozen
from arcli.core.messages import to_json
from arcli.core.node import Node
from arcli.core.yamlfile import dump_yaml, read_yaml
from arcli.scaffold.pins import Pins, read_pins
from arcli.skills.fields import name_fault

LOCK_NAME = "arcli.lock"
# Format 2 lets a key be FOLDER/NAME, for a skill outside skills/, and adds `environments`. A
# file with neither is written as format 1, so that earlier releases go on reading it.
FORMAT = 2

Kind = Literal["git", "url", "local"]

_KINDS: tuple[Kind, ...] = ("git", "url", "local")
_HEADING = (
    "# Written by `arcli skills add`. Commit it; `arcli skills sync` restores these skills.\n"
)
_LITTER = ("__pycache__", ".DS_Store", "Thumbs.db")
_REMEDY = "Add the skill again with `arcli skills add`."


@frozen(slots=True)
class Locked:
    """One skill's entry."""

    kind: Kind
    source: str
    sha256: str
    # The part of the source that was fetched, and the skill's folder within that.
    path: str = ""
    folder: str = ""
    ref: str = ""
    commit: str = ""


@frozen(slots=True)
class _LockFile:
    skills: dict[str, Locked] = field(default_factory=dict)
    # Apart from `skills`, as a project's own skills have packages too.
    environments: dict[str, Pins] = field(default_factory=dict)


def read_lock(root: Path, file_name: str = LOCK_NAME) -> dict[str, Locked]:
    """The installed skills by key. Empty if there is no lock file."""
    return _read(root / file_name).skills


def write_lock(root: Path, entries: dict[str, Locked], file_name: str = LOCK_NAME) -> None:
    """Replace the installed skills, and keep the pins."""
    _write(root / file_name, _LockFile(entries, read_environments(root, file_name)))


def read_environments(root: Path, file_name: str = LOCK_NAME) -> dict[str, Pins]:
    """The pins of each skill that is set up, by the key of its `EnvironmentPlace`."""
    return _read(root / file_name).environments


def write_environment(root: Path, key: str, pins: Pins | None, file_name: str = LOCK_NAME) -> None:
    """Replace one skill's pins, or with None, delete them."""
    lock = _read(root / file_name)
    lock.environments.pop(key, None)
    if pins:
        lock.environments[key] = pins
    _write(root / file_name, lock)


def _read(path: Path) -> _LockFile:
    if not path.exists():
        return _LockFile()
    lock = read_yaml(path)
    version = lock["format"].integer(FORMAT, least=1)
    if version > FORMAT:
        message = f"This lock file is in format {version}, and this arcli reads up to {FORMAT}."
        lock["format"].error("newer-format", message, "Upgrade arcli.")
        lock.source.raise_errors()
    lock.mapping(("format", "skills", "environments"), required=("format",))
    skills = {key: _read_entry(key, node) for key, node in lock["skills"].mapping().items()}
    environments = {key: read_pins(node) for key, node in lock["environments"].mapping().items()}
    lock.source.raise_errors()
    return _LockFile(skills, environments)


def _write(path: Path, lock: _LockFile) -> None:
    """Save the file in the oldest format that can hold it."""
    skills = {key: to_json(lock.skills[key]) for key in sorted(lock.skills)}
    data = {"format": 1, "skills": skills}
    if lock.environments or any("/" in key for key in skills):
        data["format"] = 2
    if lock.environments:
        keys = sorted(lock.environments)
        data["environments"] = {key: lock.environments[key].as_data() for key in keys}
    write_atomically(path, _HEADING + dump_yaml(data))


def content_hash(folder: Path) -> str:
    """The SHA-256 of every file's path and bytes, apart from what Python and desktops leave."""
    digests = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LITTER]
        for path in (Path(parent, name) for name in folders + files if name not in _LITTER):
            if path.is_symlink():
                digests.append((path.relative_to(folder).as_posix(), "link"))
            elif path.is_file():
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                digests.append((path.relative_to(folder).as_posix(), digest))
    listing = "".join(f"{digest} {name}\0" for name, digest in sorted(digests))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()


def _read_entry(key: str, node: Node) -> Locked:
    """The key and the folders become paths on disk, and the commit an argument of git."""
    kind = node["kind"].choice(_KINDS, "local")
    required = ["kind", "source", "sha256"]
    if kind == "git":
        required.append("commit")
    node.mapping((*required, "path", "folder", "ref", "commit"), required=required)
    _check_key(key, node.key or node)
    return Locked(
        kind=kind,
        source=node["source"].text().strip(),
        sha256=_read_hash(node["sha256"], r"[0-9a-f]{64}", "64 hexadecimal digits"),
        path=_read_folder(node["path"]),
        folder=_read_folder(node["folder"]),
        ref=node["ref"].text(),
        commit=_read_hash(node["commit"], r"[0-9a-f]{40}|[0-9a-f]{64}", "a commit's full hash"),
    )


def _check_key(key: str, node: Node) -> None:
    *folders, name = key.split("/")
    fault = name_fault(name)
    if not name:
        fault = "is empty"
    if fault:
        node.error("name-style", f"The name {fault}.", _REMEDY)
    if any(part.lower() in ("", ".", "..", ".git") or "\\" in part for part in folders):
        node.error("wrong-type", f"`{key}` is not in a folder of the project.", _REMEDY)


def _read_folder(node: Node) -> str:
    folder = node.text().strip()
    if Path(folder).is_absolute() or ".." in Path(folder).parts:
        node.expected("a folder inside the source", _REMEDY)
    return folder


def _read_hash(node: Node, pattern: str, shape: str) -> str:
    digits = node.text().strip().lower()
    if node.given and not re.fullmatch(pattern, digits):
        node.expected(shape, _REMEDY)
    return digits
