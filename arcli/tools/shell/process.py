"""Running bash with closed input, bounded output and no survivors."""

import atexit
import os
import selectors
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from arcli.core.cancellation import OnCancel, never_cancelled
from arcli.core.errors import Cancelled
from arcli.core.secrets import child_environment

# Of each of stdout and stderr, this much of the start is kept, and as much of the end.
KEPT_BYTES = 7_000

# Each of these makes bash run, or find, something other than what the line says.
_STARTUP_VARIABLES = ("BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "CDPATH", "POSIXLY_CORRECT")

_running: set[subprocess.Popen[bytes]] = set()


@dataclass(frozen=True)
class CommandOutput:
    # None after a time-out.
    exit_code: int | None
    stdout: str
    stderr: str


class _Ends:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self.dropped = 0

    def add(self, data: bytes) -> None:
        self.kept += data
        if (excess := len(self.kept) - 2 * KEPT_BYTES) > 0:
            del self.kept[KEPT_BYTES : KEPT_BYTES + excess]
            self.dropped += excess

    def text(self) -> str:
        gap = f"\n[... {self.dropped:,} bytes left out ...]\n" if self.dropped else ""
        data = self.kept[:KEPT_BYTES] + gap.encode() + self.kept[KEPT_BYTES:]
        return data.decode(errors="replace")


@cache
def temporary_folder() -> Path:
    """Commands share it for as long as this process lives."""
    folder = tempfile.mkdtemp(prefix="arcli-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


def shell_environment(pass_env: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    environment = {
        name: value
        for name, value in child_environment(pass_env, env).items()
        if name not in _STARTUP_VARIABLES and not name.startswith("BASH_FUNC_")
    }
    # A relative entry would let a file in the working folder pass for an allowed program.
    entries = [entry for entry in os.get_exec_path(environment) if entry.startswith("/")]
    return environment | {
        "PATH": ":".join(entries) or os.defpath,
        "TMPDIR": str(temporary_folder()),
    }


def run_bash(
    text: str,
    folder: Path,
    environment: Mapping[str, str],
    timeout: float,
    confine: Callable[[], None] | None,
    on_cancel: OnCancel = never_cancelled,
) -> CommandOutput:
    """Raises `OSError` if bash cannot be started."""
    if not shutil.which("python", path=environment["PATH"]):
        text = f'python() {{ python3 "$@"; }}; {text}'
    bash = shutil.which("bash", path=environment["PATH"]) or "/bin/bash"

    def start() -> subprocess.Popen[bytes]:
        if confine:
            confine()
        process = subprocess.Popen(
            ["bash", "--noprofile", "--norc", "-c", "--", text],
            executable=bash,
            cwd=folder,
            env={**environment, "PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        _running.add(process)
        return process

    # Landlock restricts the calling thread for good, so start each command from a throwaway thread.
    starter = ThreadPoolExecutor(1)
    starting = starter.submit(start)
    try:
        starter.shutdown()
        return _watch(starting.result(), time.monotonic() + timeout, on_cancel)
    finally:
        starting.add_done_callback(_finish)


def _watch(process: subprocess.Popen[bytes], deadline: float, on_cancel: OnCancel) -> CommandOutput:
    stdout = _Ends()
    stderr = _Ends()
    assert process.stdout and process.stderr
    # Killing is not enough to wake the reader: a child that left the group may hold the pipes.
    alarm, alarm_trigger = socket.socketpair()

    def stop() -> None:
        _kill_group(process)
        alarm_trigger.close()

    with selectors.DefaultSelector() as selector, alarm, alarm_trigger, on_cancel(stop):
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        selector.register(alarm, selectors.EVENT_READ)
        exit_code = None
        if _read_to_end(selector, deadline):
            exit_code = _exit_code(process, deadline)
    return CommandOutput(exit_code, stdout.text(), stderr.text())


def _read_to_end(selector: selectors.BaseSelector, deadline: float) -> bool:
    """Return False at the deadline. Raise `Cancelled` at the alarm."""
    while len(selector.get_map()) > 1:
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        for key, _ in selector.select(min(left, 60)):
            if key.data is None:
                raise Cancelled
            data = os.read(key.fd, 2**16)
            if data:
                key.data.add(data)
            else:
                selector.unregister(key.fileobj)
    return True


def _exit_code(process: subprocess.Popen[bytes], deadline: float) -> int | None:
    try:
        code = process.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        return None
    if code < 0:
        return 128 - code  # As a shell reports a signal.
    return code


def _finish(starting: Future[subprocess.Popen[bytes]]) -> None:
    if not starting.exception():
        with starting.result() as process:
            _kill_group(process)
        _running.discard(process)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


@atexit.register
def stop_commands() -> None:
    """End the commands of every thread, as Ctrl-C reaches only the main one."""
    for process in list(_running):
        _kill_group(process)
