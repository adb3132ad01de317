"""Telling from a command's messages what the sandbox denied it, and what would allow it."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.core.secrets import is_env_name
from arcli.tools.paths import folder_holding, real_path
from arcli.tools.shell.bubblewrap import Layout
from arcli.tools.shell.confinement import Started
from arcli.tools.shell.layout import TMP
from arcli.tools.shell.policy import ShellPolicy
from arcli.tools.shell.process import CommandOutput

_NOT_EXECUTABLE = 126
_NOT_FOUND = 127
_MOST_LINES = 10

# "Permission denied (publickey)" is ssh's, and no matter of files.
_DENIED = re.compile(
    r"Permission denied(?! \((?!os error))|EACCES|Read-only file system|EROFS"
    r"|Device or resource busy|EBUSY",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<!\w)['"\u2018`]([^'"\u2019`]+)['"\u2019`]""")
_UNQUOTED = re.compile(r"""(?<![\w.])(?:\.\.)?/[^\s:'"\u2019`]+""")
_BEFORE_REASON = re.compile(r"([^\s:]+): (?:Permission denied|Read-only file system)")
_CONNECTING = re.compile(r"connect|socket|urlopen|\bbind\b|\blisten\b", re.IGNORECASE)
_OFFLINE = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|Could not resolve|name resolution"
    r"|Name or service not known|dns error|Failed to connect|Connection refused|ECONNREFUSED"
    r"|ERR_NAME_NOT_RESOLVED|ERR_INTERNET_DISCONNECTED",
    re.IGNORECASE,
)
_GIT_CANNOT_READ = re.compile(r"error: (.+): (?:unsupported file type|can only add regular files)")
# LibreOffice insists on /tmp for its socket, and fails without saying so.
_LIBREOFFICE = re.compile(
    r"(?:^|[;&|(]\s*)\S*\b(?:soffice|libreoffice)\s|javaldx|no valid pipe path", re.MULTILINE
)


@frozen
class Denial:
    # For the model.
    hint: str
    # For the user, if there is something that they may want to change.
    notice: str = ""
    # The folder that would have to be writable.
    folder: Path | None = None


def find_denial(
    line: str, output: CommandOutput, folder: Path, started: Started, policy: ShellPolicy
) -> Denial | None:
    """What a confined command that ran in `folder` seems to have been denied."""
    if output.exit_code == _NOT_EXECUTABLE:
        return None
    # A pipeline's exit code hides an early failure, and `2>&1` moves its message.
    said = output.stderr
    if output.exit_code:
        said += f"\n{output.stdout}"
    lines = list(filter(_DENIED.search, said.splitlines()))[:_MOST_LINES]
    if started.layout:
        return _bubblewrap_denial(said, lines, folder, started.layout, started.has_network)

    was_run = output.exit_code not in (0, _NOT_FOUND)
    if was_run and _LIBREOFFICE.search(f"{line}\n{said}") and TMP not in started.writable:
        return _write_denial(TMP, policy)
    names_a_path = False
    for path, message in _paths(lines, folder):
        names_a_path = True
        is_open = folder_holding(path, (*started.writable, Path("/proc")))
        if not is_open and _user_may_write(path):
            return _write_denial(_folder_to_open(path, message), policy)
    if not started.has_network and (lines or _CONNECTING.search(said)) and not names_a_path:
        remedy = "The sandbox blocks TCP connections. `sandbox.network: true` would allow them."
        return Denial(remedy, remedy)
    if lines and not names_a_path:
        remedy = write_remedy(None, policy)
        return Denial(remedy, remedy)
    return None


def write_remedy(folder: Path | None, policy: ShellPolicy) -> str:
    """How the user can open a folder for good."""
    setting = "the agent's `sandbox.write`"
    if policy.is_built_in:
        setting = "`sandbox.write` under `assistant:` in the user's config"
    rule = "The sandbox lets commands write only in the working folder and $TMPDIR."
    if folder is None:
        return f"{rule} To allow another folder, pass `--write FOLDER` or add it to {setting}."
    flag = f"--write {shlex.quote(str(folder))}"
    return f"{rule} To allow writing in {folder}, pass `{flag}` or add the folder to {setting}."


def _write_denial(folder: Path, policy: ShellPolicy) -> Denial:
    remedy = write_remedy(folder, policy)
    return Denial(remedy, remedy, folder)


def _bubblewrap_denial(
    said: str, lines: list[str], folder: Path, layout: Layout, has_network: bool
) -> Denial | None:
    unreadable = _GIT_CANNOT_READ.search(said)
    if unreadable and layout.access(real_path(folder / unreadable[1])) == "hide":
        exclusion = shlex.quote(f":!{unreadable[1]}")
        return Denial(
            f"{unreadable[1]} is hidden from commands, so git cannot read it. Name the files that "
            f"you mean, or end the git command with: -- . {exclusion}"
        )
    for path, line in _paths(lines, folder):
        holder = layout.mount_holding(path)
        if holder and _is_guarded(holder, layout):
            kind = "hidden" if layout.access(path) == "hide" else "read-only"
            return Denial(f"{holder} is protected: it is {kind} for commands. Ask the user.")
        is_read_only = re.search("Read-only|EROFS", line, re.IGNORECASE)
        if is_read_only and layout.access(path) != "write" and _user_may_write(path):
            place = _folder_to_open(path, line)
            return Denial(
                f"{place} is read-only in the sandbox. Use the working folder or /tmp. If it must "
                f'be there, call again with write: ["{place}"] and a reason, to ask the user.',
                f"The sandbox kept a command from writing in {place}. "
                f"`--write {shlex.quote(str(place))}` or `sandbox.write` would allow it.",
            )
    if not has_network and _OFFLINE.search(said):
        return Denial(
            "The sandbox has no network but its own 127.0.0.1. If the command needs more, call "
            "again with network: true and a reason, to ask the user."
        )
    return None


def _is_guarded(mount: Path, layout: Layout) -> bool:
    """Whether this mount protects something, and is not just outside the writable places."""
    if layout.mounts[mount].access == "write":
        return False
    if layout.mounts[mount].source == mount and layout.mounts[mount].access == "hide":
        return True
    return layout.access(mount.parent) == "write" or is_env_name(mount.name)


def _paths(lines: list[str], folder: Path) -> Iterator[tuple[Path, str]]:
    """The real paths that the lines name, each line's last one first, and each with its line."""
    for line in lines:
        names = _QUOTED.findall(line) or _BEFORE_REASON.findall(line) or _UNQUOTED.findall(line)
        if _CONNECTING.search(line) and not any(name.startswith("/") for name in names):
            continue  # What it names is a host.
        for name in reversed(names):
            if "\0" not in name and "://" not in name:
                yield real_path(folder / name), line


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def _user_may_write(path: Path) -> bool:
    """Otherwise the denial has another cause than the sandbox."""
    return os.access(_nearest_existing(path), os.W_OK)


def _folder_to_open(path: Path, line: str) -> Path:
    existing = _nearest_existing(path)
    if existing == path:
        is_removal = re.search("remove|move|rename|rmdir", line)
        if path.is_dir() and not is_removal:
            return path
        return path.parent
    # For a program's own new folder, such as `~/.tool`, there is no need to open all of home.
    missing = path.relative_to(existing).parts
    is_folder = len(missing) > 1 or re.search("director|mkdir", line)
    if is_folder and existing in (Path("/"), real_path(Path.home())):
        return existing / missing[0]
    return existing
