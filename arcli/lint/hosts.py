"""What works in one host only, or is refused by one."""

import re
from collections.abc import Collection

from arcli.skills.document import Document
from arcli.skills.report import Place

# These patterns are seldom needed, and compiled only then.
_PLUGIN_PATH = r"(\$\{CLAUDE_PLUGIN_ROOT\}|\$CLAUDE_PLUGIN_ROOT\b)\"?/([\w./-]*\w)"
# A folder into which one host installs skills, a skill's name, and a path within that skill.
_INSTALLED_PATH = (
    r"((?:(?:~|\$HOME|\$\{HOME\})/)?\.[a-z]{2,20}/skills|\$\{?CODEX_HOME\}?/skills"
    r"|/mnt/skills/\w+)/([\w-]+)/([\w./-]*\w)"
)
_TAG = r"</?[A-Za-z][^<>]{0,200}>"
_COMMAND_USAGE = r"(?<!\S)/[\w:-]+(?: [\w-]+)? \Z"
_RESERVED_WORDS = ("anthropic", "claude")


def check_host_paths(document: Document, files: Collection[str]) -> None:
    """Report the first path to the skill's own files that holds in one host only."""
    report = document.report
    text = report.text
    if "/skills/" not in text and not ("$" in text and "CLAUDE_PLUGIN_ROOT" in text):
        return
    for match in re.compile(_PLUGIN_PATH).finditer(text, document.body_start):
        message = f"`{match[1]}` is set only by Claude Code, and only in a plugin."
        remedy = "Bundle the file with the skill, and write its path from the skill's folder."
        relative = _bundled_ending(match[2], files)
        if relative:
            remedy = f"Write `{relative}`, which starts at the skill's folder."
        report.add("warning", "host-path", report.place(*match.span()), message, remedy)
        break
    for match in re.compile(_INSTALLED_PATH).finditer(text, document.body_start):
        is_own = match[2] == document.name and match[3] in files
        if is_own and match[3] != "SKILL.md":
            message = f"This path holds only where the skill is installed in `{match[1]}`."
            remedy = f"Write `{match[3]}`, which starts at the skill's folder."
            report.add("warning", "host-path", report.place(*match.span()), message, remedy)
            break


def _bundled_ending(path: str, files: Collection[str]) -> str | None:
    """The longest ending of a path that is one of the skill's files."""
    parts = path.split("/")[-50:]
    endings = ("/".join(parts[index:]) for index in range(len(parts)))
    return next((ending for ending in endings if ending in files), None)


def check_upload(document: Document, *, strict: bool) -> None:
    """Report what claude.ai refuses in a name or a description, and the specification allows."""
    report = document.report
    for word in _RESERVED_WORDS:
        if word in document.name.lower():
            message = f"claude.ai refuses to upload a skill whose name holds `{word}`."
            remedy = "Rename the skill if it is meant for claude.ai."
            place = Place.of(document.fields["name"])
            report.add("warning", "upload-refused", place, message, remedy)
            break
    tag = "<" in document.description and re.search(_TAG, document.description)
    # A slash command is written for a terminal host, and is hardly meant for upload.
    if tag and (strict or not re.search(_COMMAND_USAGE, document.description[: tag.start()])):
        place = Place.of(document.fields["description"])
        start = report.text.find(tag[0], 0, document.body_start)
        if start >= 0:
            place = report.place(start, start + len(tag[0]))
        message = f"claude.ai refuses to upload a skill whose description holds a tag: `{tag[0]}`."
        report.add("warning", "upload-refused", place, message, "Leave the angle brackets out.")
