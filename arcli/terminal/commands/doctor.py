"""`arcli doctor`."""

import typer

from arcli.terminal.output import say

_MARKS = {"ok": ("✓", ""), "note": ("·", "dim"), "warning": ("!", "yellow"), "error": ("✗", "red")}


def command() -> None:
    """Check the setup, and say what is broken.

    It covers the config, the model and its key, extras, the sandbox, agents, and skills
    with the packages and programs that they need.
    It runs none of the project's code, contacts nothing, and never shows a key.
    """
    from arcli.lint.health import examine
    from arcli.scaffold.dependency_health import check_dependencies

    findings = list(examine(check_dependencies))
    topic = ""
    for finding in findings:
        if finding.topic != topic:
            if topic:
                say("")
            say(finding.topic, "bold")
            topic = finding.topic
        mark, style = _MARKS[finding.status]
        say(f"  {mark} {finding.text}", style)
        if finding.remedy:
            say("    " + finding.remedy.replace("\n", "\n    "), "dim")
    if any(finding.status == "error" for finding in findings):
        raise typer.Exit(1)
