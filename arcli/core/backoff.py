"""Whether a request over HTTP is sent again, and after how long."""

import math
import time
from collections.abc import Mapping

from arcli.core.model import RetryPolicy

# A server that asks for a longer wait is out of quota, and the user should hear so at once.
LONGEST_RETRY_AFTER = 120.0


def should_retry(policy: RetryPolicy, status: int) -> bool:
    # 501 says that the server lacks the feature, which waiting does not change.
    return status in policy.statuses or (policy.any_5xx and 500 <= status < 600 and status != 501)


def retry_delay(policy: RetryPolicy, attempt: int, asked: float | None = None) -> float | None:
    """Seconds to wait before retry number `attempt`, counted from 1, or None to give up.

    `asked` is the server's own figure, from `retry_after`.
    """
    if attempt > policy.retries:
        return None
    if asked is not None:
        if asked <= max(LONGEST_RETRY_AFTER, policy.max_delay):
            return asked
        return None
    delay = min(policy.first_delay * policy.factor ** min(attempt - 1, 32), policy.max_delay)
    if not policy.jitter:
        return delay
    from random import uniform

    return uniform(delay / 2, delay)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks the client to wait, if it says."""
    values = {name.lower(): value for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(values.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return _seconds_until(values.get("retry-after", ""))


def _seconds_until(date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        parts = parsedate_tz(date)
        if parts:
            return max(mktime_tz(parts) - time.time(), 0.0)
        return None
    except (ValueError, OverflowError):
        return None
