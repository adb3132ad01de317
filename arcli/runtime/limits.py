"""The permits of rate limits, shared by name across the whole process."""

import threading
import time
from collections import deque

from arcli.agent.limit import Limit, in_seconds
from arcli.core.errors import RateLimitTimeout
from arcli.core.events import RateLimited
from arcli.runtime.scope import Scope

_lock = threading.Lock()
# For each limit's name and size, when its permits become free again, earliest first.
_releases: dict[tuple[str, int], deque[float]] = {}


def take_permit(limit: Limit, scope: Scope) -> None:
    """Wait for a permit, or raise `RateLimitTimeout`."""
    name = limit.name or f"agent/{scope.agent.name}"
    period = in_seconds(limit.per)
    longest_wait = in_seconds(limit.wait)
    delay = _reserve(name, limit.requests, period, longest_wait)
    wait = longest_wait if delay is None else delay
    if wait > 0:
        until = time.monotonic() + wait
        scope.run.emit(RateLimited(name, wait))
        scope.run.sleep(until - time.monotonic())
    if delay is not None:
        return
    scope.run.emit(RateLimited(name, wait, timed_out=True))
    if limit.fallback:
        limit.fallback(scope.ctx)
    raise RateLimitTimeout(
        f"The limit of {limit.requests} per {period:g} s on `{name}` "
        f"gave no permit within {longest_wait:g} s.",
        "Try again later, or raise the limit's `requests` or `wait`.",
    )


def _reserve(name: str, permits: int, period: float, longest_wait: float) -> float | None:
    """Book the next free permit and give the time until it, or None if that is too far off."""
    with _lock:
        releases = _releases.setdefault((name, permits), deque())
        now = time.monotonic()
        while releases and releases[0] <= now:
            releases.popleft()
        delay = 0.0
        if len(releases) >= permits:
            if releases[0] - now > longest_wait:
                return None
            delay = releases.popleft() - now
        releases.append(now + delay + period)
        return delay
