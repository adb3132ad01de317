"""Waiting for a blocking call that cannot be interrupted, such as a DNS lookup or an import."""

import threading
from collections.abc import Callable
from typing import TypeVar

from arcli.core.cancellation import OnCancel
from arcli.core.errors import Cancelled

T = TypeVar("T")


def call_cancellably(
    work: Callable[[], T], on_cancel: OnCancel, discard: Callable[[T], object] | None = None
) -> T:
    """Call `work` on another thread, and raise `Cancelled` as soon as the caller is cancelled.

    The work then finishes alone, and its result is given to `discard`.
    """
    woken = threading.Event()
    lock = threading.Lock()
    results: list[T] = []
    errors: list[BaseException] = []
    abandoned = False

    def run() -> None:
        try:
            result = work()
        except BaseException as error:
            errors.append(error)
        else:
            with lock:
                if not abandoned:
                    results.append(result)
                elif discard:
                    discard(result)
        woken.set()

    try:
        with on_cancel(woken.set):
            if not woken.is_set():
                threading.Thread(target=run, name="arcli-blocking", daemon=True).start()
                woken.wait()
    finally:
        with lock:
            abandoned = True
    if errors:
        raise errors.pop()
    if not results:
        raise Cancelled
    return results[0]
