"""The record of installed skills: where each came from, and exactly what it held."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from arcli.core.files import write_atomically
from arcli.core.messages import to_json
from arcli.core.node import Node
from arcli.core.yamlfile import dump_yaml, read_yaml
from arcli.skills.fields import name_fault

LOCK_NAME = "arcli.lock"
FORMAT = 1

Kind = Literal["git", "url", "local"]

_KINDS: tuple[Kind, ...] = ("git", "url", "local")
_HEADING = (
    "# Written by `arcli skills add`. Commit it; `arcli skills sync` restores these skills.\n"
)
_LITTER = ("__pycache__", ".DS_Store", "Thumbs.db")


@dataclass(frozen=True, slots=True)
class Locked:
    kind: Kind
    source: str
    sha256: str
    # The part of the source that was fetched, and the skill's folder within that.
    path: str = ""
    folder: str = ""
    ref: str = ""
    commit: str = ""


def read_lock(root: Path) -> dict[str, Locked]:
    if not (root / LOCK_NAME).exists():
        return {}
    lock = read_yaml(root / LOCK_NAME)
    if (version := lock["format"].integer(FORMAT, least=1)) > FORMAT:
        message = f"This lock file is in format {version}, and this arcli reads up to {FORMAT}."
        lock["format"].error("newer-format", message, "Upgrade arcli.")
        lock.source.raise_errors()
    lock.mapping(("format", "skills"), required=("format",))
    entries = {name: _read_entry(name, node) for name, node in lock["skills"].mapping().items()}
    lock.source.raise_errors()
    return entries


def write_lock(root: Path, entries: dict[str, Locked]) -> None:
    skills = {name: to_json(entries[name]) for name in sorted(entries)}
    write_atomically(root / LOCK_NAME, _HEADING + dump_yaml({"format": FORMAT, "skills": skills}))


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


def _read_entry(name: str, node: Node) -> Locked:
    kind = node["kind"].choice(_KINDS, "local")
    required = ("kind", "source", "sha256", *(["commit"] if kind == "git" else []))
    node.mapping((*required, "path", "folder", "ref", "commit"), required=required)
    remedy = "Add the skill again with `arcli skills add`."
    # The name and the folders become paths on disk, and the commit an argument of git.
    if fault := name_fault(name) if name else "is empty":
        (node.key or node).error("name-style", f"The name {fault}.", remedy)
    paths = {key: node[key].text().strip() for key in ("path", "folder")}
    for key, path in paths.items():
        if Path(path).is_absolute() or ".." in Path(path).parts:
            node[key].expected("a folder inside the source", remedy)
    sha256, commit = (node[key].text().strip().lower() for key in ("sha256", "commit"))
    if node["sha256"].given and not re.fullmatch(r"[0-9a-f]{64}", sha256):
        node["sha256"].expected("64 hexadecimal digits", remedy)
    if node["commit"].given and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        node["commit"].expected("a commit's full hash", remedy)
    source, ref = node["source"].text().strip(), node["ref"].text()
    return Locked(kind, source, sha256, **paths, ref=ref, commit=commit)
