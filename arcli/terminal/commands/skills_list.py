"""`arcli skills list` and `arcli skills show`."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from arcli.skills.listing import SkillListing

_STATUS_WORDS = {"ok": "loaded", "shadowed": "shadowed", "broken": "broken"}
_STATUS_STYLES = {"ok": "green", "shadowed": "yellow", "broken": "red"}


def list_skills(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Folders, zips or files. Default: the project's."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
) -> None:
    """List skills with their source, status and estimated tokens.

    \b
    Examples:
      arcli skills list
      arcli skills list vendor/skills.zip --json
    """
    from arcli.core.diagnostics import Diagnostic, has_errors
    from arcli.skills.search import survey, survey_sources
    from arcli.terminal.commands import skills_scope as scope
    from arcli.terminal.output import print_json, say

    project = scope.current_project()
    problems: list[Diagnostic] = []
    if paths:
        found = survey_sources([scope.source_at(path, project) for path in paths], problems)
    else:
        found = survey(scope.project_search(project), problems)
    if as_json:
        print_json([_as_json(each) for each in found], indent=2)
    elif found:
        _print_listing(found)
    elif not problems:
        say("There are no skills here. Create one with: arcli skills new NAME", stderr=True)
    scope.print_warnings(problems)
    raise typer.Exit(1 if has_errors(problems) else 0)


def show(name: Annotated[str, typer.Argument(metavar="NAME", help="A name or a path.")]) -> None:
    """Print what the model receives when it loads a skill.

    Its source, catalog entry and estimated tokens go to standard error.
    """
    from arcli.core.files import shown_path
    from arcli.core.text import estimate_tokens
    from arcli.skills.disclosure import catalog_entry, skill_text
    from arcli.terminal.commands import skills_scope as scope
    from arcli.terminal.output import say

    skill, warnings = scope.named_skill(name, scope.current_project())
    scope.print_warnings(warnings)
    entry = catalog_entry(skill)
    text = skill_text(skill, "load_skill")
    listing = f"In every request, about {estimate_tokens(entry):,} tokens:\n{entry}"
    if not skill.model_invocable:
        listing = "Not in the catalog: only the user can load it.\n"
    say(f"{skill.name}, from {shown_path(skill.path or name)}\n", "bold", stderr=True)
    say(f"{listing}\nWhen loaded, about {estimate_tokens(text):,} tokens:", "dim", stderr=True)
    say(text)


def _tokens(found: "SkillListing") -> tuple[int, int]:
    """Estimates for its entry in the catalog, and for its body."""
    from arcli.core.text import estimate_tokens
    from arcli.skills.disclosure import catalog_entry

    skill = found.skill
    if skill is None:
        return 0, 0
    listing = estimate_tokens(catalog_entry(skill)) if skill.model_invocable else 0
    return listing, estimate_tokens(skill.instructions)


def _as_json(found: "SkillListing") -> dict[str, Any]:
    from arcli.core.files import shown_path
    from arcli.lint.formats import as_json
    from arcli.skills.credentials import mask_credentials

    listing, body = _tokens(found)
    return {
        "name": found.name,
        "description": mask_credentials(found.description),
        "path": shown_path(found.path) if found.path else None,
        "status": found.status,
        "diagnostics": [as_json(each) for each in found.diagnostics],
        "source": found.source,
        "estimated_tokens": {"listing": listing, "body": body},
    }


def _print_listing(skills: Sequence["SkillListing"]) -> None:
    from arcli.core.files import shown_path
    from arcli.core.text import plural
    from arcli.terminal.output import console, plain, say, table

    grid = table("Name", "Status", "Listing", "Body", "Source")
    for column in grid.columns[2:4]:
        column.justify = "right"
    ordered = sorted(skills, key=lambda found: found.name.casefold())
    names = Counter(found.name for found in skills)
    for found in ordered:
        status = _STATUS_WORDS[found.status]
        if found.status == "ok" and found.skill and not found.skill.model_invocable:
            status = "user only"
        counts = (f"{count:,}" if count else "-" for count in _tokens(found))
        style = _STATUS_STYLES[found.status]
        # Skills of one name are told apart, and picked, by their paths.
        source = found.place if names[found.name] > 1 else found.source
        grid.add_row(plain(found.name), plain(status, style), *counts, plain(source, "dim"))
    # In a pipe there is no screen to fit, and a folded name cannot be searched for.
    if not sys.stdout.isatty():
        console().width = 10_000
    console().print(grid)
    statuses = Counter(_STATUS_WORDS[found.status] for found in skills)
    counted = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    total = sum(_tokens(found)[0] for found in skills if found.status == "ok")
    say(f"\n{plural(len(skills), 'skill')}: {counted}. Token counts are estimates.")
    say(f"Listing all that load adds about {total:,} tokens to every request.")
    noted = [(found, each) for found in ordered for each in found.diagnostics]
    if noted:
        say("")
    for found, each in noted:
        place = f"{shown_path(each.path)}:{each.line}"
        say(f"{place}: {each.message}", "red" if found.status == "broken" else "yellow")
    if any(found.status != "shadowed" for found, _ in noted):
        say("For remedies, run: arcli skills lint")
