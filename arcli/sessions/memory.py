"""The SQLite file behind `ctx.memory` and the `memory` tool."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from arcli.core.folders import data_folder
from arcli.core.frozen import frozen
from arcli.core.memory import MemoryStore
from arcli.core.text import well_formed
from arcli.sessions.database import Database

_UNEXPIRED = "project = ? AND (expires IS NULL OR expires > ?)"


class _MemoryDatabase(Database):
    version = 1
    application_id = int.from_bytes(b"arcm")
    schema = (
        """CREATE TABLE memory (
            project TEXT NOT NULL,
            owner TEXT NOT NULL,
            key TEXT NOT NULL,
            expires REAL,
            value TEXT NOT NULL,
            PRIMARY KEY (project, owner, key)
        )""",
        "CREATE INDEX memory_by_expiry ON memory (expires) WHERE expires IS NOT NULL",
    )


@frozen
class MemoryEntry:
    owner: str
    key: str
    value: Any
    expires: float | None


class SqliteMemory(MemoryStore):
    """One project's part of the user's file. Any method may raise `StoreError`."""

    def __init__(self, root: Path) -> None:
        self.path = data_folder() / "memory.db"
        self._project = well_formed(str(root))

    def get(self, owner: str, key: str) -> Any:
        query = f"SELECT value FROM memory WHERE {_UNEXPIRED} AND owner = ? AND key = ?"
        with self._transaction() as db:
            row = db.execute(query, [self._project, time.time(), *_place(owner, key)]).fetchone()
            if row:
                return json.loads(row[0])
            return None

    def set(self, owner: str, key: str, value: Any, expires: float | None) -> None:
        if value is None:
            self.delete([(owner, key)])
            return
        row = [self._project, *_place(owner, key), expires, json.dumps(value)]
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM memory WHERE expires <= ?", [time.time()])
            db.execute("INSERT OR REPLACE INTO memory VALUES (?, ?, ?, ?, ?)", row)

    def keys(self, owner: str) -> list[str]:
        query = f"SELECT key FROM memory WHERE {_UNEXPIRED} AND owner = ?"
        with self._transaction() as db:
            return [
                key
                for (key,) in db.execute(query, [self._project, time.time(), well_formed(owner)])
            ]

    def entries(self) -> list[MemoryEntry]:
        """Those of every owner, in order."""
        query = f"SELECT owner, key, value, expires FROM memory WHERE {_UNEXPIRED} ORDER BY 1, 2"
        with self._transaction() as db:
            rows = db.execute(query, [self._project, time.time()])
            return [
                MemoryEntry(owner, key, json.loads(text), end) for owner, key, text, end in rows
            ]

    def delete(self, places: Sequence[tuple[str, str]]) -> None:
        """Erase values, each given by its owner and its key."""
        query = "DELETE FROM memory WHERE project = ? AND owner = ? AND key = ?"
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM memory WHERE expires <= ?", [time.time()])
            db.executemany(query, ((self._project, *_place(*place)) for place in places))

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """On a connection of its own, as any thread may call."""
        database = _MemoryDatabase(self.path)
        with closing(database), database.transaction(write=write) as db:
            yield db


def _place(owner: str, key: str) -> tuple[str, str]:
    """SQLite takes no lone surrogate."""
    return well_formed(owner), well_formed(key)
