"""How many threads llama.cpp should get. One more than there are free cores slows them all."""

import os
from pathlib import Path

from arcli.core.errors import SetupError

_MOST_THREADS = 512


def thread_count(system: Path = Path("/sys")) -> int:
    chosen = os.environ.get("ARCLI_LOCAL_THREADS", "").strip()
    if chosen:
        if not (chosen.isdecimal() and 1 <= int(chosen) <= _MOST_THREADS):
            raise SetupError(
                f"ARCLI_LOCAL_THREADS is {chosen!r}.",
                f"Set it to a whole number from 1 to {_MOST_THREADS}, or unset it.",
            )
        return int(chosen)
    cores = _cores(system)
    return max(1, min(cores, _container_quota(system) or cores))


def _cores(system: Path) -> int:
    """The cores that this process may use, with hyperthreads counted as one."""
    if not hasattr(os, "sched_getaffinity"):
        # Here, about half of the CPUs are hyperthreads or efficiency cores.
        return (os.cpu_count() or 2) // 2
    cpus = os.sched_getaffinity(0)
    siblings = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
    try:
        return len({(system / siblings.format(cpu)).read_text() for cpu in cpus})
    except OSError:
        return len(cpus)


def _container_quota(system: Path) -> int | None:
    try:
        quota, period = (system / "fs/cgroup/cpu.max").read_text().split()
        return max(1, int(quota) // int(period))
    except (OSError, ValueError):  # With no limit, the quota is the word "max".
        return None
