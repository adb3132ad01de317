"""Confining a command's writes and TCP connections with Linux's Landlock."""

import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from arcli.tools.shell.policy import Sandbox

_FIRST_VERSION_WITH_TCP = 4
_DENIED = re.compile(r"^.*(?:Permission denied(?! \()|EACCES).*$", re.MULTILINE | re.IGNORECASE)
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
    if not sandbox.network and landlock_version() < _FIRST_VERSION_WITH_TCP:
        return "This kernel cannot keep commands off the network (it needs Linux 6.7)."
    return None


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


def explain_denial(output: str, sandbox: Sandbox) -> str | None:
    """The setting that would allow what a failed command seems to have been denied."""
    denied = _DENIED.search(output)
    if not sandbox.network and _CONNECTING.search(denied[0] if denied else output):
        return "The sandbox blocks TCP connections. `sandbox.network: true` would allow them."
    if not denied:
        return None
    paths = re.findall(r"""(?<![\w.])(?:\.\.)?/[^\s:'"\u2019`]+""", denied[0])
    return write_remedy(paths[-1] if paths else None)


def write_remedy(path: str | None) -> str:
    return (
        "The sandbox lets commands write only in the working folder and $TMPDIR. To allow "
        f"{path or 'another place'}, add its folder to the agent's `sandbox.write`."
    )
