"""The finished rows of a batch that is not complete yet, so that it can be continued."""

import os
import sqlite3
import threading
from hashlib import sha256

from arcli.core.errors import SetupError
from arcli.core.folders import data_folder

FORMAT = 1


class Journal:
    """If it cannot be written, `failure` says why and the batch goes on without it."""

    def __init__(self, batch: str, *, resume: bool) -> None:
        """`batch` is whatever identifies one: the agent, the file and the common settings."""
        self.path = data_folder() / "batches" / f"{_digest(batch)}.sqlite"
        self.failure = ""
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._resume = resume
        if resume and not self.path.exists():
            raise SetupError(
                "This agent has no unfinished batch with this file, message and inputs.",
                "Leave out --continue to start it afresh.",
            )
        try:
            self._database = self._open()
        except (OSError, sqlite3.Error) as error:
            if resume:
                message = f"The record of finished rows in {self.path} cannot be read: {error}."
                raise SetupError(message, "Leave out --continue to start afresh.") from None
            self.failure = str(error)

    def finished(self, line: int, row: str) -> str | None:
        """The result of this row, if an earlier run finished it and it has not changed since."""
        if not self._resume:
            return None
        found = self._execute(
            "SELECT result FROM rows WHERE line = ? AND row = ?", line, _digest(row)
        )
        return found[0] if found else None

    def record(self, line: int, row: str, result: str) -> None:
        self._execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", line, _digest(row), result)

    def discard(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
                self._database = None
                self._remove_files()

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._resume:
            self._remove_files()
        os.close(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600))
        database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
            raise SetupError("A newer arcli began this batch.", "Upgrade arcli to continue it.")
        database.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            PRAGMA user_version = {FORMAT};
            CREATE TABLE IF NOT EXISTS rows (line INTEGER PRIMARY KEY, row TEXT, result TEXT);"""
        )
        return database

    def _execute(self, statement: str, *values: object) -> tuple[str] | None:
        with self._lock:
            try:
                database = self._database
                return database.execute(statement, values).fetchone() if database else None
            except sqlite3.Error as error:
                self.failure = str(error)
                return None

    def _remove_files(self) -> None:
        for ending in ("", "-wal", "-shm"):
            self.path.with_name(self.path.name + ending).unlink(missing_ok=True)


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "replace")).hexdigest()[:32]
