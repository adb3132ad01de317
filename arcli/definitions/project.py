"""A project: its root, the config in force, and the host that its agents run in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcli.core.diagnostics import Diagnostic
from arcli.core.folders import config_folder, data_folder
from arcli.definitions.config import FILE_NAME, Config, config_file, read_config, user_config_file
from arcli.definitions.environment import load_dotenv
from arcli.skills.query import SkillSearch

if TYPE_CHECKING:
    from arcli.core.host import Host

_GRANT_RIGHTS = (FILE_NAME, "arcli.lock", ".env", "agents", "skills", ".agents", ".claude")


@dataclass(frozen=True)
class Project:
    root: Path
    # The project's settings over the user's.
    config: Config
    # None where the user's own skills are to be ignored.
    home: Path | None
    warnings: Sequence[Diagnostic] = ()

    def skill_search(self) -> SkillSearch:
        sources = self.config.skill_sources
        return SkillSearch(self.root, self.root, self.home, project_sources=sources)

    def host(self, model: str | None = None, *, protect: Sequence[Path] = ()) -> "Host":
        """`model` overrides every agent's own. A model may not write `protect` unasked."""
        from arcli.core.host import Host
        from arcli.definitions.loading import Loader
        from arcli.definitions.model_choice import Models

        @cache
        def find_agent(name: str) -> Any:
            return Loader(self).load(name).agent

        def read_tool(entry: Any, folder: Path) -> Any:
            return Loader(self).read_tool(entry, folder)

        protected = [self.root / name for name in _GRANT_RIGHTS]
        protected += filter(None, [self.config.path, config_folder(), data_folder()])
        return Host(
            workdir=Path.cwd(),
            root=self.root,
            home=self.home,
            skill_sources=self.config.skill_sources,
            protected=(*protected, *protect),
            open_model=Models(self.config, model).open,
            find_agent=find_agent,
            read_tool=read_tool,
        )


def find_root(start: Path | None = None) -> Path:
    """The nearest folder with an `arcli.yaml`: above `start`, or else above the working folder."""
    starts = [start.absolute(), Path.cwd()] if start else [Path.cwd()]
    for folder in (each for start in starts for each in (start, *start.parents)):
        if config_file(folder) and folder != config_folder():
            return folder
    return starts[0].parent if starts[0].name == "agents" else Path.cwd()


def open_project(
    start: Path | None = None, *, trusted: bool = True, user_config: bool = True
) -> Project:
    """Read the config and, if `trusted`, `.env`. This never runs the project's code."""
    root = find_root(start)
    own = read_config(config_file(root))
    if not trusted:
        own = own.without_risks()
    users = read_config(user_config_file() if user_config else None)
    config = replace(
        own,
        model=own.model or users.model,
        models={**users.models, **own.models},
        agent=own.agent or users.agent,
        skill_sources=(*users.skill_sources, *own.skill_sources),
        lint=own.lint if own.lint.given else users.lint,
    )
    warnings = load_dotenv(root / ".env") if trusted else []
    return Project(root, config, Path.home() if user_config else None, warnings)
