"""Starting coroutines from ordinary code, and the shared event loop that MCP runs on."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import TypeVar

from arcli.core.errors import describe

T = TypeVar("T")

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def background_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="arcli-async", daemon=True).start()
        return _loop


def start_async(
    awaitable: Awaitable[T], loop: asyncio.AbstractEventLoop | None = None
) -> Future[T]:
    """Start work on another thread's event loop, by default the background one."""
    loop = loop or background_loop()
    try:
        refuse_to_block(loop)
    except RuntimeError:
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        raise
    return asyncio.run_coroutine_threadsafe(_without_exits(awaitable), loop)


def refuse_to_block(loop: asyncio.AbstractEventLoop) -> None:
    """Raise `RuntimeError` on the loop's own thread, where waiting for it would never end."""
    try:
        running = asyncio.get_running_loop()
    except RuntimeError:
        return
    if running is loop:
        raise RuntimeError(
            "An async tool cannot wait for an agent directly, as that would block the loop "
            "that both need. Use `await asyncio.to_thread(...)`."
        )


async def _without_exits(awaitable: Awaitable[T]) -> T:
    """asyncio lets these two stop the loop, after which every caller would wait for ever."""
    try:
        return await awaitable
    except (SystemExit, KeyboardInterrupt) as error:
        raise RuntimeError(describe(error)) from error
