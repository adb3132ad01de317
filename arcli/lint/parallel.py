"""Sharing pure work among the cores.

This forks directly, as a `multiprocessing` pool takes longer to start than it would save.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import BinaryIO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALLEST_SHARE = 100
_MOST_PROCESSES = 8


def map_in_processes(
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
) -> list[Result]:
    """The same as `work(items)`, for work that treats each item alone and changes nothing."""
    count = min(_usable_cores(), len(items) // _SMALLEST_SHARE)
    if count < 2:
        return work(items)
    first, *others = (
        items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)
    )
    children: list[tuple[int, BinaryIO]] = []
    try:
        children.extend(_start(work, share) for share in others)
        results = work(first)
        for share, (_, pipe) in zip(others, children, strict=True):
            try:
                results += pickle.load(pipe)
            except (EOFError, pickle.UnpicklingError):
                # Done again here, so that whatever went wrong is raised where it can be seen.
                results += work(share)
        return results
    finally:
        for process, pipe in children:
            pipe.close()
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)


def _usable_cores() -> int:
    # Forking is unsafe on macOS, and wherever another thread may hold a lock.
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _start(work: Callable[[Item], object], share: Item) -> tuple[int, BinaryIO]:
    """Fork a child that does the work, and give its id and the pipe of its pickled result."""
    reading, writing = os.pipe()
    process = os.fork()
    if process:
        os.close(writing)
        return process, os.fdopen(reading, "rb")
    try:
        os.close(reading)
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(work(share), pipe)
    finally:
        os._exit(0)
