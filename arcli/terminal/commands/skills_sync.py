"""`arcli skills sync`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from arcli.terminal.commands.skills_installed import Force, Into, may_discard
from arcli.terminal.commands.skills_setup import package_count, warn_of_install_scripts

if TYPE_CHECKING:
    from arcli.scaffold.destination import SkillFolder
    from arcli.scaffold.install import InstalledSkill
    from arcli.scaffold.origin import Fetcher
    from arcli.scaffold.pins import Pins


def sync(into: Into = None, force: Force = False) -> None:
    """Restore the skills and packages in arcli.lock as recorded."""
    from arcli.core.errors import ArcliError, SetupError
    from arcli.core.text import plural
    from arcli.scaffold.destination import skill_folders
    from arcli.scaffold.install import installed_skills
    from arcli.scaffold.origin import fetching
    from arcli.scaffold.staging import prefetch
    from arcli.terminal.commands.skills_scope import current_project
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_error

    root = current_project().root
    folders = skill_folders(root, into)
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
    environments = _environments(folders[0], everywhere=into is None)
    built = 0
    for key, pins in environments.items():
        try:
            _sync_packages(key, pins, lock.parent, root)
            built += 1
        except ArcliError as error:
            print_error(error)
    counts = []
    if skills or not environments:
        counts.append(f"{in_step:,} of {plural(len(skills), 'skill')}")
    if environments:
        counts.append(f"{built:,} of {plural(len(environments), 'environment')}")
    say(f"In step with {lock.name}: {', '.join(counts)}.")
    if in_step < len(skills) or built < len(environments):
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


def _environments(folder: "SkillFolder", *, everywhere: bool) -> dict[str, "Pins"]:
    """The pins in a folder's lock file: all of them, or those of its own skills."""
    from arcli.scaffold.lockfile import read_environments

    recorded = read_environments(folder.root, folder.lock_name)
    return {
        key: pins
        for key, pins in recorded.items()
        if everywhere or (folder.root / key).parent == folder.path
    }


def _sync_packages(key: str, pins: "Pins", lock_folder: Path, project_root: Path) -> None:
    """Build a skill's environment if it differs. No package's code is run unasked."""
    from arcli.core.errors import ArcliError
    from arcli.scaffold.environment_build import build_environment, is_built
    from arcli.scaffold.installer import Installer
    from arcli.skills.built_environment import EnvironmentPlace
    from arcli.skills.packages import setup_command
    from arcli.terminal.commands.skills_scope import agrees
    from arcli.terminal.output import can_ask, say

    place = EnvironmentPlace(lock_folder, key)
    if is_built(place, pins):
        return
    if not pins.is_complete:
        raise ArcliError(f"The packages of {key} have no versions.", f"Run: {setup_command(key)}")
    if pins.from_source:
        fact = f"{key} needs {', '.join(pins.from_source)} built from source, which runs its code."
        if not (can_ask() and agrees(f"{fact} Go on?")):
            raise ArcliError(fact, f"To allow that, run: {setup_command(key)} --yes")
    say(f"Installing {package_count(pins)} for {key}...", "dim", stderr=True)
    build_environment(place, pins, Installer(project_root))
    say(f"Restored the packages of {key}", "green")
    warn_of_install_scripts(pins)
