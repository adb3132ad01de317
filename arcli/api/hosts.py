"""The `Host` that a project gives its agents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.core.folders import config_folder, data_folder
from arcli.core.host import Host
from arcli.core.memory import MemoryStore
from arcli.definitions.config import FILE_NAME
from arcli.definitions.loading import Loader
from arcli.definitions.model_choice import Models
from arcli.definitions.project import Project, open_project

# In the project's root, these decide what a model may do.
_PROTECTED_NAMES = (FILE_NAME, "arcli.lock", ".env", "agents", "skills", ".agents", ".claude")

# The newest one makes every default host. A test's model must reach agents on any thread.
_overrides: list[Callable[[Path], Host]] = []


class _ProtectedPaths(Sequence[Path]):
    """The given paths, and the code of every agent and test, which is looked for on first use."""

    def __init__(self, root: Path, given: Sequence[Path]) -> None:
        self._root = root
        self._given = given

    @cached_property
    def _paths(self) -> Sequence[Path]:
        from arcli.definitions.project_code import project_files

        return [*self._given, *project_files(self._root)]

    def __getitem__(self, index: Any) -> Any:
        return self._paths[index]

    def __len__(self) -> int:
        return len(self._paths)


def project_host(
    project: Project,
    agent_class: type[AnyAgent],
    *,
    model: str | None = None,
    protect: Sequence[Path] = (),
) -> Host:
    """`model` overrides every agent's own. A model may not write `protect` unasked."""

    @cache
    def find_agent(name: str, folder: Path | None = None) -> AnyAgent:
        return Loader(project, agent_class).load(name, folder).agent

    @cache
    def open_memory() -> MemoryStore:
        from arcli.sessions.memory import SqliteMemory

        return SqliteMemory(project.root)

    def read_tool(entry: Any, folder: Path) -> Any:
        return Loader(project, agent_class).read_tool(entry, folder)

    protected = [project.root / name for name in _PROTECTED_NAMES]
    protected += filter(None, [project.config.path, config_folder(), data_folder()])
    return Host(
        workdir=Path.cwd(),
        root=project.root,
        home=project.home,
        env=project.env,
        skill_sources=project.skill_sources,
        protected=_ProtectedPaths(project.root, [*protected, *protect]),
        open_model=Models(project.config, project.env, model).open,
        find_agent=find_agent,
        read_tool=read_tool,
        open_memory=open_memory,
    )


def default_host(folder: Path, agent_class: type[AnyAgent]) -> Host:
    """The host of an agent that a program asks, by the folder of the agent's file."""
    if _overrides:
        return _overrides[-1](folder)
    return project_host(open_project(folder), agent_class)


@contextmanager
def override_default_host(make_host: Callable[[Path], Host]) -> Iterator[None]:
    """Within the block, `Agent.ask` and its kin get their host from `make_host`."""
    _overrides.append(make_host)
    try:
        yield
    finally:
        _overrides.remove(make_host)
