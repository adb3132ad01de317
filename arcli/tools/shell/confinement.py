"""Starting a line of bash under bubblewrap, under Landlock or unconfined, as its policy says."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.core.skill_environment import SkillEnvironment
from arcli.tools.git_data import git_control_paths
from arcli.tools.paths import folder_holding, real_path, with_parents
from arcli.tools.shell import sandbox
from arcli.tools.shell.availability import proved_bubblewrap
from arcli.tools.shell.bubblewrap import Layout, sandboxed
from arcli.tools.shell.changes import Watch
from arcli.tools.shell.environment import cache_variables, with_skills
from arcli.tools.shell.layout import TMP, Needs
from arcli.tools.shell.policy import ShellPolicy
from arcli.tools.shell.process import Invocation, RunningCommand
from arcli.tools.shell.seccomp import no_tcp_filter
from arcli.tools.shell.session import ChangeSource, ShellSession
from arcli.tools.shell.skill_folders import FEW, SkillFolders
from arcli.tools.shell.verdict import Surroundings, Verdict


@frozen
class Access:
    """What a person has granted one command, beyond its policy."""

    network: bool = False
    folders: Sequence[Path] = ()


@frozen
class Started:
    command: RunningCommand
    changes: ChangeSource
    writable: Sequence[Path]
    has_network: bool
    # Only under bubblewrap.
    layout: Layout | None = None


@frozen
class CommandStarter:
    policy: ShellPolicy
    around: Surroundings
    session: ShellSession
    skills: SkillFolders
    # The latest comes first.
    loaded: Sequence[SkillEnvironment]
    # Found before skills add to PATH.
    bash: str

    @property
    def uses_landlock(self) -> bool:
        return self.policy.confinement == "landlock" and bool(sandbox.landlock_version())

    def start(
        self, verdict: Verdict, folder: Path, access: Access, guard: ExitStack, *, background: bool
    ) -> Started:
        """Leaving `guard` stops the command. Raises `OSError`."""
        writable = [*self.around.writable, *access.folders]
        if self.policy.confinement == "bubblewrap":
            # The /tmp that it may write is not the host's.
            writable.remove(TMP)
        for path in writable:
            if not path.exists():
                path.mkdir(parents=True, exist_ok=True)
        invocation = replace(self._invocation(verdict, folder, writable), background=background)
        if self.policy.confinement == "bubblewrap":
            return self._in_bubblewrap(invocation, writable, access, guard)

        has_network = self.policy.sandbox.network is not False or not self.uses_landlock
        supervisor = self.session.supervisor(isolated=False)
        watch = self._watch(verdict, folder, writable)
        ruleset = None
        if self.uses_landlock:
            places = [*writable, self.session.cache_folder]
            ruleset = sandbox.confining_ruleset(places, network=has_network)
        if not has_network:
            invocation = replace(invocation, seccomp_filter=no_tcp_filter())
        command = supervisor.start(invocation, guard, ruleset)
        return Started(command, watch, writable, has_network)

    def _invocation(self, verdict: Verdict, folder: Path, writable: Sequence[Path]) -> Invocation:
        # A script gets its own skill's packages, whichever skill was loaded last.
        running = {script.folder for script in verdict.scripts}
        own = [skill for skill in self.loaded if real_path(skill.folder) in running]
        environment = with_skills(self.around.environment, own)
        environment["PWD"] = str(folder)
        if self.around.script_folders:
            environment["PYTHONDONTWRITEBYTECODE"] = "1"  # It would count as a change to a skill.
        if self.uses_landlock or self.policy.confinement == "bubblewrap":
            environment |= cache_variables(self.session.cache_folder, environment, writable)
        text = verdict.text
        if "python" in text and not shutil.which("python", path=environment["PATH"]):
            text = f'python() {{ python3 "$@"; }}; {text}'
        arguments = ["bash", "--noprofile", "--norc", "-c", "--", text]
        return Invocation(self.bash, arguments, str(folder), environment)

    def _in_bubblewrap(
        self, invocation: Invocation, writable: Sequence[Path], access: Access, guard: ExitStack
    ) -> Started:
        has_network = bool(self.policy.sandbox.network) or access.network
        supervisor = self.session.supervisor(isolated=not has_network)
        readable = [path for skill in self.loaded for path in (*skill.readable, *skill.path)]
        needs = Needs(
            self.around,
            self.skills,
            writable=writable,
            git_folders=self.session.git_folders(self.around.workdir),
            readable=readable,
            hide=self.policy.sandbox.hide,
        )
        plan = self.session.planner.plan(needs)
        if plan.has_libreoffice_profile:
            environment = dict(invocation.environment)
            environment.pop("UserInstallation", None)
            invocation = replace(invocation, environment=environment)
        invocation = sandboxed(proved_bubblewrap(), invocation, plan.layout)
        ruleset = sandbox.abstract_socket_ruleset() if has_network else None
        command = supervisor.start(invocation, guard, ruleset)
        return Started(command, plan, writable, has_network, plan.layout)

    def _watch(self, verdict: Verdict, folder: Path, writable: Sequence[Path]) -> Watch:
        if not verdict.may_write:
            return Watch([], [])
        around = self.around
        complete = [*around.loaded_folders, *self.skills.named_in(f"{folder} {verdict.located}")]
        complete += git_control_paths(around.workdir)
        sampled = [*around.context.protected]
        misses_skills = len(self.skills.listed) > FEW
        if misses_skills:
            sampled += self.skills.groups
        else:
            complete += self.skills.listed

        def within_reach(places: Sequence[Path]) -> list[Path]:
            spellings = {each for place in places for each in (place, real_path(place))}
            if not self.uses_landlock:
                return sorted(spellings)
            reach = set(writable)
            above = {folder for each in reach for folder in with_parents(each)}
            return sorted(
                place for place in spellings if folder_holding(place, reach) or place in above
            )

        return Watch(within_reach(complete), within_reach(sampled), misses_skills=misses_skills)


def writable_places(policy: ShellPolicy, workdir: Path, session: ShellSession) -> list[Path]:
    """The real paths that commands may write, besides their private folders."""
    git_data = [each for each in session.git_folders(workdir)[:1] if workdir not in each.parents]
    # A command that could write above a granted folder may have made it a symlink since.
    granted = [folder for folder in session.granted if real_path(folder) == folder]
    return [workdir, *git_data, *sandbox.granted_places(policy.sandbox, workdir), *granted]


def find_bash(environment: dict[str, str]) -> str:
    return shutil.which("bash", path=environment["PATH"]) or "/bin/bash"
