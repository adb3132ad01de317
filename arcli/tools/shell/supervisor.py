"""The process that starts a conversation's commands, and kills them when arcli is gone.

It learns of that from its socket closing, which happens however arcli ends. For each command it
forks a monitor. Both are subreapers, so a daemon that detaches is still their child.

It runs on the standard library alone, and imports little, as the first command waits for it.
"""

import ctypes
import marshal
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from arcli.tools.shell.placeholders import Placeholder

# How long the processes that a foreground command leaves behind get to finish.
GRACE_SECONDS = 1.0

_PR_SET_PDEATHSIG = 1
_PR_SET_SECCOMP = 22
_PR_CAPBSET_DROP = 24
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_MODE_FILTER = 2
_SYS_LANDLOCK_RESTRICT_SELF = 446
# SYS_MODULE, SYS_RAWIO, SYS_ADMIN, PERFMON and BPF: with these, root could reach into the kernel,
# or read the keys in arcli's own environment through /proc.
_CAPABILITIES_PAST_LANDLOCK = (16, 17, 21, 38, 39)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

# The fields of `process.Invocation`.
Request = dict[str, Any]


class _FilterProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def serve(folders_to_remove: Sequence[str]) -> None:
    """Each message on stdin brings a command's control socket, stdout, stderr and any ruleset."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps finished children.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    requests = socket.socket(fileno=0)
    own_end, monitors_end = socket.socketpair()
    with suppress(ConnectionError):
        while True:
            message, descriptors, _, _ = socket.recv_fds(requests, 1, 4)
            if not message:
                break
            if os.fork() == 0:
                own_end.close()
                _monitor(descriptors, monitors_end)
            for descriptor in descriptors:
                os.close(descriptor)

    # Tell the monitors to stop, and wait until the last one has cleaned up.
    monitors_end.close()
    own_end.shutdown(socket.SHUT_WR)
    own_end.recv(1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _kill_descendants()
    for folder in folders_to_remove:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


def _monitor(descriptors: list[int], supervisor: socket.socket) -> NoReturn:
    """Run one command, and report on its control socket how it ended."""
    try:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        control = socket.socket(fileno=descriptors[0])
        with control.makefile("rb") as stream:
            request = marshal.load(stream)
        try:
            with ExitStack() as cleanup:
                for path, content in request["placeholders"].items():
                    cleanup.callback(Placeholder(path, content).release)
                report = _Command(request, descriptors[1:], [control, supervisor]).wait()
        except OSError as error:
            report = {"error": str(error)}
        control.sendall(marshal.dumps(report))
    finally:
        os._exit(0)


class _Command:
    def __init__(
        self, request: Request, descriptors: list[int], stop_sockets: list[socket.socket]
    ) -> None:
        self.background = request["background"]
        self.stop_sockets = stop_sockets
        self.exit_code: int | None = None
        self.stopped = False
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self.child_ended, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.pid = _spawn(request, descriptors)

    def wait(self) -> dict[str, object]:
        while self.reap() and not self.stopped and (self.background or self.exit_code is None):
            self.sleep(None)
        deadline = time.monotonic() + GRACE_SECONDS
        while not self.stopped and self.signal_group(0) and time.monotonic() < deadline:
            self.sleep(0.05)
            self.reap()
        killed_others = self.signal_group(signal.SIGKILL) and not self.stopped
        if self.stopped:
            _kill_descendants()
        while killed_others and self.signal_group(0) and time.monotonic() < deadline + 1:
            self.sleep(0.01)
            self.reap()
        return {"exit_code": self.exit_code, "killed_others": killed_others}

    def sleep(self, seconds: float | None) -> None:
        """Wake early if a child ends, or the command is to be stopped."""
        stops = [each.fileno() for each in self.stop_sockets]
        ready, _, _ = select.select([self.child_ended, *stops], [], [], seconds)
        if self.child_ended in ready:
            os.read(self.child_ended, 4096)
        self.stopped = any(each in ready for each in stops)

    def reap(self) -> bool:
        """Collect the children that have ended. Return whether any are left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.pid:
                self.exit_code = os.waitstatus_to_exitcode(status)
                if self.exit_code < 0:
                    self.exit_code = 128 - self.exit_code  # As a shell reports a signal.

    def signal_group(self, number: int) -> bool:
        """Return whether the command's process group has a member."""
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True


def _spawn(request: Request, descriptors: list[int]) -> int:
    """Raises `OSError` if the program cannot be started."""
    failure, failure_writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            _execute(request, *descriptors)
        except Exception as error:
            os.write(failure_writer, str(error).encode(errors="replace"))
        finally:
            os._exit(127)
    for descriptor in (failure_writer, *descriptors):
        os.close(descriptor)
    message = os.read(failure, 4096)
    if message:
        raise OSError(message.decode(errors="replace"))
    return pid


def _execute(request: Request, stdout: int, stderr: int, ruleset: int | None = None) -> None:
    os.setsid()
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for number in (*_STOP_SIGNALS, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    os.chdir(request["folder"])
    if ruleset is not None:
        _confine(ruleset, request["seccomp_filter"])
    os.execve(request["program"], request["arguments"], request["environment"])


def _confine(ruleset: int, seccomp_filter: bytes) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    failed = _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    failed = failed or libc.syscall(_SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    if seccomp_filter and not failed:
        program = _FilterProgram(len(seccomp_filter) // 8, seccomp_filter)
        failed = _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program))
    if failed:
        raise OSError(f"the sandbox could not be set up: {os.strerror(ctypes.get_errno())}")
    for capability in _CAPABILITIES_PAST_LANDLOCK:
        # This fails for an ordinary user, who has none to lose.
        _prctl(_PR_CAPBSET_DROP, capability)


def _prctl(option: int, first: int, second: int = 0) -> int:
    """Does nothing on other systems than Linux."""
    if sys.platform != "linux":
        return 0
    arguments = map(ctypes.c_ulong, (first, second, 0, 0))
    return int(ctypes.CDLL(None, use_errno=True).prctl(option, *arguments))


def _kill_descendants() -> None:
    """Killing a child makes its own children ours, so repeat until there are none."""
    while True:
        killed = []
        for pid in _children():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
        if not killed:
            return
        for pid in killed:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _children() -> list[int]:
    if sys.platform != "linux":
        return []
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
            # After the program's name, which may hold anything, come its state and its parent.
            parent = file.read().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                children.append(int(name))
    return children
