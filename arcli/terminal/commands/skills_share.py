"""`arcli skills add`, `sync`, `remove` and `pack`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from arcli.scaffold.install import Offer

Force = Annotated[bool, typer.Option("--force", help="Discard local edits without asking.")]


def add(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A folder, a zip, a URL or a git repository.")
    ],
    names: Annotated[
        list[str] | None,
        typer.Option("--skill", metavar="NAME", help="Add only this skill. Can be repeated."),
    ] = None,
    ref: Annotated[str, typer.Option("--ref", metavar="REF", help="A branch, tag or commit.")] = "",
    path: Annotated[
        str, typer.Option("--path", metavar="FOLDER", help="Look only in this subfolder.")
    ] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before adding.")] = False,
    force: Force = False,
) -> None:
    """Install skills into skills/ and record them in arcli.lock.

    Lint findings and bundled scripts are shown first. Nothing from the source is run.

    \b
    Examples:
      arcli skills add ../team-skills/report
      arcli skills add https://example.com/skills.zip --skill report
      arcli skills add https://example.com/team/skills.git --ref v1.2 --path skills/report
    """
    from arcli.core.text import plural
    from arcli.scaffold.install import install, offered, state_of
    from arcli.scaffold.lockfile import read_lock
    from arcli.scaffold.origin import parse_origin
    from arcli.terminal.commands.skills_scope import agrees, current_project
    from arcli.terminal.output import can_ask, say, warn

    root = current_project().root
    lock = read_lock(root)
    origin = parse_origin(source, Path.cwd(), ref=ref, path=path)
    with offered(origin, root, names or ()) as offer:
        _print_offer(offer)
        usable = [skill for skill in offer.skills if skill.loads]
        if usable and can_ask() and not (yes or agrees(f"Add {plural(len(usable), 'skill')}?")):
            say("Nothing was added.", stderr=True)
            raise typer.Exit(1)
        added = 0
        for skill in offer.skills:
            state = state_of(root, skill.name, skill.locked, lock.get(skill.name))
            if not skill.loads:
                warn(f"`{skill.name}` was not added, as it cannot be loaded.")
            elif state != "edited" or _may_discard(skill.name, skill.name in lock, force):
                install(root, skill)
                verb = {"missing": "Added", "current": "Unchanged:"}.get(state, "Updated")
                say(f"{verb} skills/{skill.name}", "green")
                added += 1
    if added and "://" in origin.address and origin.recorded(root) != origin.address:
        warn("The lock file omits the address's password and query, which `sync` may then lack.")
    raise typer.Exit(0 if added == len(offer.skills) else 1)


def sync(force: Force = False) -> None:
    """Restore every skill in arcli.lock exactly as it was recorded."""
    from arcli.core.errors import ArcliError, SetupError
    from arcli.core.text import plural
    from arcli.scaffold.install import restorer, state_of
    from arcli.scaffold.lockfile import LOCK_NAME, read_lock
    from arcli.terminal.commands.skills_scope import current_project
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_error

    root = current_project().root
    if not (root / LOCK_NAME).exists():
        raise SetupError(f"There is no {LOCK_NAME} in {root}.", "`arcli skills add` creates it.")
    lock, matching = read_lock(root), 0
    with restorer(root) as skills:
        for name, locked in lock.items():
            state = state_of(root, name, locked)
            if state == "edited" and not _may_discard(name, True, force):
                continue
            try:
                if state != "current":
                    skills.restore(name, locked)
                    say(f"Restored skills/{name}", "green")
                matching += 1
            except ArcliError as error:
                print_error(error)
    say(f"In step with {LOCK_NAME}: {matching:,} of {plural(len(lock), 'skill')}.")
    raise typer.Exit(0 if matching == len(lock) else 1)


def remove(name: Annotated[str, typer.Argument(metavar="NAME")], force: Force = False) -> None:
    """Delete a skill from skills/ and from arcli.lock."""
    from arcli.core.errors import SetupError
    from arcli.core.text import suggest
    from arcli.scaffold.install import state_of, uninstall
    from arcli.scaffold.lockfile import read_lock
    from arcli.terminal.commands.skills_scope import current_project
    from arcli.terminal.output import say

    root = current_project().root
    lock = read_lock(root)
    names = {*lock, *(path.name for path in (root / "skills").glob("*") if path.is_dir())}
    if name not in names:
        raise SetupError(f"There is no skill `{name}` in skills/.", suggest(name, names))
    is_own_work = name not in lock or state_of(root, name, lock[name]) == "edited"
    if is_own_work and not _may_discard(name, name in lock, force):
        raise typer.Exit(1)
    uninstall(root, name)
    say(f"Removed skills/{name}")


def pack(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name or a path.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: NAME.zip")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Pack despite errors, and replace any file.")
    ] = False,
) -> None:
    """Make a reproducible zip of a skill, which works as a source and with `skills add`."""
    import hashlib

    from arcli.core.errors import ArcliError, SetupError
    from arcli.core.files import shown_path, write_atomically
    from arcli.lint.selection import selected_rules
    from arcli.lint.skills import Target, lint_skills
    from arcli.scaffold.pack import is_packed, links_left_out, pack_skill
    from arcli.skills.discovery import skill_file_at
    from arcli.skills.fields import styled_name
    from arcli.terminal.commands import skills_scope as scope
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_diagnostics

    project = scope.current_project()
    skill, _ = scope.named_skill(name, project)
    file = skill_file_at(skill.path) if skill.path else None
    if file is None:
        raise SetupError(f"The skill `{name}` has no file to pack.")
    findings = lint_skills([Target([file])], rules=selected_rules(project.config.lint))
    print_diagnostics(findings.diagnostics)
    if not force and any(
        d.severity == "error" or d.code == "credential" for d in findings.diagnostics
    ):
        raise ArcliError(f"`{skill.name}` was not packed.", "Mend the above, or add --force.")
    folder = styled_name(skill.name) or "skill"
    output = output or Path()
    output = output / f"{folder}.zip" if output.is_dir() else output
    if output.exists() and not (force or is_packed(output)):
        raise SetupError(
            f"{output} already exists.", "Choose another with --output, or add --force."
        )
    _warn_of_links(folder, links_left_out(file))
    content = pack_skill(folder, file)
    write_atomically(output, content)
    say(f"Packed {shown_path(output)}\nsha256={hashlib.sha256(content).hexdigest()}")


def _print_offer(offer: "Offer") -> None:
    from arcli.lint.skills import lint_skills
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_diagnostics

    commit = f" at {offer.origin.commit[:12]}" if offer.origin.commit else ""
    say(f"From {offer.origin}{commit}:", "bold")
    for skill in offer.skills:
        scripts = skill.scripts()
        say(
            f"  {skill.name}, "
            + (f"with scripts: {', '.join(scripts)}" if scripts else "no scripts")
        )
        _warn_of_links(skill.name, skill.left_out)
    say("")
    # Every rule, as a project's choice of rules is about its own skills.
    findings = lint_skills([offer.target])
    print_diagnostics(findings.diagnostics)
    say(findings.summary())


def _warn_of_links(name: str, links: Sequence[str]) -> None:
    from arcli.terminal.output import warn

    for link in links:
        warn(f"{name}/{link} is left out: it links to a folder, or to a file outside the skill.")


def _may_discard(name: str, is_locked: bool, force: bool) -> bool:
    from arcli.terminal.commands.skills_scope import agrees
    from arcli.terminal.output import can_ask, warn

    fact = f"skills/{name} " + ("has local edits" if is_locked else "was not installed by arcli")
    if force or (can_ask() and agrees(f"{fact}. Discard what is there?")):
        return True
    warn(f"{fact}, so it was left as it is. To discard it, add --force.")
    return False
