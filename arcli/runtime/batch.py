"""Running many requests at a time, with results in order and in constant memory."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# How many items for each worker may be done or waiting behind a slow one.
_LOOK_AHEAD = 20


def map_in_order(work: Callable[[T], R], items: Iterable[T], jobs: int) -> Generator[R, None, None]:
    """Unlike an executor's, these threads do not hold up the exit after Ctrl-C."""
    waiting: SimpleQueue[tuple[T, Future[R]] | None] = SimpleQueue()
    pending: deque[Future[R]] = deque()
    workers = 0

    def serve() -> None:
        while task := waiting.get():
            item, result = task
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(work(item))
                except BaseException as error:
                    result.set_exception(error)

    try:
        for item in items:
            pending.append(Future())
            waiting.put((item, pending[-1]))
            if workers < jobs:
                workers += 1
                threading.Thread(target=serve, daemon=True).start()
            while pending and (pending[0].done() or len(pending) >= jobs * _LOOK_AHEAD):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for result in pending:
            result.cancel()
        for _ in range(workers):
            waiting.put(None)
