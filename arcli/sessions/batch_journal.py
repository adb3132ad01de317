"""The finished rows of a batch that is not complete yet, so that it can be continued."""

import json
import os
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.folders import data_folder
from arcli.core.frozen import frozen

FORMAT = 2

# A row is `claimed` once a line of the current run has it, so equal lines each get their own.
_SCHEMA = """
    CREATE TABLE finished (
        id INTEGER PRIMARY KEY,
        content TEXT NOT NULL,
        claimed INTEGER NOT NULL DEFAULT 0,
        settings TEXT NOT NULL DEFAULT '{}',
        result TEXT NOT NULL
    );
    CREATE INDEX finished_by_content ON finished (content, claimed);
"""
# Format 1 knew a row by its line's text, and kept no settings.
_FROM_FORMAT_1 = """
    INSERT INTO finished (content, result) SELECT row, result FROM rows ORDER BY line;
    DROP TABLE rows;
"""


@frozen
class FinishedRow:
    id: int
    # What the answer depended on, such as the model.
    settings: Mapping[str, str]
    result: dict[str, Any]


class Journal:
    """If it cannot be written, `failure` says why and the batch goes on without it."""

    def __init__(self, batch: str, *, must_exist: bool) -> None:
        """`batch` is whatever identifies one: the agent, the file and the common inputs."""
        self.path = data_folder() / "batches" / f"{digest(batch)}.sqlite"
        self.failure = ""
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        if must_exist and not self.path.exists():
            raise SetupError(
                "This agent has no unfinished batch with this file, message and inputs.",
                "Give the same ones as before, or leave out --continue to start afresh.",
            )
        try:
            self._database = self._open()
        except (OSError, sqlite3.Error) as error:
            if must_exist:
                message = f"The record of finished rows in {self.path} cannot be read: {error}."
                raise SetupError(message, "Delete it, and leave out --continue.") from None
            self.failure = f"{error} ({self.path})"

    def claim(self, spellings: Sequence[str]) -> FinishedRow | None:
        """A row that an earlier run finished with any of these contents. Each is given once."""
        query = "SELECT id, settings, result FROM finished WHERE content = ? AND claimed = 0"
        for content in spellings:
            for row_id, settings, result in self._execute(f"{query} LIMIT 1", digest(content)):
                self._execute("UPDATE finished SET claimed = 1 WHERE id = ?", row_id)
                try:
                    return FinishedRow(row_id, json.loads(settings), json.loads(result))
                except ValueError:
                    return None  # In format 1, redacting could damage a result.
        return None

    def record(
        self,
        content: str,
        settings: Mapping[str, str],
        result: Mapping[str, Any],
        replacing: FinishedRow | None = None,
    ) -> None:
        self._execute(
            "INSERT OR REPLACE INTO finished VALUES (?, ?, 1, ?, ?)",
            replacing.id if replacing else None,
            digest(content),
            json.dumps(settings),
            json.dumps(result),
        )

    def discard(self, *, keep_unclaimed: bool = False) -> None:
        """The batch is complete. Rows that it did not claim may be another batch's."""
        if keep_unclaimed:
            self._execute("DELETE FROM finished WHERE claimed = 1")
            if self._execute("SELECT 1 FROM finished LIMIT 1"):
                return
        with self._lock:
            if self._database:
                self._database.close()
                self._database = None
                for ending in ("", "-wal", "-shm"):
                    self.path.with_name(self.path.name + ending).unlink(missing_ok=True)

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600))
        database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise SetupError("A newer arcli began this batch.", "Upgrade arcli to continue it.")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if version < FORMAT:
            steps = _SCHEMA
            if version == 1:
                steps += _FROM_FORMAT_1
            database.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
        database.execute("UPDATE finished SET claimed = 0")
        return database

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            if self._database is None:
                return []
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                self.failure = str(error)
                return []


def digest(text: str) -> str:
    return sha256(text.encode("utf-8", "replace")).hexdigest()[:32]
