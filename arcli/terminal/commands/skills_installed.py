"""The options and questions of the commands that change installed skills."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from arcli.core.errors import SetupError

Force = Annotated[bool, typer.Option("--force", help="Discard local edits without asking.")]
Into = Annotated[
    str | None,
    typer.Option("--into", metavar="DIR", help="Only the skills that were added with --into DIR."),
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show every detail, however many.")]


def may_discard(place: str, *, is_locked: bool, force: bool) -> bool:
    """Whether the user's own work at `place` may be lost. Warns if it may not."""
    from arcli.terminal.commands.skills_scope import agrees
    from arcli.terminal.output import can_ask, warn

    fact = f"{place} was not installed by arcli"
    if is_locked:
        fact = f"{place} has local edits"
    if force or (can_ask() and agrees(f"{fact}. Discard what is there?")):
        return True
    warn(f"{fact}, so it was left as it is. To discard it, add --force.")
    return False


def unknown_skill(name: str, where: str, known: Iterable[str], root: Path) -> "SetupError":
    """The error for a name that is not installed `where`, pointing to a folder that has it."""
    from arcli.core.errors import SetupError
    from arcli.core.text import suggest
    from arcli.scaffold.destination import home_folders, skill_folders

    remedy = suggest(name, known)
    for folder in skill_folders(root) + home_folders():
        if name in folder.locked():
            remedy = f"There is one in {folder.shown()}. To mean it, give --into {folder.shown()}"
            break
    return SetupError(f"There is no skill `{name}` in {where}.", remedy)
