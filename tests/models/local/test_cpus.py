import os

import pytest

from arcli.core.errors import SetupError
from arcli.models.local.cpus import thread_count


@pytest.mark.parametrize(
    ("quota", "threads"), [("max 100000", 4), ("250000 100000", 2), ("50000 100000", 1)]
)
def test_threads_follow_cores_affinity_and_quota(workspace, monkeypatch, quota, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    for cpu in range(16):
        siblings = f"{cpu - cpu % 2}-{cpu | 1}"
        workspace.write(f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", siblings)
    workspace.write("fs/cgroup/cpu.max", quota)
    assert thread_count(workspace.path) == threads


def test_the_user_can_choose():
    os.environ["ARCLI_LOCAL_THREADS"] = "7"
    assert thread_count() == 7


@pytest.mark.parametrize("chosen", ["0", "many", "-1", "9999"])
def test_a_bad_choice_is_refused(chosen):
    os.environ["ARCLI_LOCAL_THREADS"] = chosen
    with pytest.raises(SetupError, match="whole number"):
        thread_count()
