"""A turn for an event loop: it runs on a thread, and awaits `async def` tools on that loop."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from arcli.api.turn_lock import TurnLock
from arcli.core.events import Event
from arcli.core.run import Run
from arcli.core.threads import start_thread

T = TypeVar("T")

# A cancelled turn ends at once, unless a plain function is running. That is not waited for.
_LONGEST_WAIT_FOR_THE_END = 0.2


async def take_turn_async(take_turn: Callable[[Run], T], lock: TurnLock) -> T:
    run = Run(event_loop=asyncio.get_running_loop())
    async with _running(take_turn, run, lock) as turn:
        return await asyncio.shield(turn)


async def stream_events_async(
    take_turn: Callable[[Run], object], lock: TurnLock
) -> AsyncGenerator[Event, None]:
    """The turn waits at each event until the reader asks for the next."""
    loop = asyncio.get_running_loop()
    # None marks the end of the turn.
    unread: asyncio.Queue[tuple[Event, threading.Event] | None] = asyncio.Queue()

    def pass_to_reader(event: Event) -> None:
        taken = threading.Event()
        loop.call_soon_threadsafe(unread.put_nowait, (event, taken))
        with run.on_cancel(taken.set):
            taken.wait()

    run = Run([pass_to_reader], event_loop=loop)
    async with _running(take_turn, run, lock) as turn:
        turn.add_done_callback(lambda _: unread.put_nowait(None))
        while item := await unread.get():
            event, taken = item
            yield event
            taken.set()
        turn.result()


@asynccontextmanager
async def _running(
    take_turn: Callable[[Run], T], run: Run, lock: TurnLock
) -> AsyncIterator[asyncio.Future[T]]:
    """Start the turn. Leaving the block before its end cancels it."""
    lock.claim(run)
    turn = asyncio.wrap_future(start_thread(partial(take_turn, run)))
    # asyncio would log the `Cancelled` of a turn that nobody waits for any more.
    turn.add_done_callback(lambda _: turn.cancelled() or turn.exception())
    try:
        yield turn
    finally:
        if not turn.done():
            run.cancel()
            await asyncio.wait([turn], timeout=_LONGEST_WAIT_FOR_THE_END)
