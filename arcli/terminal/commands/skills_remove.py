"""`arcli skills remove`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arcli.terminal.commands.skills_installed import Force, Into, may_discard, unknown_skill

if TYPE_CHECKING:
    from arcli.scaffold.destination import SkillFolder


def remove(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    into: Into = None,
    force: Force = False,
) -> None:
    """Delete installed skills, and warn where an agent lists one."""
    from arcli.core.files import shown_path
    from arcli.scaffold.install import state_of, uninstall
    from arcli.scaffold.mentions import skill_mentions
    from arcli.terminal.commands.skills_scope import current_project
    from arcli.terminal.output import say, warn

    root = current_project().root
    # Every name is checked first, so that a typo removes nothing.
    folders = _locate(names, root, into)
    mentions = skill_mentions(root)
    removed = 0
    for name, folder in folders.items():
        locked = folder.locked().get(name)
        place = folder.shown(name)
        is_own_work = not locked or state_of(folder.path / name, locked) == "edited"
        if is_own_work and not may_discard(place, is_locked=bool(locked), force=force):
            continue
        uninstall(name, folder)
        say(f"Removed {place}")
        removed += 1
        for mention in mentions:
            if mention.skill == name:
                warn(
                    f"{shown_path(mention.path)}:{mention.line} still lists `{name}`. "
                    "That agent will not start unless it finds the skill elsewhere."
                )
    if removed < len(folders):
        raise typer.Exit(1)


def _locate(names: Sequence[str], root: Path, into: str | None) -> dict[str, "SkillFolder"]:
    """The one folder that has each name."""
    from arcli.core.errors import SetupError
    from arcli.scaffold.destination import skill_folders
    from arcli.skills.discovery import skill_file_at

    folders = skill_folders(root, into)
    contents = {folder: set(folder.locked()) for folder in folders}
    for path in folders[0].path.glob("*"):
        # `--into` can name any folder, and what is in it need not be a skill.
        if path.is_dir() and (into is None or skill_file_at(path)):
            contents[folders[0]].add(path.name)
    located = {}
    for name in names:
        holders = [folder for folder in folders if name in contents[folder]]
        if not holders:
            where = " or ".join(folder.shown() for folder in folders)
            raise unknown_skill(name, where, set().union(*contents.values()), root)
        if len(holders) > 1:
            where = " and ".join(folder.shown() for folder in holders)
            raise SetupError(f"There is a skill `{name}` in {where}.", "Choose one with --into.")
        located[name] = holders[0]
    return located
