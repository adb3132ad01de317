"""Deciding what a command under `--auto` may write, may only read, and cannot see."""

# Unlike pathlib's, the checks of `os.path` never raise for a folder that cannot be entered.
# ruff: noqa: PTH110, PTH113

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.core.secrets import is_env_name
from arcli.tools.git_data import Neutral, git_control_paths
from arcli.tools.paths import folder_holding, own_places, private_places, project_env, real_path
from arcli.tools.shell.bubblewrap import Layout, Mount
from arcli.tools.shell.changes import note_created, was_created
from arcli.tools.shell.environment import libreoffice_profile
from arcli.tools.shell.placeholders import is_placeholder
from arcli.tools.shell.scan import GuardedPaths, Scanner
from arcli.tools.shell.skill_folders import SkillFolders, grouped
from arcli.tools.shell.verdict import Surroundings

TMP = Path("/tmp")

# Services and login sessions keep their sockets here.
_RUNTIME_FOLDERS = ("/run", "/var/run")


@frozen
class Needs:
    """What one command asks of its sandbox."""

    around: Surroundings
    skills: SkillFolders
    # The real paths that it may write, besides the private folders.
    writable: Sequence[Path]
    git_folders: Sequence[Path]
    readable: Sequence[Path]
    hide: Sequence[Path]


class LayoutPlanner:
    """One for each conversation. `scratch` holds its private folders."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.scanner = Scanner()
        self.link_targets: set[Path] = set()
        # What takes long with many skills is done once for each turn, which has its own folders.
        self._skills: SkillFolders | None = None
        self._skill_groups: set[Path] = set()
        self._scans: dict[Path, GuardedPaths] = {}

    def plan(self, needs: Needs) -> "LayoutPlan":
        if needs.skills is not self._skills:
            never = {*needs.writable, TMP, Path.home(), *private_places(), *needs.hide}
            self._skill_groups = grouped(needs.skills.spellings, never)
            self._scans = {}
            self._skills = needs.skills
        return LayoutPlan(self, needs, self._skill_groups)

    def target_of(self, hidden: Path) -> Path:
        """Its real path. A symlink's target is remembered, as a command could remove the link."""
        real = real_path(hidden)
        if real != hidden and real.is_file():
            self.link_targets.add(real)
        return real

    def scan_once(self, folder: Path) -> GuardedPaths:
        """For a folder that commands cannot change."""
        if folder not in self._scans:
            self._scans[folder] = GuardedPaths(hidden=self.scanner.scan(str(folder)).hidden)
        return self._scans[folder]


class LayoutPlan:
    """The layout for one command, and the check of what it did afterwards."""

    def __init__(self, planner: LayoutPlanner, needs: Needs, skill_groups: set[Path]) -> None:
        self.layout = Layout()
        self._planner = planner
        self._needs = needs
        self._workdir = needs.around.workdir
        # A symlink cannot be mounted over, so protected ones are put back afterwards.
        self._symlinks: dict[Path, str] = {}

        self._add_private_folders()
        self.layout.mounts |= {path: Mount("write", path) for path in needs.writable}
        self.has_libreoffice_profile = self._add_libreoffice_profile()
        self._hide_and_keep([*skill_groups, *needs.readable, *self._program_folders()])
        self._protect_named_paths(skill_groups)
        self._skipped = self._unwritable_mounts()
        findings = planner.scanner.scan(str(self._workdir), self._skipped)
        self._known = {*findings.protected, *findings.hidden}
        self._protect_found_paths(findings.protected)
        self._hide_secrets(findings.hidden, skill_groups)
        self._seal_routes_through_tmp()

    def take_changes(self, *, go_on: bool = False) -> list[str]:
        """The protected paths that were created or replaced since the last call."""
        findings = self._planner.scanner.scan(str(self._workdir), self._skipped)
        env_files = [name for name in findings.hidden if is_env_name(Path(name).name)]
        new = {*findings.protected, *env_files} - self._known
        self._known |= new
        created = sorted(name for name in new if not is_placeholder(name))
        note_created(created)
        return [*created, *self._restore_symlinks()]

    def _add_private_folders(self) -> None:
        scratch = self._planner.scratch
        mounts = self.layout.mounts
        for folder in (*_RUNTIME_FOLDERS, os.environ.get("XDG_RUNTIME_DIR", "/run")):
            self._hide(Path(folder))
        # Where TMPDIR is not /tmp, other conversations' private folders lie there.
        self._hide(scratch.parent)
        mounts[TMP] = Mount("write", scratch / "tmp")
        if Path("/var/tmp").is_dir():
            mounts[real_path(Path("/var/tmp"))] = Mount("write", scratch / "tmp")
        mounts[scratch / "cache"] = Mount("write", scratch / "cache")

    def _add_libreoffice_profile(self) -> bool:
        """A private one in the usual place, as skills write macros there by its path."""
        profile = real_path(libreoffice_profile(self._needs.around.environment))
        if self.layout.access(profile) == "write":
            return False
        while not os.path.lexists(profile.parent) or is_placeholder(profile.parent):
            profile = profile.parent
        if not os.path.lexists(profile) or is_placeholder(profile):
            if not os.access(profile.parent, os.W_OK):
                return False
            self.layout.placeholders[profile] = None
        private = self._planner.scratch / "libreoffice"
        private.mkdir(exist_ok=True)
        self.layout.mounts[profile] = Mount("write", private)
        return True

    def _hide_and_keep(self, readable: Iterable[Path]) -> None:
        """Hide private places, and bring back what must stay readable in a hidden one.

        Either may lie in the other, so go from the top down. At the same path, hiding wins.
        """
        steps = [(path, "keep") for path in readable]
        steps += [(real_path(path), "keep") for path, _ in steps]
        for path in filter(os.path.lexists, (*private_places(), *self._needs.hide)):
            real = self._planner.target_of(path)
            if real != self._workdir:
                steps.append((real, "hide"))
        steps.sort(key=lambda step: (len(step[0].parts), step[1] == "hide"))
        for path, action in dict.fromkeys(steps):
            if action == "hide":
                self._hide(path)
            elif path not in self.layout.mounts and self._is_covered(path) and os.path.exists(path):
                self.layout.mounts[path] = Mount("read", real_path(path))

    def _hide(self, path: Path) -> None:
        real = self._planner.target_of(path)
        if self.layout.access(real) != "hide" and os.path.exists(real):
            self.layout.mounts[real] = Mount("hide", real)

    def _is_covered(self, path: Path) -> bool:
        holder = self.layout.mount_holding(path)
        if holder and self.layout.mounts[holder].access == "read":
            return False
        return self.layout.access(path) == "hide"

    def _program_folders(self) -> Iterator[Path]:
        """The folders on PATH, with the packages and libraries that their programs load."""
        yield Path("/etc/resolv.conf")
        yield Path(sys.prefix)
        writable = set(self._needs.writable)
        for entry in map(Path, dict.fromkeys(self._needs.around.environment["PATH"].split(":"))):
            if folder_holding(entry, writable):
                continue  # A command could turn it into a symlink to something hidden.
            yield entry
            if entry.name == ".bin" or os.path.exists(entry.parent / "pyvenv.cfg"):
                yield entry.parent
            elif entry.name == "bin" and self._is_covered(entry):
                yield entry.parent / "lib"

    def _protect_named_paths(self, skill_groups: Iterable[Path]) -> None:
        context = self._needs.around.context
        root = real_path(context.root)
        paths: dict[Path, Neutral] = dict.fromkeys([*context.protected, root / "arcli.yml"])
        paths |= dict.fromkeys(skill_groups)
        paths |= {place: None for place in own_places() if place != self._workdir}
        paths |= git_control_paths(self._workdir)
        if root / ".git" not in self._needs.git_folders:
            paths[root / ".git"] = None
        for path in sorted(paths, key=lambda each: each.parts):
            self._protect(path, paths[path])

    def _protect(self, path: Path, neutral: Neutral = None) -> None:
        real = real_path(path)
        if real != path:
            for each in filter(os.path.islink, (path, *path.parents)):
                link = real_path(each.parent) / each.name
                if self.layout.access(link) == "write":
                    self._symlinks[link] = str(link.readlink())
        if self.layout.access(real) != "write":
            return
        while is_placeholder(real.parent) or not os.path.lexists(real.parent):
            real = real.parent
            neutral = None
        if is_placeholder(real) or not os.path.lexists(real):
            if not _can_create_in(real.parent):
                return
            self.layout.placeholders[real] = neutral
        self.layout.mounts[real] = Mount("read", real)

    def _protect_found_paths(self, names: Iterable[str]) -> None:
        """What a command created stays writable. It is not trusted instead."""
        paths = []
        for name in names:
            if not was_created(name) and Path(name) not in self._needs.git_folders:
                paths.append(Path(name))
        for path in sorted(grouped(paths, set(self._needs.writable))):
            if path != self._workdir:
                self._protect(path)

    def _unwritable_mounts(self) -> set[str]:
        return {str(path) for path, mount in self.layout.mounts.items() if mount.access != "write"}

    def _hide_secrets(self, found: Iterable[str], skill_groups: Iterable[Path]) -> None:
        needs = self._needs
        names = [*found, *_host_sockets()]
        env_file = project_env(needs.around.context)
        if os.path.isfile(env_file):  # A folder of that name is a virtual environment.
            names.append(str(env_file))
        inside = [Path(name) for name in self._skipped if name.startswith(f"{self._workdir}/")]
        for folder in {*inside, *map(real_path, skill_groups)}:
            if self.layout.access(folder) == "read" and folder.name != ".git":
                names += self._planner.scan_once(folder).hidden
        for folder in {*self._workdir.parents, Path.home(), *needs.writable}:
            if self.layout.access(folder) != "hide":
                names += self._planner.scanner.hidden_in(str(folder))
        for path in (*map(Path, names), *self._planner.link_targets):
            self._hide(path)
        self._ignore_in_git()

    def _ignore_in_git(self) -> None:
        """`git add -A` would fail on a hidden file, as it cannot read it."""
        if not self._needs.git_folders:
            return
        exclude = self._needs.git_folders[0] / "info/exclude"
        names = {
            path.name
            for path, mount in self.layout.mounts.items()
            if mount.access == "hide" and is_env_name(path.name)
        }
        if names and real_path(exclude) == exclude and exclude.is_file():
            content = b"\n".join([exclude.read_bytes(), *map(os.fsencode, sorted(names)), b""])
            copy = self._planner.scratch / f"exclude-{hash(content):x}"
            if not copy.exists():
                copy.write_bytes(content)
            self.layout.mounts[exclude] = Mount("read", copy)

    def _seal_routes_through_tmp(self) -> None:
        """Make the folders that lead through the private /tmp to another mount read-only.

        A command could otherwise turn them into symlinks, and so move the next one's mounts.
        """
        layout = self.layout
        private = self._planner.scratch / "tmp"
        for path in list(layout.mounts):
            holder = layout.mount_holding(path.parent)
            if holder is None or layout.mounts[holder].source != private:
                continue
            first = path.relative_to(holder).parts[0]
            if (private / first).is_symlink():
                (private / first).unlink()
            if holder / first != path:
                layout.mounts[holder / first] = Mount("hide", private)

    def _restore_symlinks(self) -> Iterator[str]:
        for link, target in self._symlinks.items():
            if link.is_symlink() and str(link.readlink()) == target:
                continue
            with suppress(OSError):
                if os.path.lexists(link):
                    link.rename(f"{link}.untrusted-{os.urandom(3).hex()}")
                link.symlink_to(target)
            yield str(link)


def _can_create_in(folder: Path) -> bool:
    """Its owner could make a folder writable, so that counts too."""
    status = folder.stat()
    is_writable = os.access(folder, os.W_OK) or status.st_uid == os.getuid()
    return stat.S_ISDIR(status.st_mode) and is_writable


def _host_sockets() -> set[str]:
    """A read-only mount does not stop a program from connecting to a socket in it."""
    try:
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return set()
    paths = {line.split(maxsplit=7)[-1] for line in table.splitlines() if " /" in line}
    return {path for path in paths if _is_socket(path)}


def _is_socket(path: str) -> bool:
    try:
        return not path.startswith("/dev/") and stat.S_ISSOCK(os.lstat(path).st_mode)
    except OSError:
        return False
