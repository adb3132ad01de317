"""Stopping blocked work from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from arcli.core.errors import Cancelled

# Within the block that it gives, cancelling calls the function. It is called at once if the work
# is cancelled already. The function must be quick, and safe to call from any thread.
OnCancel = Callable[[Callable[[], object]], AbstractContextManager[object]]


def never_cancelled(stop: Callable[[], object]) -> AbstractContextManager[object]:
    return nullcontext()


class Cancellation:
    """Whether work has been cancelled, and the functions that stop it."""

    def __init__(self) -> None:
        self.requested = False
        self._stops: dict[object, Callable[[], object]] = {}
        # Held while they are called, so that none is called after its block has ended.
        self._lock = threading.RLock()

    def request(self) -> None:
        with self._lock:
            self.requested = True
            while self._stops:
                _, stop = self._stops.popitem()
                stop()

    @contextmanager
    def calling(self, stop: Callable[[], object]) -> Iterator[None]:
        key = object()
        with self._lock:
            if self.requested:
                stop()
            else:
                self._stops[key] = stop
        try:
            yield
        finally:
            with self._lock:
                self._stops.pop(key, None)


def sleep(seconds: float, on_cancel: OnCancel) -> None:
    """Sleep, or raise `Cancelled` as soon as the work is cancelled."""
    woken = threading.Event()
    with on_cancel(woken.set):
        if woken.wait(seconds):
            raise Cancelled
