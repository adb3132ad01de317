"""`arcli skills update`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from arcli.terminal.commands.skills_installed import (
    Force,
    Into,
    Verbose,
    may_discard,
    unknown_skill,
)

if TYPE_CHECKING:
    from arcli.scaffold.install import InstalledSkill
    from arcli.scaffold.update import SkillUpdate


def update(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all in arcli.lock.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only report. Exits with 1 if there is an update.")
    ] = False,
    into: Into = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask, and accept new risky findings.")
    ] = False,
    force: Force = False,
    verbose: Verbose = False,
) -> None:
    """Show what has changed in installed skills, and update them.

    New risky lint findings come first. Without a terminal, a skill that has one needs --yes.
    """
    from arcli.core.errors import ArcliError
    from arcli.core.text import plural
    from arcli.scaffold.origin import fetching
    from arcli.scaffold.staging import prefetch
    from arcli.scaffold.update import find_update
    from arcli.terminal.commands.skills_changes import print_updates
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_error

    skills = _named_skills(names or [], into)
    updates = []
    current = []
    with fetching() as fetcher:
        prefetch(((skill.origin, skill.locked.folder) for skill in skills), fetcher)
        reported = set()
        for skill in skills:
            try:
                found = find_update(skill, fetcher)
            except ArcliError as error:
                # The skills of an unreachable source all fail alike.
                if error.message not in reported:
                    print_error(error)
                reported.add(error.message)
                continue
            if found:
                updates.append(found)
            else:
                current.append(skill)
        print_updates(updates, verbose=verbose)
        _mention_pins(current)
        up_to_date = len(current)
        if updates and not check:
            up_to_date += _apply(updates, yes=yes, force=force)
    say(f"Up to date: {up_to_date:,} of {plural(len(skills), 'skill')}.")
    if up_to_date < len(skills):
        raise typer.Exit(1)


def _named_skills(names: Sequence[str], into: str | None) -> list["InstalledSkill"]:
    from arcli.core.errors import SetupError
    from arcli.scaffold.destination import skill_folders
    from arcli.scaffold.install import installed_skills
    from arcli.terminal.commands.skills_scope import current_project

    root = current_project().root
    folders = skill_folders(root, into)
    lock = folders[0].lock_path
    skills = [skill for folder in folders for skill in installed_skills(folder)]
    known = {skill.name for skill in skills}
    for name in names:
        if name not in known:
            raise unknown_skill(name, lock.name, known, root)
    if not lock.exists():
        message = f"There is no {lock.name} in {lock.parent}."
        raise SetupError(message, "`arcli skills add` creates it.")
    return [skill for skill in skills if skill.name in names or not names]


def _mention_pins(skills: Sequence["InstalledSkill"]) -> None:
    """A tag or a commit never moves, so "up to date" alone would mislead."""
    from arcli.terminal.commands.skills_summary import some_of
    from arcli.terminal.output import say

    by_ref: dict[str, list[str]] = {}
    for skill in skills:
        if skill.locked.ref:
            by_ref.setdefault(skill.locked.ref, []).append(skill.name)
    for ref, names in by_ref.items():
        say(f"Following `{ref}`: {some_of(names)}. To change that, add again with --ref.", "dim")


def _apply(updates: Sequence["SkillUpdate"], *, yes: bool, force: bool) -> int:
    """Returns how many of the updates were installed."""
    from arcli.core.text import plural
    from arcli.scaffold.install import install, state_of
    from arcli.terminal.commands.skills_scope import agrees
    from arcli.terminal.output import can_ask, say, warn

    if can_ask() and not yes and not agrees(f"Update {plural(len(updates), 'skill')}?"):
        say("Nothing was updated.", stderr=True)
        return 0
    accepts_risks = yes or can_ask()
    applied = 0
    for folder in dict.fromkeys(each.installed.folder for each in updates):
        with folder.recording() as entries:
            for each in (each for each in updates if each.installed.folder == folder):
                skill = each.installed
                state = state_of(skill.path, each.staged.locked, skill.locked)
                if not each.staged.loads:
                    warn(f"{skill} was not updated, as the new version cannot be loaded.")
                elif each.is_risky and not accepts_risks:
                    warn(f"{skill} has new risky findings, so it was left. To accept, add --yes.")
                elif state != "edited" or may_discard(str(skill), is_locked=True, force=force):
                    install(each.staged, folder)
                    entries[skill.name] = each.staged.locked
                    say(f"Updated {skill}", "green")
                    applied += 1
    return applied
