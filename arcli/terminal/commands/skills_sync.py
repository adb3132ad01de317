"""`arcli skills sync`."""

from typing import TYPE_CHECKING

import typer

from arcli.terminal.commands.skills_installed import Force, Into, may_discard

if TYPE_CHECKING:
    from arcli.scaffold.install import InstalledSkill
    from arcli.scaffold.origin import Fetcher


def sync(into: Into = None, force: Force = False) -> None:
    """Restore every skill in arcli.lock exactly as it was recorded."""
    from arcli.core.errors import ArcliError, SetupError
    from arcli.core.text import plural
    from arcli.scaffold.destination import skill_folders
    from arcli.scaffold.install import installed_skills
    from arcli.scaffold.origin import fetching
    from arcli.scaffold.staging import prefetch
    from arcli.terminal.commands.skills_scope import current_project
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_error

    folders = skill_folders(current_project().root, into)
    lock = folders[0].lock_path
    if not lock.exists():
        message = f"There is no {lock.name} in {lock.parent}."
        raise SetupError(message, "`arcli skills add` creates it.")
    skills = [skill for folder in folders for skill in installed_skills(folder)]
    in_step = 0
    with fetching() as fetcher:
        stale = [skill for skill in skills if skill.state() in ("missing", "replaceable")]
        prefetch(((skill.pinned_origin, skill.locked.folder) for skill in stale), fetcher)
        for skill in skills:
            try:
                if _sync_files(skill, fetcher, force=force):
                    in_step += 1
            except ArcliError as error:
                print_error(error)
    say(f"In step with {lock.name}: {in_step:,} of {plural(len(skills), 'skill')}.")
    if in_step < len(skills):
        raise typer.Exit(1)


def _sync_files(skill: "InstalledSkill", fetcher: "Fetcher", *, force: bool) -> bool:
    """Restore a skill's folder if it differs. False if local edits were kept instead."""
    from arcli.scaffold.install import restore
    from arcli.terminal.output import say

    state = skill.state()
    if state == "edited" and not may_discard(str(skill), is_locked=True, force=force):
        return False
    if state != "current":
        restore(skill, fetcher)
        say(f"Restored {skill}", "green")
    return True
