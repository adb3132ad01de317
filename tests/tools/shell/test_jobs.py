"""Background commands, and that no process outlives its conversation or arcli."""

import fcntl
import os
import signal
import subprocess
import sys

import pytest

from arcli.core.errors import Refused, ToolError
from arcli.tools.shell import call, jobs
from arcli.tools.shell.process import Supervisor
from tests.support.model_server import call as tool_call
from tests.support.processes import eventually, needs_bubblewrap
from tests.support.workspace import ARCLI

# It detaches as a daemon does, and holds a lock for as long as it lives.
DAEMON = """import fcntl, os, time
if os.fork():
    time.sleep(600)
os.setsid()
if os.fork():
    os._exit(0)
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
open("started", "w")
time.sleep(600)
"""
SERVER = """import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    while True:
        server.accept()[0].sendall(b"served\\n")
"""


@pytest.fixture(params=["ordinary", pytest.param("auto", marks=needs_bubblewrap)])
def auto(request, shell, workspace):
    os.environ["PATH"] += f":{os.path.split(sys.executable)[0]}"
    workspace.write("daemon.py", DAEMON)
    shell.allow(ask_commands=["*"], auto_approve=request.param == "auto")
    return request.param == "auto"


def daemon_is_gone(workspace):
    with (workspace / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_later_calls_reach_a_jobs_server(shell, auto, workspace):
    workspace.write("server.py", SERVER)
    text = shell(f"{sys.executable} server.py", background=True)
    assert text.startswith("Job 1 is running.")
    if "stdout" not in text:
        text = eventually(lambda: shell.job(1).partition("stdout:")[2])
    line = f"head -1 < /dev/tcp/127.0.0.1/{text.split()[-1]}"
    assert shell.output(line) == "served"
    assert shell.job(1, stop=True) == "Job 1 was stopped."
    assert "Connection refused" in shell(line)


def test_each_read_gives_the_new_output_and_then_the_exit_code(shell, auto, workspace):
    first = shell("echo a; until [ -e go ]; do sleep 0.05; done; echo b; exit 3", background=True)
    workspace.write("go")
    last = shell.job(1, wait=30)
    assert last.startswith("Job 1 has ended. exit code: 3")
    assert [line for line in f"{first}\n{last}".splitlines() if len(line) == 1] == ["a", "b"]


def test_a_job_lasts_until_its_last_process_ends(shell, auto):
    shell("sleep 600 &", background=True)
    assert shell.job(1, wait=1).startswith("Job 1 is running")


@pytest.mark.parametrize("ending", ["stop", "conversation"])
def test_a_jobs_daemon_ends_with_it(shell, auto, workspace, ending):
    shell(f"{sys.executable} daemon.py", background=True)
    eventually((workspace / "started").exists)
    assert not daemon_is_gone(workspace)
    if ending == "stop":
        shell.job(1, stop=True)
    else:
        shell.resources.close()
    assert daemon_is_gone(workspace)


def test_a_job_is_judged_and_watched_like_any_command(shell, workspace):
    with pytest.raises(Refused):
        shell("sleep 600", background=True)
    shell.protect(workspace / "agents")
    shell.allow(ask_commands=["*"])
    shell("until [ -e go ]; do sleep 0.05; done; mkdir agents; touch agents/a", background=True)
    workspace.write("go")
    shell.job(1, wait=30)
    assert shell.notices == ["The command changed protected files: agents/a."]


def test_an_unknown_job_and_one_too_many_are_explained(shell, monkeypatch):
    monkeypatch.setattr(call, "JOB_START_SECONDS", 0)
    shell.allow("sleep")
    for _ in range(jobs.MOST_JOBS):
        shell("sleep 600", background=True)
    with pytest.raises(Refused, match="Stop one"):
        shell("sleep 600", background=True)
    with pytest.raises(ToolError, match="1 is `sleep 600`"):
        shell.job(99)


@pytest.mark.parametrize("background", [False, True])
def test_nothing_survives_kill_9(auto, workspace, server, background):
    workspace.write("agents/a.yaml", "prompt: Go.\nask_commands: ['*']")
    server.script(
        tool_call("bash", command=f"{sys.executable} daemon.py", background=background),
        tool_call("bash", command="sleep 600"),
    )
    flag = "--auto" if auto else "--yes"
    command = [*ARCLI, "run", "a", "Go.", flag]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as arcli:
        try:
            eventually((workspace / "started").exists)
        finally:
            arcli.send_signal(signal.SIGKILL)
    eventually(lambda: daemon_is_gone(workspace))
    eventually(lambda: sorted(os.listdir()) == ["agents", "daemon.py", "lock", "started"])  # noqa: PTH208


def test_ctrl_c_just_as_a_command_starts_leaves_nothing(shell, auto, workspace, monkeypatch):
    start = Supervisor.start

    def interrupted(*arguments):
        start(*arguments)
        eventually((workspace / "started").exists)
        raise KeyboardInterrupt

    shell.output("true")
    monkeypatch.setattr(Supervisor, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        shell(f"{sys.executable} daemon.py")
    eventually(lambda: daemon_is_gone(workspace))
