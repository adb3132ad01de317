"""A turn as a generator. It runs in a greenlet, so it stays on the thread that reads it."""

import inspect
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from types import FrameType

from greenlet import error as wrong_thread
from greenlet import getcurrent, greenlet

from arcli.api.turn_lock import TurnLock
from arcli.core.errors import Cancelled
from arcli.core.events import Event
from arcli.core.run import Run

Events = Generator[Event, None, None]

_POOL_MODULES = ("anyio.", "concurrent.futures.", "threading")


def stream_events(take_turn: Callable[[Run], object], lock: TurnLock) -> Events:
    """Nothing advances between two events, and closing the generator cancels the turn."""
    events = _in_greenlet(take_turn, lock)
    if _is_stepped_by_a_pool(inspect.currentframe()):
        events = _on_one_thread(events)
    yield from events


def _in_greenlet(take_turn: Callable[[Run], object], lock: TurnLock) -> Events:
    unread: deque[Event] = deque()

    def pass_to_reader(event: Event) -> None:
        unread.append(event)
        # On a thread that an author's function started, the event has to wait for the next one.
        if getcurrent() is turn and turn.parent is not None:
            turn.parent.switch()

    run = Run([pass_to_reader])
    turn = greenlet(lambda: take_turn(run))
    copy_context()  # A thread has no context to share until it first uses one.
    turn.gr_context = getcurrent().gr_context
    thread = threading.get_ident()
    lock.claim(run, ends_by_itself=False)
    try:
        while not turn.dead:
            if threading.get_ident() != thread:
                raise RuntimeError(
                    "A stream cannot move to another thread once it has started. "
                    "Read it on one thread, or use `stream_async`."
                )
            turn.parent = getcurrent()
            turn.switch()
            while unread:
                yield unread.popleft()
    finally:
        if not turn.dead:
            run.cancel()
            with suppress(Cancelled, wrong_thread, ValueError):
                turn.parent = getcurrent()
                turn.switch()


def _is_stepped_by_a_pool(frame: FrameType | None) -> bool:
    """Whether the next step may come from another thread, which a greenlet cannot follow.

    Starlette and Gradio read an ordinary generator so: each `next` is a job for a thread pool.
    """
    if threading.current_thread() is threading.main_thread():
        return False
    while frame and frame.f_code.co_flags & inspect.CO_GENERATOR:
        frame = frame.f_back
    if frame is None:
        return True
    is_the_pool = frame.f_globals.get("__name__", "").startswith(_POOL_MODULES)
    return is_the_pool or not {"next", "__next__"}.isdisjoint(frame.f_code.co_names)


def _on_one_thread(events: Events) -> Events:
    context = copy_context()
    thread = ThreadPoolExecutor(1, thread_name_prefix="arcli-stream")

    def step() -> Event | None:
        return context.run(next, events, None)

    try:
        while event := thread.submit(step).result():
            yield event
    finally:
        # At exit, the executor takes no more work and the turn ends with the process.
        with suppress(RuntimeError):
            thread.submit(context.run, events.close).result()
        thread.shutdown(wait=False)
