"""`arcli skills add`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from arcli.terminal.commands.skills_installed import Verbose, may_discard

if TYPE_CHECKING:
    from arcli.scaffold.destination import SkillFolder
    from arcli.scaffold.lockfile import Locked
    from arcli.scaffold.staging import StagedSkill


def add(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="OWNER/REPO or PLUGIN@OWNER/REPO on GitHub, a repository, a folder or a zip.",
        ),
    ],
    names: Annotated[
        list[str] | None,
        typer.Option("--skill", metavar="NAME", help="Add only this skill. Can be repeated."),
    ] = None,
    plugins: Annotated[
        list[str] | None,
        typer.Option(
            "--plugin", metavar="NAME", help="Add a marketplace plugin's skills. Can be repeated."
        ),
    ] = None,
    list_only: Annotated[
        bool, typer.Option("--list", help="Show what the source has, and add nothing.")
    ] = False,
    into: Annotated[
        str | None,
        typer.Option("--into", metavar="DIR", help="Such as .claude/skills. Default: skills/"),
    ] = None,
    ref: Annotated[str, typer.Option("--ref", metavar="REF", help="A branch, tag or commit.")] = "",
    path: Annotated[
        str, typer.Option("--path", metavar="FOLDER", help="Look only in this subfolder.")
    ] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before adding.")] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Replace local edits, or a skill from another source."),
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Install skills into skills/ and record them in arcli.lock.

    Bundled scripts and risky lint findings are shown first. Nothing from the source is run.

    \b
    Examples:
      arcli skills add anthropics/skills --list
      arcli skills add anthropics/skills --skill pdf --into .claude/skills
      arcli skills add document-skills@anthropics/skills
      arcli skills add ../team-skills/report
      arcli skills add https://example.com/team/skills.git --ref v1.2 --path skills/report
    """
    from arcli.core.text import plural
    from arcli.scaffold.catalog import SourceCatalog
    from arcli.scaffold.destination import skill_folder
    from arcli.scaffold.origin import fetching, parse_origin
    from arcli.scaffold.staging import stage_skills
    from arcli.terminal.commands.skills_choice import choose_skills, print_catalog
    from arcli.terminal.commands.skills_scope import agrees, current_project
    from arcli.terminal.commands.skills_summary import print_summary
    from arcli.terminal.output import can_ask, say, warn

    folder = skill_folder(current_project().root, into)
    origin = parse_origin(source, Path.cwd(), ref=ref, path=path)
    names = names or []
    plugins = list(filter(None, [origin.plugin, *(plugins or [])]))
    asks = can_ask() and not yes
    if not list_only:
        folder.locked()  # A broken lock file should stop the command before any download.
    with fetching() as fetcher:
        catalog = SourceCatalog(origin, fetcher)
        if list_only:
            print_catalog(catalog, names, plugins, verbose=verbose)
            return
        chosen, skipped = choose_skills(catalog, names, plugins, asks=asks)
        staged = stage_skills(chosen, folder, fetcher)
        if staged:
            print_summary(chosen, staged, folder, verbose=verbose)
        usable = sum(skill.loads for skill in staged)
        if not staged or (usable and asks and not agrees(f"Add {plural(usable, 'skill')}?")):
            say("Nothing was added.", stderr=True)
            raise typer.Exit(1)
        added = _install_all(staged, folder, force=force, verbose=verbose)
    if added and "://" in origin.address and origin.recorded(folder.root) != origin.address:
        warn("The lock file omits the address's password and query, which `sync` may then lack.")
    if skipped or added < len(staged):
        raise typer.Exit(1)


def _install_all(
    staged: Sequence["StagedSkill"], folder: "SkillFolder", *, force: bool, verbose: bool
) -> int:
    """Returns how many of the skills are now in place."""
    from collections import Counter

    from arcli.core.text import plural
    from arcli.scaffold.install import install, state_of
    from arcli.scaffold.origin import same_source
    from arcli.terminal.commands.skills_summary import MOST_SKILLS
    from arcli.terminal.output import say, warn

    names_each = verbose or len(staged) <= MOST_SKILLS
    verbs: Counter[str] = Counter()
    with folder.recording() as entries:
        for skill in staged:
            if not skill.loads:
                warn(f"`{skill.name}` was not added, as it cannot be loaded.")
                continue
            place = folder.shown(skill.name)
            recorded = entries.get(skill.name)
            state = state_of(folder.path / skill.name, skill.locked, recorded)
            verb = {"missing": "Added", "current": "Unchanged:"}.get(state, "Updated")
            if recorded and not same_source(recorded, skill.locked, folder.root):
                if not _may_replace(place, recorded, force=force):
                    continue
                verb = "Replaced"
            elif not recorded and state in ("replaceable", "edited"):
                # With no entry, nothing says that this is an earlier version of the same skill.
                state = "edited"
                verb = "Replaced"
            if state == "edited" and not may_discard(place, is_locked=bool(recorded), force=force):
                continue
            install(skill, folder)
            entries[skill.name] = skill.locked
            verbs[verb] += 1
            if names_each:
                say(f"{verb} {place}", "green")
    if not names_each:
        for verb, count in verbs.items():
            say(f"{verb} {plural(count, 'skill')} in {folder.shown()}", "green")
    return verbs.total()


def _may_replace(place: str, recorded: "Locked", *, force: bool) -> bool:
    """Whether a skill that came from elsewhere may give way. Warns if it may not."""
    from arcli.terminal.commands.skills_scope import agrees
    from arcli.terminal.output import can_ask, warn

    source = recorded.source
    if recorded.path or recorded.folder:
        source += f" ({Path(recorded.path, recorded.folder).as_posix()})"
    fact = f"{place} came from another source, {source}"
    if force or (can_ask() and agrees(f"{fact}. Replace it?")):
        return True
    warn(f"{fact}, so it was left as it is. To replace it, add --force.")
    return False
