"""Turns as OpenTelemetry spans."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from arcli.core.run import Run


@contextmanager
def tracing(run: Run, env: Mapping[str, str]) -> Iterator[None]:
    """Around a turn, on its thread."""
    yield
