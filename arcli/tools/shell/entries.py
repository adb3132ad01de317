"""Matching the entries of `allowed_commands` and `ask_commands` against what a line runs."""

import re
from collections.abc import Sequence
from pathlib import Path

from arcli.tools.shell.policy import ANY_LINE, ShellPolicy, entry_words
from arcli.tools.shell.scripts import INTERPRETERS

_WORD = re.compile(r"[^\s(){}`<>=]+")


def longest_entry(
    entries: Sequence[str], words: Sequence[str | None], *, unknown_matches: bool
) -> list[str]:
    """The longest entry that starts the command. A word that bash expands is unknown."""

    def starts_command(entry: list[str]) -> bool:
        for at, wanted in enumerate(entry):
            if at == len(words) or words[at] != wanted:
                return unknown_matches and at < len(words) and words[at] is None
        return True

    candidates = (entry_words(entry) for entry in entries if entry != ANY_LINE)
    return max(filter(starts_command, candidates), key=len, default=[])


def entries_mentioned(line: str, policy: ShellPolicy) -> list[str]:
    """The named `ask_commands` that a line which could not be judged seems to run.

    An entry's words count wherever they stand in order in one command, also inside quotes.
    """
    unquoted = re.sub(r"""\\\n|['"\\]""", "", line)
    commands = [_WORD.findall(each) for each in re.split(r"[;&|\n]", unquoted)]
    mentioned = []
    for entry in policy.ask_commands:
        wanted = _WORD.findall(" ".join(entry_words(entry)))
        scripts = [word for word in wanted[1:] if Path(word).suffix.lower() in INTERPRETERS]
        # A script is covered however it is started.
        wanted = scripts[:1] or wanted
        if entry != ANY_LINE and wanted and any(_in_order(wanted, each) for each in commands):
            mentioned.append(f"`{entry}`")
    return mentioned


def _in_order(wanted: Sequence[str], words: Sequence[str]) -> bool:
    """Paths are compared by their last part."""
    remaining = (word.rpartition("/")[2] for word in words)
    return all(word.rpartition("/")[2] in remaining for word in wanted)
