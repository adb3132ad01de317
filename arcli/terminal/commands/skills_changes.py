"""Showing what an update would change: new risky findings, then each skill's files."""

import sys
from collections.abc import Sequence

from arcli.core.text import plural
from arcli.lint.rules import RISKY_RULES
from arcli.scaffold.update import FileChange, SkillUpdate
from arcli.skills.discovery import FILE_NAME
from arcli.terminal.commands.skills_summary import (
    MOST_SKILLS,
    print_findings,
    some_of,
    warn_of_links,
)
from arcli.terminal.output import say
from arcli.terminal.problems import print_diagnostics

_MOST_FILES = 8
# For all the skills together.
_MOST_DIFF_LINES = 40
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def print_updates(updates: Sequence[SkillUpdate], *, verbose: bool) -> None:
    """The more skills have changed, the less is shown of each, unless `verbose`."""
    if not updates:
        return
    _print_risks(updates, verbose=verbose)
    is_whole = True
    for update in updates:
        if verbose:
            _print_update(update, most_files=sys.maxsize, most_lines=sys.maxsize)
            print_diagnostics(found for found in update.findings if found.code not in RISKY_RULES)
        elif len(updates) > MOST_SKILLS:
            say(f"{_heading(update)}{_script_note(update)}")
            is_whole = False
        else:
            most_lines = _MOST_DIFF_LINES // len(updates)
            is_whole &= _print_update(update, most_files=_MOST_FILES, most_lines=most_lines)
        warn_of_links(update.installed.name, update.staged.left_out)
    if not is_whole:
        say("--verbose shows every change and finding.", "dim")


def _print_risks(updates: Sequence[SkillUpdate], *, verbose: bool) -> None:
    risky = [update for update in updates if update.is_risky]
    if not risky:
        say("No new risky findings.\n")
        return
    names = some_of([update.installed.name for update in risky])
    say(f"New risky findings in {names}:\n", "bold yellow")
    for folder in dict.fromkeys(update.installed.folder for update in risky):
        findings = [
            found
            for update in risky
            for found in update.findings
            if update.installed.folder == folder and found.code in RISKY_RULES
        ]
        print_findings(findings, folder, verbose=verbose)


def _print_update(update: SkillUpdate, *, most_files: int, most_lines: int) -> bool:
    """Returns whether nothing was left out."""
    say(_heading(update), "bold")
    if update.installed.state() == "edited":
        say("  Your copy has local edits, and the changes below would undo them.", "yellow")
    is_whole = len(update.changes) <= most_files
    all_fit = sum(len(change.diff) for change in update.changes) <= most_lines
    for change in update.changes[:most_files]:
        say(f"  {_describe(change)}")
        # A diff that is cut short would hide its end, so it is shown whole or not at all.
        matters_most = change.is_script or change.name == FILE_NAME
        if len(change.diff) > most_lines or not (all_fit or matters_most):
            is_whole = False
            continue
        most_lines -= len(change.diff)
        for line in change.diff:
            say(f"    {line}", _DIFF_STYLES.get(line[:1], ""))
    if len(update.changes) > most_files:
        say(f"  and {plural(len(update.changes) - most_files, 'more file')}")
    others = [found.code for found in update.findings if found.code not in RISKY_RULES]
    if others:
        say(f"  {plural(len(others), 'other new finding')}: {some_of(sorted(set(others)))}")
    say("")
    return is_whole and not others


def _heading(update: SkillUpdate) -> str:
    heading = f"{update.installed}: {plural(len(update.changes), 'file')} changed"
    if update.staged.locked.commit:
        heading += f", {update.installed.locked.commit[:7]} to {update.staged.locked.commit[:7]}"
    return heading


def _script_note(update: SkillUpdate) -> str:
    scripts = sum(change.is_script for change in update.changes)
    if not scripts:
        return ""
    return f", {plural(scripts, 'script')} among them"


def _describe(change: FileChange) -> str:
    text = f"{change.kind:8}{change.name}"
    if change.is_script:
        text += " (script)"
    if change.diff:
        text += f"  +{change.count('+'):,} -{change.count('-'):,}"
    return text
