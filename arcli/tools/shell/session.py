"""What the shell keeps for one conversation: supervisors, private folders, grants and jobs."""

import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from arcli.core.tool import ToolContext
from arcli.tools.git_data import git_folders
from arcli.tools.shell.availability import proved_bubblewrap
from arcli.tools.shell.bubblewrap import own_network
from arcli.tools.shell.layout import LayoutPlanner
from arcli.tools.shell.process import RunningCommand, Supervisor


class ChangeSource(Protocol):
    def take_changes(self, *, go_on: bool = False) -> list[str]:
        """The protected paths that have changed. With `go_on`, it will be asked again."""


@dataclass
class Job:
    """A command in the background."""

    number: int
    line: str
    command: RunningCommand
    # None once the job has ended and its changes were reported.
    changes: ChangeSource | None
    was_stopped: bool = False


class ShellSession:
    def __init__(self) -> None:
        # Real folders that a person has opened for the rest of the conversation.
        self.granted: list[Path] = []
        self.jobs: dict[int, Job] = {}
        self._git_folders: dict[Path, list[Path]] = {}
        self._supervisors: dict[bool, Supervisor] = {}
        self._planner: LayoutPlanner | None = None
        self._lock = threading.RLock()

    @property
    def planner(self) -> LayoutPlanner:
        with self._lock:
            if self._planner is None:
                scratch = Path(tempfile.mkdtemp(prefix="arcli-")).resolve()
                (scratch / "tmp").mkdir()
                (scratch / "cache").mkdir()
                self._planner = LayoutPlanner(scratch)
            return self._planner

    @property
    def cache_folder(self) -> Path:
        return self.planner.scratch / "cache"

    def git_folders(self, workdir: Path) -> list[Path]:
        """As they were before the first command, which could redirect git."""
        if workdir not in self._git_folders:
            self._git_folders[workdir] = git_folders(workdir)
        return self._git_folders[workdir]

    def supervisor(self, *, isolated: bool) -> Supervisor:
        """The commands of an `isolated` one have no network but their own loopback."""
        with self._lock:
            supervisor = self._supervisors.get(isolated)
            if supervisor is None or not supervisor.is_running:
                if supervisor:
                    supervisor.close()
                wrapper = own_network(proved_bubblewrap()) if isolated else []
                supervisor = Supervisor(wrapper, removes=[self.planner.scratch])
                self._supervisors[isolated] = supervisor
            return supervisor

    def close(self) -> None:
        for supervisor in self._supervisors.values():
            supervisor.close()
        self._supervisors.clear()
        if self._planner:
            shutil.rmtree(self._planner.scratch, ignore_errors=True)


def session_of(context: ToolContext) -> ShellSession:
    return context.resources.get(ShellSession, ShellSession)
