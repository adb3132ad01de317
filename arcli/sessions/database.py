"""The SQLite file: its schema, its version, and what its errors mean to a user."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from arcli.core.errors import ArcliError
from arcli.sessions.in_place import overwrite_database

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"arcl")
_BUSY_TIMEOUT = 30.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
# A full disk shows as an I/O error where the log's index cannot grow, or under a quota.
_NO_SPACE = ("SQLITE_FULL", "SQLITE_IOERR_SHM", "SQLITE_IOERR_WRITE", "SQLITE_CANTOPEN")

# Long columns come last, as SQLite reads a row only as far as it must.
_SCHEMA = (
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        root TEXT NOT NULL,
        agent TEXT NOT NULL,
        title TEXT NOT NULL,
        turns INTEGER NOT NULL,
        created REAL NOT NULL,
        updated REAL NOT NULL,
        reference TEXT NOT NULL,
        revision INTEGER NOT NULL,
        state TEXT NOT NULL
    )""",
    "CREATE INDEX sessions_by_age ON sessions (updated)",
    "CREATE INDEX sessions_by_project ON sessions (root, updated)",
    """CREATE TABLE messages (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        role TEXT NOT NULL,
        content TEXT NOT NULL,
        details TEXT NOT NULL,
        PRIMARY KEY (session, position)
    )""",
    "CREATE TABLE prompts (id INTEGER PRIMARY KEY, session TEXT NOT NULL, text TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


class StoreError(ArcliError):
    """The sessions cannot be read or written. The file is left as it was."""


class NoSpace(StoreError):
    """The disk may be full."""


class Database:
    """Opens the file on first use, and creates it only to write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._connection or self._connect(write)
            try:
                with connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    # Each time, as a newer arcli may upgrade the file while a chat is open.
                    if not self._has_schema(connection):
                        for statement in _SCHEMA:
                            connection.execute(statement)
                    yield connection
            finally:
                if connection is not self._connection:
                    connection.close()
        except (StoreError, sqlite3.Error, OSError, ValueError, KeyError, TypeError) as error:
            self.close()  # So that the next try meets a file that has been moved or mended.
            if isinstance(error, StoreError):
                raise
            raise self._explained(error) from error

    @contextmanager
    def transaction_in_place(self) -> Iterator[sqlite3.Connection]:
        """A write that needs no free space, for deleting on a full disk.

        SQLite needs room for a journal, and to move its log into the file. So this changes a
        copy in memory, which then replaces both.
        """
        try:
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                with closing(self._open_exclusively()) as original:
                    self._has_schema(original)
                    original.backup(copy)
                _configure(copy)
                yield copy
                overwrite_database(self.path, copy.serialize())
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error

    def empty_log(self) -> None:
        """Drop the write-ahead log, where deleted text lingers while another chat is open."""
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self, write: bool) -> sqlite3.Connection:
        try:
            return self._open(write)
        except sqlite3.Error as error:
            if write or not _error_code(error).startswith(_NO_SPACE):
                raise
        self.close()
        return self._open_exclusively()

    def _open_exclusively(self) -> sqlite3.Connection:
        """Without the index file that processes share, for which a full disk has no room."""
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def _open(self, write: bool) -> sqlite3.Connection:
        if not write and not (self.path.exists() and self.path.stat().st_size):
            return sqlite3.connect(":memory:", isolation_level=None)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite would let everyone read it. Its side files copy these rights.
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT, isolation_level=None)
        self._connection = connection
        _configure(connection)
        if not self._has_schema(connection):
            if not write:  # Another process is creating it.
                self.close()
                return sqlite3.connect(":memory:", isolation_level=None)
            _prepare(connection)
        return connection

    def _has_schema(self, connection: sqlite3.Connection) -> bool:
        """False for an empty file. Raises for one that is not ours to touch."""
        owner, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (owner, version, tables) == (0, 0, 0):
            return False
        if owner == _APPLICATION_ID and version > VERSION:
            raise StoreError(
                f"{self.path} was written by a newer arcli (format {version}, not {VERSION}).",
                "Upgrade arcli to use it.",
            )
        if (owner, version) != (_APPLICATION_ID, VERSION):
            raise sqlite3.DatabaseError("it is not arcli's")
        return True

    def _explained(self, error: Exception) -> StoreError:
        if _is_busy(error):
            return StoreError(f"{self.path} is locked.", "Close the program that has it open.")
        code = _error_code(error)
        if isinstance(error, OSError) or not code.startswith(_DAMAGE):
            kind = NoSpace if code.startswith(_NO_SPACE) else StoreError
            return kind(
                f"Cannot use {self.path}: {getattr(error, 'strerror', None) or error}.",
                "Check its rights and the free space on its disk.",
            )
        return StoreError(
            f"{self.path} is damaged ({error}), and has been left as it is.",
            "Move it away to start anew. `sqlite3 FILE .recover` may rescue its contents.",
        )


def _configure(connection: sqlite3.Connection) -> None:
    for setting in ("foreign_keys = ON", "secure_delete = ON", "synchronous = NORMAL"):
        connection.execute(f"PRAGMA {setting}")


def _prepare(connection: sqlite3.Connection) -> None:
    """Settle what can be set only outside a transaction, and before the first table."""
    deadline = time.monotonic() + _BUSY_TIMEOUT
    while True:
        try:
            connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # SQLite does not wait for this lock by itself.
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_busy(error: Exception) -> bool:
    return _error_code(error).startswith("SQLITE_BUSY")


def _error_code(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "SQLITE_ERROR")
