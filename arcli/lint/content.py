"""Checks of a skill's text: its length, and what should not be in it."""

from itertools import islice

from arcli.lint.hidden import MOST_PER_FILE, check_characters, check_comments, has_hidden
from arcli.skills.credentials import find_credentials, may_hold_credentials
from arcli.skills.document import Document
from arcli.skills.report import FileReport, Place

MOST_BODY_LINES = 500
# What `arcli skills new` writes in place of the step that only the author knows.
PLACEHOLDER_STEP = "Replace this step with what a capable newcomer would need to be told."


def check_body(document: Document) -> None:
    """Report a body that is empty, long or still a template."""
    if not document.body_start:
        return
    report = document.report
    body = document.body.strip()
    fence = report.text.count("\n", 0, document.body_start - 1) + 1
    lines = body.count("\n") + 1
    if not body:
        message = "The skill has no instructions."
        remedy = "Write them below the frontmatter."
        report.add("warning", "empty-body", Place(fence, 1, 3), message, remedy)
    elif lines > MOST_BODY_LINES:
        message = f"The body has {lines:,} lines, and the advised most is {MOST_BODY_LINES}."
        remedy = "Move detail to files in references/, which the model reads only when needed."
        report.add("warning", "long-body", Place(fence + MOST_BODY_LINES + 1), message, remedy)
    # Its start is enough, as an editor may have wrapped the line.
    start = report.text.find(PLACEHOLDER_STEP[:37], document.body_start)
    if start >= 0:
        place = report.place(start, start + len(PLACEHOLDER_STEP))
        message = "This step is still the one from the template."
        report.add("warning", "placeholder", place, message, "Write what the model should do.")


def check_text(report: FileReport, *, is_main: bool = False) -> None:
    """The checks that apply to bundled files as much as to SKILL.md, which `is_main` marks."""
    data = report.utf8 or report.text.encode()
    if may_hold_credentials(data):
        for kind, start, end in islice(find_credentials(report.text), MOST_PER_FILE):
            message = f"This looks like {kind}."
            remedy = "Revoke it, and read it from the environment."
            report.add("warning", "credential", report.place(start, end), message, remedy)
    if has_hidden(data):
        check_characters(report)
    check_comments(report, is_main=is_main)
