"""Confining a command's writes and TCP connections with Linux's Landlock."""

import sys
from functools import cache


def sandbox_support() -> str | None:
    """What confines commands on this machine, if anything does."""
    version = _landlock_version()
    return f"Landlock (ABI {version})" if version else None


@cache
def _landlock_version() -> int:
    if sys.platform != "linux":
        return 0
    from py_landlock import LandlockError, get_abi_version

    try:
        return int(get_abi_version())
    except (LandlockError, OSError):
        return 0
