"""What tools keep for as long as a conversation lasts, such as background commands."""

import threading
import weakref
from collections.abc import Callable
from typing import Protocol, TypeVar, cast


class Closable(Protocol):
    def close(self) -> None: ...


R = TypeVar("R", bound=Closable)


class Resources:
    """They are closed with the conversation: by `close`, when it is collected, or at exit."""

    def __init__(self) -> None:
        self._open: dict[object, Closable] = {}
        self._lock = threading.Lock()
        self._is_watched = False

    def get(self, key: object, create: Callable[[], R]) -> R:
        """The resource under this key, created on first use."""
        with self._lock:
            if not self._is_watched:
                weakref.finalize(self, _close_all, self._open)
                self._is_watched = True
            if key not in self._open:
                self._open[key] = create()
            return cast("R", self._open[key])

    def close(self) -> None:
        """A resource that is asked for afterwards is created anew."""
        with self._lock:
            _close_all(self._open)


def _close_all(resources: dict[object, Closable]) -> None:
    while resources:
        _, resource = resources.popitem()
        resource.close()
