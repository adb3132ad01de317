"""`arcli skills lint`."""

import gc
from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from arcli.definitions.project import Project
    from arcli.lint.skills import Findings, Target


class Format(StrEnum):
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
    output: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.text,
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
      arcli skills lint --explain yaml-syntax
    """
    if explain is not None:
        _explain(explain)
        return

    from arcli.core.diagnostics import has_errors
    from arcli.lint.selection import selected_rules
    from arcli.lint.skills import lint_skills
    from arcli.terminal.commands.skills_scope import current_project

    # Linting makes many objects and no cycles, so the collector would only cost time.
    gc.disable()
    project = current_project()
    rules = selected_rules(project.config.lint)

    def lint(paths: Sequence[str]) -> "Findings":
        return lint_skills(_targets(paths, project), rules=rules, strict=strict)

    findings = lint(paths or [])
    if diff:
        _preview(findings, rules)
    if fix and findings.fixable_files:
        findings = _fix(findings, rules, paths or [], lint)
    _print(findings, output)
    raise typer.Exit(
        1 if has_errors(findings.diagnostics) or (strict and findings.diagnostics) else 0
    )


def _explain(code: str) -> None:
    from arcli.core.errors import SetupError
    from arcli.core.text import suggest
    from arcli.lint.rules import RULES
    from arcli.terminal.output import say

    if code.lower() not in RULES:
        raise SetupError(f"There is no lint rule `{code}`.", suggest(code, RULES))
    say(RULES[code.lower()].explanation())


def _targets(paths: Sequence[str], project: "Project") -> "list[Target]":
    from dataclasses import replace

    from arcli.lint.skills import Target
    from arcli.skills.search import search_sources
    from arcli.terminal.commands import skills_scope as scope

    if not paths:
        sources = search_sources(replace(scope.project_search(project), home=None))
        targets = [Target.of(source) for source in sources]
        if any(target.files for target in targets):
            return targets
    targets = []
    for path in paths or ["."]:
        source = scope.source_at(path, project)
        targets.append(Target.of(source))
        if not targets[-1].files:
            raise scope.no_skills(str(source) if paths else "this folder")
    return targets


def _preview(findings: "Findings", rules: Collection[str]) -> None:
    from arcli.core.text import plural
    from arcli.lint.fix import plan_fix
    from arcli.terminal.output import say
    from arcli.terminal.render.markdown import print_diff

    for file in findings.fixable_files:
        print_diff(plan_fix(file, rules).diff())
    say(f"--fix would change {plural(len(findings.fixable_files), 'file')}.", stderr=True)
    raise typer.Exit(1 if findings.fixable_files else 0)


def _fix(
    findings: "Findings",
    rules: Collection[str],
    paths: Sequence[str],
    lint: "Callable[[Sequence[str]], Findings]",
) -> "Findings":
    """Repair the files, and return what is left to find."""
    from pathlib import Path

    from arcli.core.files import absolute, shown_path
    from arcli.lint.fix import plan_fix
    from arcli.terminal.output import say

    renamed = {}
    for file in findings.fixable_files:
        repair = plan_fix(file, rules)
        repair.apply()
        renamed[repair.path] = str(repair.new_path)
        say(f"Fixed {shown_path(repair.new_path)}", "green", stderr=True)
    return lint([renamed.get(absolute(Path(path)), path) for path in paths])


def _print(findings: "Findings", output: Format) -> None:
    from arcli.lint import formats
    from arcli.terminal.output import print_json, say
    from arcli.terminal.problems import print_diagnostics

    if output is Format.json:
        print_json([formats.as_json(found) for found in findings.diagnostics], indent=2)
    elif output is Format.sarif:
        print_json(formats.as_sarif(findings.diagnostics), indent=2)
    elif output is Format.github:
        for found in findings.diagnostics:
            say(formats.as_github(found))
    else:
        print_diagnostics(findings.diagnostics)
        say(findings.summary())
        if findings.fixable:
            say(f"--fix can repair {findings.fixable:,} of them. Add --diff to see how.")
