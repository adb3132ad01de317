"""What a loaded skill brings to the shell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path

from arcli.core.frozen import frozen


@frozen
class SkillEnvironment:
    name: str
    folder: Path
    # These lead `PATH`: the programs that `arcli skills setup` installed.
    path: Sequence[Path] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # What must stay readable in the sandbox for those programs to work.
    readable: Sequence[Path] = ()
    # Takes a failed command's output, and gives hints that name what is missing and the remedy.
    explain_failure: Callable[[str], Sequence[str]] = lambda output: ()
