"""Confining a command's writes and TCP connections with Linux's Landlock."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from arcli.tools.paths import real_path
from arcli.tools.shell.policy import Sandbox

_FIRST_VERSION_WITH_TCP = 4
FIRST_VERSION_WITH_SCOPES = 6
# Ordinary programs need these: for shared memory and semaphores, and for pseudo-terminals.
_SYSTEM_PLACES = [
    Path("/dev", name) for name in ("null", "zero", "full", "shm", "tty", "ptmx", "pts")
]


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
    if sandbox.mode in ("off", "external"):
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


def confining_ruleset(writable: Sequence[Path], *, network: bool) -> int:
    """The descriptor of a ruleset that allows reading anything, and writing these places."""
    from py_landlock import AccessFs
    from py_landlock.abi import ABIVersion, get_supported_fs, get_supported_net
    from py_landlock.landlock_sys import PathBeneathAttr, RulesetAttr, add_rule, create_ruleset

    version = ABIVersion(landlock_version())
    handled = get_supported_fs(version)
    reading = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.IOCTL_DEV
    in_file = AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    # A device node would be a way to write anywhere on its disk.
    in_folder = ~(AccessFs.MAKE_BLOCK | AccessFs.MAKE_CHAR)
    rules = {Path("/"): reading}
    for path in filter(Path.exists, (*_SYSTEM_PLACES, *writable)):
        access = in_folder if path.is_dir() else in_file
        rules[path] = rules.get(path, access) | access

    attributes = RulesetAttr(handled_access_fs=handled)
    if not network:
        attributes.handled_access_net = get_supported_net(version)
    with _landlock_errors(), ExitStack() as on_failure:
        ruleset = create_ruleset(attributes)
        on_failure.callback(os.close, ruleset)
        for path, access in rules.items():
            descriptor = os.open(path, os.O_PATH)
            try:
                add_rule(ruleset, PathBeneathAttr(access & handled, descriptor))
            finally:
                os.close(descriptor)
        on_failure.pop_all()
    return ruleset


def abstract_socket_ruleset() -> int | None:
    """A ruleset that keeps a command from the host's abstract Unix sockets, such as X11's.

    They belong to the network namespace, so sharing the host's network would share them too.
    """
    if landlock_version() < FIRST_VERSION_WITH_SCOPES:
        return None
    from py_landlock import Scope
    from py_landlock.landlock_sys import RulesetAttr, create_ruleset

    with _landlock_errors():
        return int(create_ruleset(RulesetAttr(scoped=Scope.ABSTRACT_UNIX_SOCKET)))


@contextmanager
def _landlock_errors() -> Iterator[None]:
    from py_landlock import LandlockError

    try:
        yield
    except LandlockError as error:
        raise OSError(f"the sandbox could not be set up: {error}") from error
