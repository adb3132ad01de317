"""What files held at some moment. Contents, as a time stamp also changes when nothing else has."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from arcli.core.files import MAX_TEXT_BYTES, shown_path

# A file that does not exist is left out.
Snapshot = dict[Path, bytes]


def take(paths: Iterable[Path]) -> Snapshot:
    snapshot = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES:
                snapshot[path] = path.read_bytes()
    return snapshot


def changes(before: Snapshot, after: Snapshot) -> list[Path]:
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def diff(before: Snapshot, after: Snapshot, path: Path) -> str:
    from arcli.tools.file_diff import unified_diff

    old = _text(before[path]) if path in before else None
    return unified_diff(old, _text(after.get(path, b"")), shown_path(path))


def _text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data[:4]), "replace")
