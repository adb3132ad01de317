"""One request to a server, as the thread that waits for it sees it.

The SDK's callbacks run on the shared event loop, which must never wait for a person. So they hand
progress and questions to the waiting thread.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from arcli.core.run import WaitTimeout
from arcli.core.tool import ToolContext

T = TypeVar("T")

# Progress cannot keep a request alive for longer than this.
MAX_SECONDS = 30 * 60

# The request that a task of the event loop is working on.
current_exchange: "ContextVar[Exchange | None]" = ContextVar("current_exchange", default=None)


class Exchange:
    def __init__(self, context: ToolContext, label: str) -> None:
        self.context = context
        # The server, as messages name it.
        self.label = label
        # The limit that the latest wait ran into, in seconds.
        self.waited = 0.0
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()
        self._woken: Future[None] = Future()
        self._is_over = False
        self._pauses = 0
        self._paused_at = 0.0
        self._paused_seconds = 0.0
        self._last_sign = self._clock()

    async def in_caller(self, job: Callable[[], T]) -> T | None:
        """Run `job` on the waiting thread. Gives None if that has stopped waiting."""
        result: Future[T | None] = Future()
        with self._lock:
            if self._is_over:
                return None
            self._jobs.append((job, result))
        self._wake()
        return await asyncio.wrap_future(result)

    def pause(self) -> None:
        """Stop the clock, as the server is waiting for a person."""
        with self._lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1

    def resume(self) -> None:
        with self._lock:
            self._pauses -= 1
            if not self._pauses:
                self._paused_seconds += time.monotonic() - self._paused_at
        self._wake()

    def wait(self, future: "Future[T]", silence: float, limit: float | None = None) -> T:
        """The result. Raises `WaitTimeout` after `silence` without progress, or at `limit`."""
        limit = limit or max(silence, MAX_SECONDS)
        started = self._clock()
        self._last_sign = started
        future.add_done_callback(lambda _: self._wake())
        while True:
            with self._lock:
                woken = self._woken = Future()
            self._run_jobs()
            if future.done():
                return future.result()
            deadline = min(self._last_sign + silence, started + limit)
            left = deadline - self._clock()
            if left <= 0:
                self.waited = limit if deadline == started + limit else silence
                raise WaitTimeout
            with suppress(WaitTimeout):
                self.context.run.wait(woken, None if self._pauses else left)

    def close(self) -> None:
        """Release the callbacks that still wait for this thread."""
        with self._lock:
            self._is_over = True
        for _, result in self._jobs:
            if result.set_running_or_notify_cancel():
                result.set_result(None)

    def _run_jobs(self) -> None:
        for _ in range(len(self._jobs)):
            job, result = self._jobs.popleft()
            if not result.set_running_or_notify_cancel():
                continue
            value = None
            try:
                value = job()
            finally:
                result.set_result(value)
            self._last_sign = self._clock()

    def _clock(self) -> float:
        with self._lock:
            now = self._paused_at if self._pauses else time.monotonic()
            return now - self._paused_seconds

    def _wake(self) -> None:
        with self._lock:
            if not self._woken.done():
                self._woken.set_result(None)
