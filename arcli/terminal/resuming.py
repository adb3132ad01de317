"""Finding the session that `--continue` or `--resume` means."""

from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import absolute
from arcli.definitions.discovery import ASSISTANT, agents_in, locate
from arcli.definitions.project import Project
from arcli.sessions.store import Store


def latest_session(store: Store, project: Project, agent: str | None) -> str:
    """The id of the newest session of this project and agent. None is the default agent."""
    name = agent or project.config.agent or ASSISTANT
    spellings = references(name, project.root, None if agent else project.root)
    for summary in store.summaries(root=project.root, references=spellings, limit=1):
        return summary.id
    raise SetupError(
        f"`{name}` has no session in {project.root} to continue.",
        "Leave out --continue to start one, or see: arcli sessions list --all",
    )


def references(agent: str, root: Path, base: Path | None = None) -> list[str]:
    """Each way in which a session may have stored this agent. Nothing is run."""
    if agent == ASSISTANT:
        return [ASSISTANT]
    path, member = locate(agent, root, base)
    file = str(absolute(path))
    members = {member}
    if path.suffix.lower() == ".py" and len(defined := agents_in(path)) == 1:
        alike = {"", defined[0].member}
        members = alike if member in alike else members
    return [f"{file}:{each}" if each else file for each in members]
