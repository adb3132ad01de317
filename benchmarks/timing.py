"""Timing whole processes on a pseudo-terminal, in a scratch home, against the scripted server."""

import compileall
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ARCLI = str(Path(sys.executable).with_name("arcli"))

# Left unanswered, these make a program wait for a terminal that is not there.
_QUERIES = re.compile(rb"\x1b\[6n|\x1b\[0?c|\x1b\]1([01]);\?")
_KEPT_VARIABLES = ("PATH", "LANG", "SSL_CERT_FILE")


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float = 0.0


@dataclass(frozen=True)
class Bench:
    folder: Path
    url: str
    env: Mapping[str, str]

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def time(
        self, command: Sequence[object], until: str, *, cwd: str = "", prompt: str = ""
    ) -> Sample:
        """The time until it has shown `until` and ended, and its peak resident memory.

        With a `prompt`, `until` is typed when that appears, and the time ends at its echo.
        """
        exits = not prompt
        ours, theirs = pty.openpty()
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 100, 0, 0))
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder / cwd,
            env=self.env,
            preexec_fn=lambda: os.login_tty(theirs),
        )
        os.close(theirs)
        tail, seen = b"", False
        while (exits or not seen) and (data := _read(ours)):
            for query in _QUERIES.finditer(data):
                os.write(ours, _answer(query))
            tail = tail[-4000:] + data
            if prompt and prompt.encode() in tail:
                os.write(ours, until.encode())
                prompt = ""
            seen = seen or until.encode() in tail
        if not (exits and seen):
            os.killpg(process.pid, signal.SIGKILL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        os.close(ours)
        if not seen:
            raise SystemExit(f"{command} never showed {until!r}:\n{tail.decode(errors='replace')}")
        return Sample(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 2**16) if select.select([descriptor], [], [], 120)[0] else b""
    except OSError:  # Linux's way of saying that the program has gone.
        return b""


def _answer(query: re.Match[bytes]) -> bytes:
    if query[1]:
        level = b"ffff" if query[1] == b"0" else b"0000"
        return b"\x1b]1%s;rgb:%s/%s/%s\x1b\\" % (query[1], level, level, level)
    return b"\x1b[1;1R" if query[0].endswith(b"n") else b"\x1b[?62c"


@contextmanager
def open_bench() -> Iterator[Bench]:
    import arcli

    compileall.compile_dir(Path(arcli.__file__).parent, quiet=1)
    command = [sys.executable, Path(__file__).with_name("server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as scratch, subprocess.Popen(command, **pipes) as server:
        url = server.stdout.readline().strip()
        env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        env |= {"HOME": scratch, "TERM": "xterm-256color", "DO_NOT_TRACK": "1"}
        env |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "sk-benchmark", "ARCLI_MODEL": "openai/m"}
        env |= {"AGNIX_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        yield Bench(Path(scratch), url, env)


def race(contenders: Mapping[str, Callable[[], Sample]], runs: int) -> dict[str, Sample]:
    """Medians of interleaved runs, after one round that only warms the caches."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(runs + 1)][1:]
    return {
        name: Sample(
            median(each[name].seconds for each in rounds),
            median(each[name].megabytes for each in rounds),
        )
        for name in contenders
    }
