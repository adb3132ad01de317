"""A project: its root, the config in force, and its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.environment import Environment
from arcli.core.folders import config_folder
from arcli.core.frozen import frozen
from arcli.definitions.config import Config, config_file, read_config, user_config_file
from arcli.definitions.environment import load_dotenv
from arcli.skills.query import SkillSearch
from arcli.skills.sources import SkillSource


@frozen
class Project:
    root: Path
    # The project's settings over the user's.
    config: Config
    # None where the user's own skills are to be ignored.
    home: Path | None
    warnings: Sequence[Diagnostic] = ()
    # The real environment over the project's `.env`.
    env: Mapping[str, str] = field(default_factory=Environment, repr=False, compare=False)

    @property
    def skill_sources(self) -> Sequence[SkillSource]:
        return self.config.skill_sources

    def skill_search(self) -> SkillSearch:
        return SkillSearch(self.root, self.root, self.home, project_sources=self.skill_sources)


def find_root(start: Path | None = None) -> Path:
    """The nearest folder with an `arcli.yaml`: above `start`, or else above the working folder."""
    start = (start or Path.cwd()).absolute()
    for first in (start, Path.cwd()):
        for folder in (first, *first.parents):
            if config_file(folder) and folder != config_folder():
                return folder
    if start.name == "agents":
        if start.parent.name == ".claude":
            return start.parents[1]
        return start.parent
    return Path.cwd()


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
        assistant=users.assistant,
        lint=own.lint if own.lint.given else users.lint,
    )
    home = Path.home() if user_config else None
    if not trusted:
        return Project(root, config, home)
    env, warnings = load_dotenv(root / ".env")
    return Project(root, config, home, warnings, env)
