"""The one event loop, on its own thread, that MCP and `async def` tools run on."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from arcli.core.errors import describe

T = TypeVar("T")

_THREAD = "arcli-async"

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def background_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name=_THREAD, daemon=True).start()
        return _loop


def run_async(coroutine: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
    """Wait for a coroutine from ordinary code. A time-out or Ctrl-C cancels it."""
    if threading.current_thread().name == _THREAD:
        coroutine.close()
        raise RuntimeError(
            "An async tool cannot wait for an agent directly, as that would block the loop "
            "that both need. Use `await asyncio.to_thread(...)`."
        )
    future = asyncio.run_coroutine_threadsafe(_contained(coroutine), background_loop())
    try:
        return future.result(timeout)
    finally:
        future.cancel()


async def _contained(coroutine: Coroutine[Any, Any, T]) -> T:
    """asyncio lets these two stop the loop, after which every caller would wait for ever."""
    try:
        return await coroutine
    except (SystemExit, KeyboardInterrupt) as error:
        raise RuntimeError(describe(error)) from error
