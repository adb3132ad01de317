"""Reading, writing, searching and deleting sessions."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.folders import data_folder
from arcli.core.messages import Message, Usage, to_json
from arcli.core.secrets import redact
from arcli.core.text import well_formed
from arcli.runtime.history import Summary
from arcli.sessions.database import Database, NoSpace
from arcli.sessions.session import Session, SessionSummary, Setup

MAX_PROMPTS = 1_000
MAX_PROMPT_CHARS = 100_000
MAX_SEARCH_WORDS = 100

# One damaged session must not keep the others from being listed.
_COST = "CASE WHEN json_valid(state) THEN json_extract(state, '$.usage.cost') END"
_SUMMARY_COLUMNS = f"id, root, agent, title, turns, created, updated, {_COST}"
# LIKE knows the two cases of ASCII letters only.
_SAYS = "EXISTS (SELECT 1 FROM messages WHERE session = id AND role != 'tool' AND has(content, ?))"


StoredSession = tuple[Session, list[Message]]


class Store(Database):
    """The user's sessions. Any method may raise `StoreError`."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(path or data_folder() / "sessions.db")

    def summaries(
        self,
        *,
        root: Path | None = None,
        references: Sequence[str] = (),
        agent: str | None = None,
        search: str = "",
        before: float | None = None,
        limit: int | None = None,
    ) -> list[SessionSummary]:
        """The newest first. Each word of `search` must be in something that was said."""
        tests: list[tuple[str, object]] = [
            ("root = ?", root and str(root)),
            ("agent = ?", agent),
            ("updated < ?", before),
            *((_SAYS, word) for word in search.casefold().split()[:MAX_SEARCH_WORDS]),
        ]
        given = [(test, value) for test, value in tests if value is not None]
        where = [test for test, _ in given]
        if references:
            where.append(f"reference IN ({', '.join('?' * len(references))})")
        values = [*(value for _, value in given), *references, limit or -1]
        with self.transaction() as db:
            db.create_function("has", 2, lambda text, word: word in text.casefold())
            rows = db.execute(
                f"SELECT {_SUMMARY_COLUMNS} FROM sessions WHERE {' AND '.join(where) or 1}"
                " ORDER BY updated DESC LIMIT ?",
                _encodable(values),
            )
            return [SessionSummary(*row) for row in rows]

    def full_id(self, start: str) -> str:
        """The id that `start` abbreviates."""
        start = well_formed(start).strip().lower()
        with self.transaction() as db:
            query = "SELECT id FROM sessions WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 6"
            ids: list[str] = [row[0] for row in db.execute(query, [start])]
        if not start or not ids:
            raise SetupError(f"There is no session `{start}`.", "See: arcli sessions list --all")
        if len(ids) > 1:
            choices = ", ".join(ids[:5])
            if len(ids) > 5:
                choices += ", ..."
            raise SetupError(f"`{start}` could be several sessions.", f"Give more of it: {choices}")
        return ids[0]

    def load(self, start: str) -> StoredSession:
        """The session whose id begins with `start`, and its whole transcript."""
        wanted = self.full_id(start)
        with self.transaction() as db:
            query = f"SELECT {_SUMMARY_COLUMNS}, revision, state FROM sessions WHERE id = ?"
            for *overview, revision, state in db.execute(query, [wanted]).fetchall():
                rows = db.execute(
                    "SELECT role, content, details FROM messages"
                    " WHERE session = ? ORDER BY position",
                    [wanted],
                )
                messages = [_message(*row) for row in rows]
                return _session(SessionSummary(*overview), revision, json.loads(state)), messages
        raise SetupError(f"The session {wanted} has just been deleted.")

    def write(
        self, session: Session, kept: int, added: Sequence[Message], *, expected_revision: int
    ) -> bool:
        """Keep the first `kept` messages and add others. With no turn left, the session goes.

        Return False, writing nothing, if the stored revision is not `expected_revision` (0: no
        session yet).
        """
        overview = session.overview
        state = {"setup": asdict(session.setup), **storable(_progress(session))}
        row = [
            *(overview.id, overview.root, overview.agent, overview.title, overview.turns),
            *(overview.created, overview.updated),
            *(session.setup.reference, session.revision, json.dumps(state)),
        ]
        rows = [(overview.id, at, *_columns(message)) for at, message in enumerate(added, kept)]
        with self.transaction(write=True) as db:
            stored = db.execute("SELECT revision FROM sessions WHERE id = ?", [overview.id])
            if (stored.fetchone() or (0,))[0] != expected_revision:
                return False
            if not overview.turns:
                db.execute("DELETE FROM sessions WHERE id = ?", [overview.id])
                return True
            db.execute(
                "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
                " ON CONFLICT (id) DO UPDATE SET root = ?2, agent = ?3, title = ?4, turns = ?5,"
                " updated = ?7, reference = ?8, revision = ?9, state = ?10",
                _encodable(row),
            )
            db.execute(
                "DELETE FROM messages WHERE session = ? AND position >= ?", [overview.id, kept]
            )
            db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", rows)
        return True

    def delete(self, ids: Sequence[str]) -> None:
        """Erase sessions, and what was typed in them from the prompt's history."""
        try:
            with self.transaction(write=True) as db:
                _delete(db, ids)
        except NoSpace:
            with self.transaction_in_place() as db:
                _delete(db, ids)
        self.empty_log()

    def prompts(self) -> list[str]:
        """What was typed in chats, the newest first."""
        with self.transaction() as db:
            return [row[0] for row in db.execute("SELECT text FROM prompts ORDER BY id DESC")]

    def add_prompt(self, session_id: str, text: str) -> None:
        if len(text) <= MAX_PROMPT_CHARS:
            with self.transaction(write=True) as db:
                query = "INSERT INTO prompts (session, text) VALUES (?, ?)"
                newest = db.execute(query, [session_id, storable(text)]).lastrowid or 0
                db.execute("DELETE FROM prompts WHERE id <= ?", [newest - MAX_PROMPTS])


def _delete(db: sqlite3.Connection, ids: Sequence[str]) -> None:
    db.executemany("DELETE FROM sessions WHERE id = ?", zip(ids))
    typed_in = {row[0] for row in db.execute("SELECT session FROM prompts")}
    db.executemany("DELETE FROM prompts WHERE session = ?", zip(typed_in & set(ids)))


def storable(value: Any) -> Any:
    """Plain data with no key and no lone surrogate in any of its strings."""
    if isinstance(value, str):
        return redact(well_formed(value))
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return value


def _encodable(values: Sequence[object]) -> list[object]:
    return [well_formed(value) if isinstance(value, str) else value for value in values]


def _progress(session: Session) -> Any:
    return to_json({"inputs": session.inputs, "summary": session.summary, "usage": session.usage})


def _session(overview: SessionSummary, revision: int, state: Any) -> Session:
    setup = Setup(**state["setup"])
    usage = Usage(**state["usage"])
    summary = state["summary"] and Summary(**state["summary"])
    return Session(overview, setup, state["inputs"], summary, usage, revision)


def _columns(message: Message) -> tuple[str, str, str]:
    details = to_json(message)
    # Base64 is no text, and redacting would damage it.
    images = details.pop("images", None)
    details = storable(details)
    if images:
        details["images"] = images
    role = details.pop("role")
    content = details.pop("content", "")
    return role, content, json.dumps(details, default=str)


def _message(role: str, content: str, details: str) -> Message:
    return Message.from_json({**json.loads(details), "role": role, "content": content})
