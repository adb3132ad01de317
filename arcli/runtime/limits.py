"""Rate limits, shared by name across the whole process."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from arcli.core.errors import RateLimitTimeout, SetupError
from arcli.core.events import Event, RateLimited
from arcli.core.node import parse_duration
from arcli.runtime.context import Context

_lock = threading.Lock()
# For each limit, when its permits become free again, earliest first.
_releases: dict[tuple[str, int], deque[float]] = {}


@dataclass(frozen=True)
class Limit:
    """At most `requests` runs in any `per`. Times are seconds, or text such as "1m".

    A run waits up to `wait` for a permit, then calls `fallback` (which may `ctx.break_with`),
    then fails. Limits with the same `name` and `requests` share their permits.
    """

    requests: int
    per: float | str
    name: str | None = None
    wait: float | str = 30
    fallback: Callable[[Context], object] | None = None

    def __post_init__(self) -> None:
        if self.requests < 1 or _seconds(self.per) <= 0 or _seconds(self.wait) < 0:
            raise SetupError("A limit needs at least one request and a `per` above zero.")


def take_permit(limit: Limit, ctx: Context) -> Iterator[Event]:
    name = limit.name or f"agent/{ctx.agent.name}"
    patience = _seconds(limit.wait)
    delay = _reserve((name, limit.requests), _seconds(limit.per), patience)
    wait = patience if delay is None else delay
    if wait > 0:
        until = time.monotonic() + wait
        yield RateLimited(name, wait)
        time.sleep(max(until - time.monotonic(), 0))
    if delay is None:
        yield RateLimited(name, wait, timed_out=True)
        if limit.fallback:
            limit.fallback(ctx)
        raise RateLimitTimeout(
            f"The limit of {limit.requests} per {_seconds(limit.per):g} s on `{name}` "
            f"gave no permit within {patience:g} s.",
            "Try again later, or raise the limit's `requests` or `wait`.",
        )


def _reserve(key: tuple[str, int], per: float, patience: float) -> float | None:
    """Book the next free permit and give the time until it, or None if that is too far off."""
    with _lock:
        releases = _releases.setdefault(key, deque())
        now = time.monotonic()
        while releases and releases[0] <= now:
            releases.popleft()
        delay = 0.0
        if len(releases) >= key[1]:
            if releases[0] - now > patience:
                return None
            delay = releases.popleft() - now
        releases.append(now + delay + per)
        return delay


def _seconds(length: float | str) -> float:
    seconds = parse_duration(length) if isinstance(length, str) else length
    if seconds is None:
        raise SetupError(f"{length!r} is not a length of time.", "Write it as 30s, 5m or 1h.")
    return seconds
