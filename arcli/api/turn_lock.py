"""One turn at a time in a conversation."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from arcli.core.run import Run


class TurnLock:
    """A second turn is refused, unless the first is cancelled: then it waits for the end."""

    def __init__(self) -> None:
        self._run: Run | None = None
        self._ends_by_itself = True
        self._claiming = threading.Lock()
        self._running = threading.Lock()
        self._running_thread: int | None = None

    def claim(self, run: Run, *, ends_by_itself: bool = True) -> None:
        """Never blocks. A stream does not end by itself: it runs only while it is being read."""
        with self._claiming:
            if self._run and not self._will_end(self._run):
                raise RuntimeError(
                    "This conversation is in the middle of a turn. Finish or close that stream "
                    "first, and give each thread a conversation of its own."
                )
            self._run = run
            self._ends_by_itself = ends_by_itself

    @contextmanager
    def holding(self, run: Run) -> Iterator[None]:
        """Around the turn of a run that has claimed the lock."""
        try:
            with self._running:
                self._running_thread = threading.get_ident()
                try:
                    yield
                finally:
                    self._running_thread = None
        finally:
            with self._claiming:
                if self._run is run:
                    self._run = None

    def cancel(self) -> None:
        run = self._run
        if run:
            run.cancel()

    def _will_end(self, run: Run) -> bool:
        is_elsewhere = self._running_thread != threading.get_ident()
        return run.cancelled and self._ends_by_itself and is_elsewhere
