"""An agent's rate limit."""

from collections.abc import Callable

from arcli.agent.context import Context
from arcli.core.errors import SetupError
from arcli.core.frozen import frozen
from arcli.core.node import parse_duration


@frozen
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
        if self.requests < 1 or in_seconds(self.per) <= 0 or in_seconds(self.wait) < 0:
            raise SetupError("A limit needs at least one request and a `per` above zero.")


def in_seconds(length: float | str) -> float:
    if not isinstance(length, str):
        return length
    seconds = parse_duration(length)
    if seconds is None:
        raise SetupError(f"{length!r} is not a length of time.", "Write it as 30s, 5m or 1h.")
    return seconds
