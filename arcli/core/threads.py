"""Work on daemon threads. Unlike an executor's, they do not hold up the exit after Ctrl-C."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# How many items for each worker may be done or waiting behind a slow one.
_LOOK_AHEAD = 20


def start_thread(work: Callable[[], T]) -> Future[T]:
    """Call a function on a new thread, which sees this one's context variables."""
    future: Future[T] = Future()
    threading.Thread(target=copy_context().run, args=(_settle, future, work), daemon=True).start()
    return future


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


class JobQueue(Generic[T]):
    """Jobs that a few threads take in order, until one of them fails."""

    def __init__(self, jobs: Sequence[Callable[[], T]]) -> None:
        self.workers: list[Future[None]] = []
        self._outcomes: list[Future[T]] = [Future() for _ in jobs]
        self._waiting = deque(zip(self._outcomes, jobs, strict=True))

    def start(self, most_threads: int) -> list[Future[None]]:
        for _ in range(min(most_threads, len(self._outcomes))):
            self.workers.append(start_thread(self._work))
        return self.workers

    def stop(self) -> None:
        """Start no further job."""
        self._waiting.clear()

    def results(self) -> list[T]:
        """Once the workers are done: every result, or the error of the earliest job."""
        return [outcome.result() for outcome in self._outcomes]

    def _work(self) -> None:
        while True:
            try:
                outcome, job = self._waiting.popleft()
            except IndexError:
                return
            _settle(outcome, job)
            if outcome.exception():
                self.stop()


def map_in_order(work: Callable[[T], R], items: Iterable[T], jobs: int) -> Generator[R, None, None]:
    """Work on `jobs` items at a time, with results in order and in constant memory."""
    waiting: SimpleQueue[tuple[T, Future[R]] | None] = SimpleQueue()
    pending: deque[Future[R]] = deque()
    workers = 0

    def serve() -> None:
        while task := waiting.get():
            item, result = task
            _settle(result, partial(work, item))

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
