import time
from email.utils import formatdate

import pytest

from arcli.core.backoff import retry_after, retry_delay, should_retry
from arcli.core.model import RetryPolicy


def test_delays_grow_to_a_ceiling_and_then_end():
    policy = RetryPolicy(retries=4, first_delay=1, max_delay=5, jitter=False)
    assert [retry_delay(policy, attempt) for attempt in range(1, 6)] == [1, 2, 4, 5, None]


def test_jitter_stays_in_the_upper_half():
    delays = {retry_delay(RetryPolicy(first_delay=2), 1) for _ in range(50)}
    assert 1 <= min(delays) < max(delays) <= 2


def test_the_servers_figure_wins_unless_it_is_too_long_to_wait():
    assert [retry_delay(RetryPolicy(), 1, asked) for asked in (0, 60, 3600)] == [0, 60, None]


def test_statuses():
    statuses = (400, 408, 409, 429, 500, 501, 529)
    assert [s for s in statuses if should_retry(RetryPolicy(), s)] == [408, 429, 500, 529]
    narrow = RetryPolicy(statuses=frozenset({409}), any_5xx=False)
    assert [s for s in statuses if should_retry(narrow, s)] == [409]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": "-1"}, 0),
        ({"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_as_a_date():
    assert 900 < retry_after({"Retry-After": formatdate(time.time() + 1000, usegmt=True)}) <= 1000
