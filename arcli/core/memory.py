"""Where `ctx.memory` and the `memory` tool keep their values."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

# The user of `arcli run` and `arcli chat`. The store is in that person's own data folder.
TERMINAL_USER = "(terminal)"


class MemoryStore(ABC):
    """Subclass it and pass an instance in `context=[...]`. It is called from any thread.

    An owner is `user:ID` for long-term values, and starts with `conversation:` for the others.
    """

    @abstractmethod
    def get(self, owner: str, key: str) -> Any:
        """None where there is no value, or it has expired."""

    @abstractmethod
    def set(self, owner: str, key: str, value: Any, expires: float | None) -> None:
        """A value of None deletes. `expires` is in seconds since 1970, and None is never."""

    @abstractmethod
    def keys(self, owner: str) -> Iterable[str]:
        """Those that have a value."""


class TemporaryMemory(MemoryStore):
    """Starts empty and is never saved, so that a test neither sees nor changes the user's."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], tuple[Any, float | None]] = {}

    def get(self, owner: str, key: str) -> Any:
        value, expires = self._entries.get((owner, key), (None, None))
        if expires is not None and expires <= time.time():
            return None
        return deepcopy(value)

    def set(self, owner: str, key: str, value: Any, expires: float | None) -> None:
        self._entries[owner, key] = (value, expires)

    def keys(self, owner: str) -> list[str]:
        own = [key for each, key in list(self._entries) if each == owner]
        return [key for key in own if self.get(owner, key) is not None]


def user_owner(user: str) -> str:
    return f"user:{user}"


def conversation_owner(conversation: str, user: str | None) -> str:
    """Two users never share a value, even within one conversation."""
    if user is None:
        return f"conversation:{conversation}"
    return f"conversation:{conversation}:{user}"
