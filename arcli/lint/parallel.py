"""Sharing pure work among the cores.

This forks directly, as a `multiprocessing` pool takes longer to start than it would save.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Fewer items than this do not pay for a process.
_SMALLEST_SHARE = 100
_MOST_PROCESSES = 8
# The items are cut into this many batches for each process, so that all end at about one time.
# A batch's number has to fit in a byte.
_BATCHES = 24


def map_in_processes(
    work: Callable[[Iterable[Item]], list[Result]], items: Sequence[Item]
) -> list[Result]:
    """The same as `work(items)`, for work that gives one result an item and changes nothing."""
    count = min(usable_cores(), len(items) // _SMALLEST_SHARE)
    if count < 2:
        return work(items)
    batches = count * _BATCHES
    # Each process takes the number of its next batch from this pipe.
    queue, writing = os.pipe()
    os.write(writing, bytes(range(batches)))
    os.close(writing)

    def take_batches() -> dict[int, Result]:
        indexes: list[int] = []

        def taken() -> Iterator[Item]:
            for number in iter(lambda: os.read(queue, 1), b""):
                for index in range(number[0], len(items), batches):
                    indexes.append(index)
                    yield items[index]

        results = work(taken())
        return dict(zip(indexes, results, strict=True))

    children: list[tuple[int, BinaryIO]] = []
    try:
        children.extend(_start(take_batches) for _ in range(count - 1))
        results = take_batches()
        for _, pipe in children:
            with suppress(EOFError, pickle.UnpicklingError):
                results |= pickle.load(pipe)
    finally:
        os.close(queue)
        for process, pipe in children:
            pipe.close()
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
    # What a child failed at is done again here, so that the error is raised where it can be seen.
    lost = [index for index in range(len(items)) if index not in results]
    results.update(zip(lost, work([items[index] for index in lost]), strict=True))
    return [results[index] for index in range(len(items))]


def usable_cores() -> int:
    """How many processes may work at once. It is 1 where this process must not fork."""
    # Forking is unsafe on macOS, and wherever another thread may hold a lock.
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _start(work: Callable[[], object]) -> tuple[int, BinaryIO]:
    """Fork a child that does the work, and give its id and the pipe of its pickled result."""
    reading, writing = os.pipe()
    process = os.fork()
    if process:
        os.close(writing)
        return process, os.fdopen(reading, "rb")
    try:
        os.close(reading)
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(work(), pipe)
    finally:
        os._exit(0)
