"""What the judging of a line takes, and what it gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.core.tool import ToolContext
from arcli.tools.paths import folder_holding
from arcli.tools.shell.scripts import Script


@frozen
class Surroundings:
    """Folders are real paths."""

    context: ToolContext
    workdir: Path
    # A set where there are many, so that a look-up does not take longer.
    script_folders: Collection[Path]
    # The most recently loaded comes first.
    loaded_folders: Sequence[Path]
    writable: Sequence[Path]
    environment: Mapping[str, str]

    def may_enter(self, folder: Path) -> bool:
        if folder.is_relative_to(self.workdir):
            return True
        return bool(folder_holding(folder, self.script_folders))


@dataclass
class Verdict:
    # The model's line, with the files that were found elsewhere spelt out.
    located: str
    rebuilt: str = ""
    problems: list[str] = field(default_factory=list)
    # What needs approval, in words.
    asks: list[str] = field(default_factory=list)
    # Those of `asks` that an entry of `ask_commands` names, which `--auto` does not waive.
    named_asks: list[str] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    # Whether a program might write files, and whether a redirect reaches a protected or
    # an unwritable one.
    may_write: bool = False
    reaches_protected: bool = False
    unwritable: Path | None = None

    @property
    def text(self) -> str:
        """What runs. A line with problems needs the user's approval of this very text."""
        if self.problems:
            return self.located
        return self.rebuilt
