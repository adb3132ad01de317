"""`arcli skills pack`."""

from pathlib import Path
from typing import Annotated

import typer

# Warnings that stop a skill from being packed, as every error does.
_STOP_PACKING = ("credential", "placeholder")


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
    from arcli.lint.selection import lint_settings
    from arcli.lint.skills import Target, lint_skills
    from arcli.scaffold.pack import is_packed, links_left_out, pack_skill
    from arcli.skills.discovery import skill_file_at
    from arcli.skills.fields import styled_name
    from arcli.terminal.commands import skills_scope as scope
    from arcli.terminal.commands.skills_summary import warn_of_links
    from arcli.terminal.output import say
    from arcli.terminal.problems import print_diagnostics

    project = scope.current_project()
    skill, _ = scope.named_skill(name, project)
    file = None
    if skill.path:
        file = skill_file_at(skill.path)
    if file is None:
        raise SetupError(f"The skill `{name}` has no file to pack.")
    # A skill that is about to be shared is checked, even if the project's own runs exclude it.
    settings = lint_settings(project.config.lint, project.root)._replace(exclude=())
    findings = lint_skills([Target([file])], settings=settings)
    print_diagnostics(findings.diagnostics)
    is_unfit = any(
        found.severity == "error" or found.code in _STOP_PACKING for found in findings.diagnostics
    )
    if is_unfit and not force:
        raise ArcliError(f"`{skill.name}` was not packed.", "Mend the above, or add --force.")
    folder = styled_name(skill.name) or "skill"
    output = output or Path()
    if output.is_dir():
        output = output / f"{folder}.zip"
    if output.exists() and not (force or is_packed(output)):
        raise SetupError(
            f"{output} already exists.", "Choose another with --output, or add --force."
        )
    warn_of_links(folder, links_left_out(file))
    content = pack_skill(folder, file)
    write_atomically(output, content)
    say(f"Packed {shown_path(output)}\nsha256={hashlib.sha256(content).hexdigest()}")
