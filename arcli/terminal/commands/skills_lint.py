"""`arcli skills lint`."""

import gc
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from arcli.definitions.project import Project
    from arcli.lint.fix import Fix
    from arcli.lint.selection import LintSettings
    from arcli.lint.skills import Findings, Target

_MOST_LISTED_KEYS = 8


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

    from arcli.core.diagnostics import has_errors
    from arcli.core.errors import SetupError
    from arcli.lint.selection import lint_settings
    from arcli.lint.skills import lint_skills
    from arcli.terminal.commands.skills_scope import current_project

    if statistics and output in (Format.github, Format.sarif):
        raise SetupError(f"--statistics has no {output} format.", "Use text or json.")
    # Linting makes many objects and no cycles, so the collector would only cost time.
    gc.disable()
    project = current_project()
    settings = lint_settings(project.config.lint, project.root)
    settings = settings._replace(exclude=[*settings.exclude, *(exclude or ())])
    paths = paths or []

    findings = lint_skills(_targets(paths, project), settings=settings, strict=strict)
    if diff:
        _preview(_fixes(findings, settings, strict))
    if fix and findings.fixable_files:
        paths = _apply(_fixes(findings, settings, strict), paths)
        findings = lint_skills(_targets(paths, project), settings=settings, strict=strict)
    if write_baseline:
        _write_baseline(findings, write_baseline)
        return
    total = len(findings.diagnostics)
    if baseline:
        findings = _without_known(findings, baseline)
    if statistics:
        _print_statistics(findings, output)
    else:
        _print_findings(findings, output)
    if output is Format.text:
        _print_summary(findings, known=total - len(findings.diagnostics))
    failed = has_errors(findings.diagnostics) or (strict and findings.diagnostics)
    raise typer.Exit(1 if failed else 0)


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
        # Without a config file, this may as well be a checkout of somebody's collection.
        is_project = project.config.path is not None
        targets = [Target.of(source, offered_together=is_project) for source in sources]
        if any(target.files for target in targets):
            return targets
    targets = []
    for path in paths or ["."]:
        source = scope.source_at(path, project)
        targets.append(Target.of(source))
        if not targets[-1].files:
            raise scope.no_skills(str(source) if paths else "this folder")
    return targets


def _fixes(findings: "Findings", settings: "LintSettings", strict: bool) -> "list[Fix]":
    from arcli.lint.fix import plan_fix
    from arcli.lint.skills import fix_rules

    return [plan_fix(file, fix_rules(file, settings, strict)) for file in findings.fixable_files]


def _preview(fixes: "Sequence[Fix]") -> None:
    from arcli.core.text import plural
    from arcli.terminal.output import say
    from arcli.terminal.render.markdown import print_diff

    for fix in fixes:
        print_diff(fix.diff())
    say(f"--fix would change {plural(len(fixes), 'file')}.", stderr=True)
    raise typer.Exit(1 if fixes else 0)


def _apply(fixes: "Sequence[Fix]", paths: Sequence[str]) -> list[str]:
    """Repair the files, and return `paths` with any new file names."""
    from arcli.core.files import absolute, shown_path
    from arcli.terminal.output import say

    for fix in fixes:
        fix.apply()
        note = ""
        if fix.encoding != fix.new_encoding:
            note = f" (read as {fix.encoding}, saved as UTF-8)"
        say(f"Fixed {shown_path(fix.new_path)}{note}", "green", stderr=True)
    renamed = {fix.path: str(fix.new_path) for fix in fixes}
    return [renamed.get(absolute(path), path) for path in paths]


def _write_baseline(findings: "Findings", path: Path) -> None:
    from arcli.core.text import plural
    from arcli.lint.baseline import write_baseline
    from arcli.terminal.output import say

    checked = {file.folder or file.path for file in findings.files}
    write_baseline(path, findings.diagnostics, checked)
    count = plural(len(findings.diagnostics), "finding")
    say(f"Recorded {count} in {path}. To see only new ones, add: --baseline {path}", stderr=True)


def _without_known(findings: "Findings", baseline: Path) -> "Findings":
    from dataclasses import replace

    from arcli.lint.baseline import new_findings

    return replace(findings, diagnostics=new_findings(findings.diagnostics, baseline))


def _print_findings(findings: "Findings", output: Format) -> None:
    from arcli.terminal.output import print_json, say
    from arcli.terminal.problems import print_diagnostics

    if output is Format.text:
        print_diagnostics(findings.diagnostics)
        return

    from arcli.lint import formats

    if output is Format.json:
        print_json([formats.as_json(found) for found in findings.diagnostics], indent=2)
    elif output is Format.sarif:
        print_json(formats.as_sarif(findings.diagnostics), indent=2)
    else:
        for found in findings.diagnostics:
            say(formats.as_github(found))


def _print_statistics(findings: "Findings", output: Format) -> None:
    from arcli.lint.rules import RULES
    from arcli.terminal.output import print_json, say

    counts = Counter((found.code, found.severity) for found in findings.diagnostics)
    fixable = Counter(
        (found.code, found.severity) for found in findings.diagnostics if found in findings.repairs
    )
    rows = [
        {"code": code, "severity": severity, "count": count, "fixable": fixable[code, severity]}
        for (code, severity), count in counts.most_common()
    ]
    if output is Format.json:
        print_json(rows, indent=2)
        return
    for (code, severity), count in counts.most_common():
        say(f"{count:>6,}  {severity:<7}  {code:<19}  {RULES[code].summary}")
    if counts:
        say("")


def _print_summary(findings: "Findings", known: int) -> None:
    from arcli.core.text import plural
    from arcli.skills.credentials import mask_credentials
    from arcli.terminal.output import say

    if findings.extra_keys:
        common = findings.extra_keys.most_common(_MOST_LISTED_KEYS)
        listed = ", ".join(f"{key[:40]} ({count:,})" for key, count in common)
        if len(findings.extra_keys) > len(common):
            listed += f" and {len(findings.extra_keys) - len(common):,} more"
        say(mask_credentials(f"Keys outside the specification, not counted: {listed}."), "dim")
    if known:
        say(f"The baseline hides {plural(known, 'known finding')}.", "dim")
    say(findings.summary())
    if findings.fixable:
        say(f"--fix can repair {findings.fixable:,} of them. Add --diff to see how.")
