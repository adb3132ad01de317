"""Waiting for what other processes do, without fixed pauses."""

import shutil
import subprocess
import time

import pytest


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def is_gone(pid):
    """A zombie counts as gone: in a container, nothing may ever collect it."""
    listing = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listing.stdout.strip()[:1] in ("", "Z")


def _bubblewrap_works():
    """Asked of bubblewrap itself, so that a fault in arcli's probe cannot skip the tests."""
    if not shutil.which("bwrap"):
        return False
    command = "bwrap --unshare-user --unshare-net --disable-userns --ro-bind / / true"
    return subprocess.run(command.split(), capture_output=True).returncode == 0


needs_bubblewrap = pytest.mark.skipif(not _bubblewrap_works(), reason="needs bubblewrap")
