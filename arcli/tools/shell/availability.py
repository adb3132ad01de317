"""Whether this machine can confine commands. For `--auto`, a probe has to prove it."""

import os
import socket
import sys
import tempfile
import threading
from pathlib import Path
from typing import Literal

from arcli.core.errors import SetupError
from arcli.tools.shell import sandbox
from arcli.tools.shell.bubblewrap import Layout, Mount, find_bubblewrap, own_network, sandboxed
from arcli.tools.shell.policy import ShellPolicy
from arcli.tools.shell.process import Invocation, Supervisor

Status = tuple[Literal["ok", "note", "warning"], str, str]

_PROBE_SECONDS = 20
_EXTERNAL = "If arcli runs in a container that is the boundary, set `sandbox.mode: external`."
_INSTALL = "Install bubblewrap 0.8 or later, for example with `sudo apt install bubblewrap`."
_NAMESPACES = (
    "bubblewrap 0.8 or later needs unprivileged user namespaces. Ubuntu allows them after "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
)
# It prints "ran", after the name of each thing that it should not have been able to do.
_PROBE = """
(echo > open/file) || echo "write to the working folder failed"
(echo > closed/file) 2>/dev/null && echo "wrote to a read-only folder"
(read < hidden/file) 2>/dev/null && echo "read a hidden file"
(: <> "/dev/tcp/127.0.0.1/$1") 2>/dev/null && echo "reached the host's network"
[ $$ -gt 2 ] && echo "shared the host's processes"
echo ran
"""

_lock = threading.Lock()
# The bubblewrap that has passed the probe.
_proved: list[str] = []


def require_sandbox(policy: ShellPolicy) -> None:
    """Raise `SetupError` if the policy is that of `--auto`, and nothing would hold its commands."""
    if policy.confinement == "bubblewrap":
        proved_bubblewrap()


def proved_bubblewrap() -> str:
    """The path of a bubblewrap that works here. Raises `SetupError`."""
    with _lock:
        if not _proved:
            _proved.append(_prove())
        return _proved[0]


def sandbox_status() -> list[Status]:
    """What `doctor` reports: a status, a text and a remedy for each sandbox."""
    return [_landlock_status(), _bubblewrap_status()]


def _landlock_status() -> Status:
    support = sandbox.sandbox_support()
    if support:
        return "ok", f"Commands are confined by {support}", ""
    remedy = "Keep allowlists narrow, or run arcli in a container."
    if sys.platform == "linux":
        remedy += " Landlock needs Linux 5.13 or later, with `landlock` among its security modules."
    return "warning", "There is no sandbox for commands here", remedy


def _bubblewrap_status() -> Status:
    try:
        program = proved_bubblewrap()
    except SetupError as error:
        return "note", error.message.removesuffix("."), error.remedy
    return "ok", f"--auto works: bubblewrap ({program}) passed the probe", ""


def _prove() -> str:
    if sys.platform != "linux":
        raise SetupError("--auto needs bubblewrap, which runs only on Linux.", _EXTERNAL)
    program = find_bubblewrap()
    if program is None:
        message = "--auto needs bubblewrap, which is not installed."
        raise SetupError(message, f"{_INSTALL} {_EXTERNAL}")
    with tempfile.TemporaryDirectory(prefix="arcli-probe-") as folder:
        failure = _probe(program, Path(folder).resolve())
    if failure:
        message = f"--auto needs a sandbox, and bubblewrap fails here: {failure.rstrip('.')}."
        raise SetupError(message, f"{_NAMESPACES} {_EXTERNAL}")
    return program


def _probe(program: str, folder: Path) -> str:
    """Try a command against canary files and a listener. Return what went wrong, if anything."""
    for name in ("open", "closed", "hidden"):
        (folder / name).mkdir()
    (folder / "hidden/file").write_text("canary\n")
    layout = Layout()
    layout.mounts[folder / "open"] = Mount("write", folder / "open")
    layout.mounts[folder / "hidden"] = Mount("hide", folder / "hidden")
    try:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = str(listener.getsockname()[1])
            arguments = ["bash", "--norc", "-c", _PROBE, "probe", port]
            path = os.environ.get("PATH", os.defpath)
            bash = Invocation("bash", arguments, str(folder), {"PATH": path})
            printed = _run(program, sandboxed(program, bash, layout))
    except OSError as error:
        printed = str(error)
    if printed == "ran" and (folder / "open/file").exists():
        return ""
    return printed.partition("\n")[0] or "the probe printed nothing"


def _run(program: str, invocation: Invocation) -> str:
    supervisor = Supervisor(own_network(program))
    try:
        command = supervisor.start(invocation)
        command.wait(_PROBE_SECONDS)
        output = command.take_output()
        printed = output.stdout.strip() or output.stderr.strip()
    except OSError as error:
        printed = str(error)
    finally:
        complaint = supervisor.close()
    return complaint or printed
