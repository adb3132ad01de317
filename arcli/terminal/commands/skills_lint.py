"""`arcli skills lint`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    github = "github"
    sarif = "sarif"


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Files, folders or zips. Default: the project's."),
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Repair what can be repaired.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what --fix would change, and change nothing.")
    ] = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Allow only the specification's keys; fail on warnings."),
    ] = False,
    output: Annotated[
        ReportFormat, typer.Option("--format", help="How to print.")
    ] = ReportFormat.text,
    exclude: Annotated[
        list[str] | None,
        typer.Option("--exclude", metavar="GLOB", help="Skip these paths. Can be repeated."),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option("--baseline", metavar="FILE", help="Report only what is not in this file."),
    ] = None,
    write_baseline: Annotated[
        Path | None,
        typer.Option("--write-baseline", metavar="FILE", help="Record today's findings there."),
    ] = None,
    statistics: Annotated[
        bool, typer.Option("--statistics", help="Print the number of findings of each rule.")
    ] = False,
    explain: Annotated[
        str | None, typer.Option("--explain", metavar="CODE", help="Describe a rule and stop.")
    ] = None,
) -> None:
    """Check skills, and repair them with --fix.

    \b
    Examples:
      arcli skills lint
      arcli skills lint skills/report --fix --diff
      arcli skills lint --strict --format github
      arcli skills lint --baseline lint-baseline.json
      arcli skills lint --explain yaml-syntax
    """
    if explain is not None:
        _explain(explain)
        return

    from arcli.lint.early_parse import parsing_early

    with parsing_early(paths or ()) as parsed_so_far:
        from arcli.terminal.commands.lint_run import LintOptions, run_lint

        options = LintOptions(
            paths=paths or (),
            fix=fix,
            diff=diff,
            strict=strict,
            output=output.value,
            exclude=exclude or (),
            baseline=baseline,
            write_baseline=write_baseline,
            statistics=statistics,
        )
        raise typer.Exit(run_lint(options, parsed_so_far))


def _explain(code: str) -> None:
    from arcli.core.errors import SetupError
    from arcli.core.text import suggest
    from arcli.lint.rules import RULES
    from arcli.terminal.output import say

    if code.lower() not in RULES:
        raise SetupError(f"There is no lint rule `{code}`.", suggest(code, RULES))
    say(RULES[code.lower()].explanation())
