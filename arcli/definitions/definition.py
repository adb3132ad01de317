"""A loaded agent, with what it was made from."""

from collections.abc import Sequence
from pathlib import Path

from arcli.agent.config import AnyAgent, folder_of_agent
from arcli.core.diagnostics import Diagnostic
from arcli.core.frozen import frozen
from arcli.definitions.places import Places
from arcli.skills.skill import Skill


@frozen
class Definition:
    """An agent as its files had it when they were read."""

    # As declared: its skills are looked for at each request.
    agent: AnyAgent
    # The same with the skills as they were read, so that an edit takes effect only on a reload.
    pinned: AnyAgent
    # Those skills. Empty where a function chooses them for each request.
    skills: Sequence[Skill]
    # What to load it by again, from any folder.
    reference: str
    # Every file that it was made from: its own, tools' code, skills, and other agents'.
    files: Sequence[Path]
    warnings: Sequence[Diagnostic]
    places: Places

    @property
    def rights(self) -> list[Path]:
        """The files and folders that decide what the agent may do."""
        scripts = (folder_of_agent(self.agent) / each for each in self.agent.allowed_script_dirs)
        return [*self.files, *scripts, *(skill.folder for skill in self.skills if skill.folder)]
