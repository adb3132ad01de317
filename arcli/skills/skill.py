"""A skill, what is published about one, and where a program can supply them from."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Protocol, runtime_checkable

from arcli.core.frozen import frozen


@frozen(slots=True)
class Skill:
    """A procedure that the model sees by name and description, and loads when it needs it."""

    name: str
    description: str
    instructions: str
    _: KW_ONLY
    # False keeps the skill out of the catalog, so that only the user can load it.
    model_invocable: bool = True
    path: Path | None = None
    # Where its bundled files are. An inline skill or a lone Markdown file has none.
    folder: Path | None = None
    # More on when the model should load it, from the key of that name.
    when_to_use: str = ""


@frozen(slots=True)
class SkillInfo:
    """What an agent publishes about a skill. `id` is the name or path that finds its document."""

    id: str
    name: str
    description: str | None = None
    tags: Sequence[str] = ()
    examples: Sequence[str] = ()
    input_modes: Sequence[str] = ()
    output_modes: Sequence[str] = ()


@runtime_checkable
class SkillProvider(Protocol):
    """Supplies skills from anywhere. It decides for itself which ones a caller may have."""

    def load(self, source: str) -> str | None:
        """The text of a SKILL.md, or None if there is no such skill."""
