"""Confining a command's writes and TCP connections with Linux's Landlock."""

import ctypes
import os
import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from arcli.tools.paths import folder_holding, real_path
from arcli.tools.shell.policy import Sandbox

_FIRST_VERSION_WITH_TCP = 4
_PR_CAPBSET_DROP = 24
# SYS_MODULE, SYS_RAWIO, SYS_ADMIN, PERFMON and BPF: with these, root could reach into the kernel,
# or read the keys in arcli's own environment through /proc.
_CAPABILITIES_PAST_LANDLOCK = (16, 17, 21, 38, 39)
_DENIED = re.compile(r"^.*(?:Permission denied(?! \()|EACCES).*$", re.MULTILINE | re.IGNORECASE)
_PATH = re.compile(r"""(?<![\w.])(?:\.\.)?/[^\s:'"\u2019`]+""")
_CONNECTING = re.compile(r"connect|socket|urlopen|\bbind\b|\blisten\b", re.IGNORECASE)


def sandbox_support() -> str | None:
    """What confines commands on this machine, if anything does."""
    version = landlock_version()
    if not version:
        return None
    confined = "writes and TCP" if version >= _FIRST_VERSION_WITH_TCP else "writes only"
    return f"Landlock ABI {version} ({confined})"


@cache
def landlock_version() -> int:
    if sys.platform != "linux":
        return 0
    from py_landlock import LandlockError, get_abi_version

    try:
        return int(get_abi_version())
    except (LandlockError, OSError):
        return 0


def shortfall(sandbox: Sandbox) -> str | None:
    """What these settings ask for that this machine cannot do."""
    if sandbox.mode == "off":
        return None
    if not landlock_version():
        return "This machine has no sandbox for commands (it needs Linux with Landlock)."
    if sandbox.network is False and landlock_version() < _FIRST_VERSION_WITH_TCP:
        return "This kernel cannot keep commands off the network (it needs Linux 6.7)."
    return None


def granted_places(sandbox: Sandbox, workdir: Path) -> list[Path]:
    """The real paths of `sandbox.write`.

    An entry in a place that is writable anyway is left out, as a command could turn it into a
    symlink to anywhere.
    """
    entries = [Path(os.path.normpath(entry)) for entry in sandbox.write]
    roots = {form for each in (workdir, *entries) for form in (each, real_path(each))}
    return [real_path(entry) for entry in entries if roots.isdisjoint(entry.parents)]


def confine_this_thread(writable: Sequence[Path], *, network: bool) -> None:
    """This cannot be undone, and holds for every process that the thread starts."""
    from py_landlock import AccessFs, Landlock, LandlockError

    reading = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.IOCTL_DEV
    in_file = AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    # A device node would be a way to write anywhere on its disk.
    in_folder = ~(AccessFs.MAKE_BLOCK | AccessFs.MAKE_CHAR)
    try:
        rules = Landlock(strict=False).allow_all_scope().add_path_rule("/", access=reading)
        for path in (Path("/dev/null"), *writable):
            rules.add_path_rule(path, access=in_folder if path.is_dir() else in_file)
        if network:
            rules.allow_all_network()
        rules.apply()
    except LandlockError as error:
        raise OSError(f"the sandbox could not be set up: {error}") from error
    for capability in _CAPABILITIES_PAST_LANDLOCK:
        # This fails for an ordinary user, who has none to lose.
        ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, ctypes.c_ulong(capability))


def explain_denial(output: str, sandbox: Sandbox, writable: Sequence[Path]) -> str | None:
    """The setting that would allow what a command, by its messages, seems to have been denied."""
    denied = "".join(_DENIED.findall(output)[:1])
    paths = [] if _CONNECTING.search(denied) else _PATH.findall(denied)
    if paths:
        other_cause = folder_holding(Path(paths[-1]), (*writable, Path("/proc")))
        return None if other_cause else write_remedy(paths[-1])
    if sandbox.network is False and _CONNECTING.search(output):
        return "The sandbox blocks TCP connections. `sandbox.network: true` would allow them."
    return write_remedy("elsewhere") if denied else None


def write_remedy(place: str) -> str:
    return (
        "The sandbox lets commands write only in the working folder and $TMPDIR. "
        f"To allow writing {place}, add the folder to the agent's `sandbox.write`."
    )
