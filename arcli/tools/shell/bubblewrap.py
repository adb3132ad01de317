"""The command lines of bubblewrap.

A conversation's supervisor runs in a network namespace of its own, so its commands share one
loopback. Each command gets its own mounts and processes inside that.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from arcli.core.errors import Refused
from arcli.core.frozen import frozen
from arcli.tools.git_data import Neutral
from arcli.tools.paths import real_path, with_parents
from arcli.tools.shell.process import Invocation

MOST_MOUNTS = 1_000

_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc"),
    # In a namespace of its own making, a command could rename what is mounted over in this one.
    "--disable-userns",
    *("--cap-drop", "ALL"),
)


@frozen
class Mount:
    access: Literal["write", "read", "hide"]
    # What appears at the mount's path, or else what is hidden there.
    source: Path


@dataclass
class Layout:
    """How a command's files differ from a read-only view of the host's. The deepest mount wins."""

    mounts: dict[Path, Mount] = field(default_factory=dict)
    placeholders: dict[Path, Neutral] = field(default_factory=dict)

    def mount_holding(self, path: Path) -> Path | None:
        return next((each for each in with_parents(path) if each in self.mounts), None)

    def access(self, path: Path) -> Literal["write", "read", "hide"]:
        """What a command may do with the host's file at this path."""
        holder = self.mount_holding(path)
        if holder is None:
            return "read"
        mount = self.mounts[holder]
        if mount.source != holder:
            return "hide"
        return mount.access


def find_bubblewrap() -> str | None:
    """It runs outside the sandbox, so never take one that a command may have written."""
    here = Path.cwd()
    system = os.defpath.split(":")
    entries = [
        entry
        for entry in os.get_exec_path()
        if entry in system or not real_path(Path(entry)).is_relative_to(here)
    ]
    return shutil.which("bwrap", path=":".join(entries))


def own_network(bubblewrap: str) -> list[str]:
    """Starts the program that follows with only a loopback, and the host's files as they are."""
    return [bubblewrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "--"]


def sandboxed(bubblewrap: str, invocation: Invocation, layout: Layout) -> Invocation:
    """The same command, inside this layout."""
    if len(layout.mounts) > MOST_MOUNTS:
        raise Refused(
            f"Command rejected: the sandbox would have to guard over {MOST_MOUNTS:,} paths.",
            "The user can start in a smaller folder, or add large ones to `sandbox.hide`.",
        )
    arguments = [bubblewrap, *_ISOLATION, *_mount_arguments(layout), "--chdir", invocation.folder]
    environment = dict(invocation.environment)
    for name in invocation.environment:
        # These would make bubblewrap itself load libraries, perhaps from the working folder.
        if name.startswith("LD_"):
            arguments += ["--setenv", name, environment.pop(name)]
    return replace(
        invocation,
        program=bubblewrap,
        arguments=[*arguments, "--", invocation.program, *invocation.arguments[1:]],
        environment=environment,
        placeholders={str(path): content for path, content in layout.placeholders.items()},
    )


def _mount_arguments(layout: Layout) -> list[str]:
    pins = _folders_to_pin(layout)
    root = layout.mounts.get(Path("/"))
    arguments = ["--bind" if root and root.access == "write" else "--ro-bind", "/", "/"]
    arguments += ["--dev", "/dev", "--proc", "/proc"]
    # Without this, root could change the kernel's settings, even with no capabilities.
    sealed = ["/proc"]
    for path in sorted(layout.mounts.keys() - {Path("/")}, key=lambda each: each.parts):
        mount = layout.mounts[path]
        if mount.access == "write":
            arguments += _writable(path, mount, pins.get(path, ()))
        elif mount.access == "read":
            arguments += ["--ro-bind", str(mount.source), str(path)]
        elif mount.source.is_dir():
            arguments += ["--tmpfs", str(path)]
            sealed.append(str(path))
        else:
            arguments += ["--ro-bind", os.devnull, str(path)]
    for folder in sealed:
        arguments += ["--remount-ro", folder]
    return arguments


def _writable(path: Path, mount: Mount, pins: Iterable[Path]) -> list[str]:
    """A mount point cannot be renamed or removed, even if another mount covers it.

    So mount something on each pinned folder, and then cover them all. A visible mount would make
    moving a file into such a folder fail, as if it were another disk.
    """
    bind = ["--bind", str(mount.source), str(path)]
    deepest_first = sorted(pins, key=lambda each: each.parts, reverse=True)
    if not deepest_first:
        return bind
    pinning = [word for folder in deepest_first for word in ("--tmpfs", str(folder))]
    return [*bind, *pinning, *bind]


def _folders_to_pin(layout: Layout) -> Mapping[Path, set[Path]]:
    """For each writable mount, the folders that would take another mount along if moved."""
    pins: dict[Path, set[Path]] = {}
    for path in layout.mounts:
        holder = layout.mount_holding(path.parent)
        if holder and holder != Path("/") and layout.mounts[holder].access == "write":
            between = with_parents(path)[1 : len(path.parts) - len(holder.parts)]
            pins.setdefault(holder, set()).update(between)
    return pins
