"""Giving up on an author's plain function at its time-out."""

import re
import signal
import threading
from collections.abc import Callable
from inspect import unwrap
from typing import Any, TypeVar

from arcli.core.run import Run, WaitTimeout

T = TypeVar("T")

_MATCHING = frozenset({"match", "fullmatch", "search", "findall", "finditer", "sub", "subn"})


class _Alarm(BaseException):
    """Not an `Exception`, so that the function does not catch it."""


def within(timeout: float, work: Callable[[], T], function: Callable[..., Any], run: Run) -> T:
    """`work` calls `function`. Raises `WaitTimeout`.

    A function is usually left behind on a thread, which works whatever it is blocked in. But a
    regular expression that backtracks never lets another thread run, and only a signal to the
    main thread can stop it.
    """
    if _matches_patterns(function) and _alarm_is_free():
        return _until_alarm(timeout, work)
    return run.wait_in_thread(work, timeout)


def _matches_patterns(function: Callable[..., Any]) -> bool:
    function = unwrap(function)
    code = getattr(function, "__code__", None)
    if code is None or _MATCHING.isdisjoint(code.co_names):
        return False
    used = [function.__globals__.get(name) for name in code.co_names]
    return "re" in code.co_names or any(isinstance(value, re.Pattern) for value in used)


def _alarm_is_free() -> bool:
    if (
        not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
    ):
        return False
    return signal.getsignal(signal.SIGALRM) is signal.SIG_DFL


def _until_alarm(timeout: float, work: Callable[[], T]) -> T:
    def ring(number: int, frame: object) -> None:
        raise _Alarm

    signal.signal(signal.SIGALRM, ring)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, timeout)
            return work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Alarm:
        raise WaitTimeout from None
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
