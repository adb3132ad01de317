"""Ending arcli at Ctrl-C or SIGTERM, even while an author's code never lets Python handle it.

A thread that is stuck in a regular expression holds the interpreter's lock. Only another process
can then act. Python's low-level handler still writes each signal's number to a pipe, and so does a
heartbeat. A signal that is followed by silence means that this process is stuck.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_HEARTBEAT = b"."
_HEARTBEAT_SECONDS = 0.5
_SILENCE_SECONDS = 2

_WATCHER = f"""
import os, select, signal, sys, termios
arcli = os.getppid()
modes = termios.tcgetattr(2) if os.isatty(2) else None
stops = {{signal.SIGINT, signal.SIGTERM, signal.SIGHUP}}
recent = b""
while select.select([0], [], [], {_SILENCE_SECONDS} if stops & set(recent) else None)[0]:
    data = os.read(0, 64)
    if not data:
        sys.exit()
    recent = (recent + data)[-4:]
if modes:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    termios.tcsetattr(2, termios.TCSANOW, modes)
    os.write(2, b"\\x1b[?25h\\x1b[?2004l")
os.write(2, b"\\narcli was ended by force: a tool is stuck, perhaps in a regular expression.\\n")
os.kill(arcli, signal.SIGKILL)
"""


@contextmanager
def ending_if_stuck() -> Iterator[None]:
    """Watch over the block, if any code of an author's has been loaded."""
    loader = sys.modules.get("arcli.definitions.python_files")
    is_main = threading.current_thread() is threading.main_thread()
    if sys.platform == "win32" or not is_main or not getattr(loader, "has_run_code", False):
        yield
        return
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHER],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env={},
        process_group=0,  # Ctrl-C is not meant for it.
    )
    assert watcher.stdin
    pipe = watcher.stdin.fileno()
    os.set_blocking(pipe, False)
    ended = threading.Event()
    heart = threading.Thread(target=_beat, args=(pipe, ended), daemon=True)
    heart.start()
    previous = signal.set_wakeup_fd(pipe, warn_on_full_buffer=False)
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        ended.set()
        heart.join()
        with watcher:
            watcher.kill()


def _beat(pipe: int, ended: threading.Event) -> None:
    while not ended.wait(_HEARTBEAT_SECONDS):
        with suppress(OSError):
            os.write(pipe, _HEARTBEAT)
