"""What a search for skills takes and gives. An agent with no skills needs no more than this."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic
from arcli.core.frozen import frozen
from arcli.skills.skill import Skill, SkillProvider
from arcli.skills.sources import SkillSource

# Like "*", and the home folder's too.
EVERY_SKILL = "**"


@frozen
class SkillSearch:
    """Everywhere that one agent's skills may come from."""

    # The folder of the agent's file.
    base: Path
    root: Path
    home: Path | None = None
    inline: Sequence[Skill] = ()
    provider: SkillProvider | None = None
    request_provider: SkillProvider | None = None
    sources: Sequence[SkillSource] = ()
    project_sources: Sequence[SkillSource] = ()


class Resolution(NamedTuple):
    skills: tuple[Skill, ...]
    diagnostics: tuple[Diagnostic, ...]
