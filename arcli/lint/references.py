"""Finding references to files that a skill does not bundle.

Skills also speak of the user's files and of files yet to be written, so a path counts only where
it is plainly meant as the skill's own.
"""

import os
import posixpath
import re
from bisect import bisect
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from arcli.core.text import nearest
from arcli.skills.document import Document

# These two search every body, so each starts with a rare character that the engine can skip to.
_LINK = re.compile(r"\]\((?!https?:)(?:<([^<>\n]++)>|((?:[^\s()]++|\([^\s()]*+\))++))[ )]")
_MENTION = re.compile(
    r"/(?:(?<=(scripts)/)|(?<=(references)/)|(?<=(assets)/))"
    r"[\w./-]{1,200}\.[A-Za-z]\w{0,4}(?![\w/*{<$-]|\.\w)"
)
# The rest are seldom needed, and compiled only then.
_DEFINITION = r"\n {0,3}\[[^\]\n^]{1,100}\]: +(\S+\.\w+)(?=\n|\Z| +[\"'(])"
_OWN_PREFIX = r"(?:^|[\s`\"'(*])(?:\./)?$|(?:baseDir|SKILL_DIR|skill[_-]dir)[}>]?/$"
_FENCE = r"\n[ \t>]*(`{3,}|~{3,})([^\n]*)"
_NOT_A_FILE = r"^(?:[A-Za-z][\w+.-]*:|[/#~@]|www\.|path/to/)|[{}<>$*\[\]|\\]|\.\.\.|…"
_ILLUSTRATION = (
    r"(?i)\b(?:e\.g\.|examples?\b[:*]|for example|such as|like\b|creat|generat|writ(?:e|ing)\b"
    r"|sav(?:e|ing)\b|add\b|outputs?\b|would\b|your\b"
    r"|(?:project|repo|repository)(?:'s)?\b|if (?:it|present|there))"
)
# A link that shows how to write one, as in "Format each entry as: [Title](page.md)".
_SAMPLE_LINK = (
    r"(?i)(?:\be\.g\.,?|\b(?:for example|such as|like)[,:]?|\b(?:as|format|syntax)\**:)"
    r"[\s*-]*!?\[[^\]]*\]\(<?$"
)
_RUNS = r"(?i)(?:\b(?:run|execute|python3?|bash|sh|node)\b[ `]*|^\s*)(?:\./)?$"
_SHELL_BLOCKS = ("", "bash", "sh", "shell", "console", "zsh", "powershell")
_MOST_FINDINGS = 100


def check_references(document: Document, files: Collection[str]) -> None:
    if not (document.file and document.file.folder and document.body_start):
        return
    report, folder = document.report, document.file.folder
    dead: dict[int, tuple[int, str]] = {}
    candidates = [
        each for each in _candidates(report.text, document.body_start) if each[2] not in files
    ]
    if not candidates:
        return
    page = _Page(report.text, document.body_start, files)
    by_case = {name.lower(): name for name in files}
    for start, end, path, is_link in candidates:
        # macOS and Windows find a file under any letter case, and Linux will not.
        if path.lower() not in by_case and os.path.lexists(f"{folder}/{path}"):
            continue
        if page.is_link(start, path) if is_link else page.is_mention(start, path):
            dead.setdefault(end, (start, path))
        if len(dead) == _MOST_FINDINGS:
            break
    for end, (start, path) in dead.items():
        close = nearest(
            posixpath.basename(path), names := {posixpath.basename(f): f for f in files}
        )
        remedy = (
            f"Did you mean `{names[close]}`?" if close else "Add the file, or correct the path."
        )
        message = f"The skill has no file `{path}`."
        report.add("warning", "dead-reference", report.place(start, end), message, remedy)


def _candidates(text: str, body_start: int) -> Iterator[tuple[int, int, str, bool]]:
    """The start, end and path of everything shaped like a reference, and whether it is a link."""
    links = []
    for pattern in (_LINK, re.compile(_DEFINITION)) if "]: " in text else (_LINK,):
        for match in pattern.finditer(text, body_start - 1):
            start, end = match.span(match.lastindex or 1)
            target = text[start:end]
            if not re.search(_NOT_A_FILE, target):
                target = target.partition("#")[0].partition("?")[0]
                links.append(target)
                yield start, start + len(target), posixpath.normpath(unquote(target)), True
    linked = {posixpath.normpath(target) for target in links}
    for match in _MENTION.finditer(text, body_start):
        start, end = match.start(match.lastindex or 0), match.end()
        if text[start:end] not in linked:
            yield start, end, text[start:end], False


class _Page:
    """The surroundings of a path, which tell whether it is the skill's own."""

    def __init__(self, text: str, body_start: int, files: Collection[str]) -> None:
        self.text = text
        self.folders = {name.partition("/")[0] for name in files if "/" in name}
        self.starts = [0]
        self.languages: list[str | None] = [None]
        opening = ""
        for fence in re.compile(_FENCE).finditer(text, body_start - 1):
            if not opening and "`" not in fence[2]:
                opening = fence[1]
                self.mark(fence.start(), fence[2].strip().lower())
            elif opening and fence[1].startswith(opening) and not fence[2].strip():
                opening = ""
                self.mark(fence.end(), None)

    def mark(self, start: int, language: str | None) -> None:
        self.starts.append(start)
        self.languages.append(language)

    def block_at(self, index: int) -> str | None:
        """The language of the code block around a place, or None outside of any."""
        return self.languages[bisect(self.starts, index) - 1]

    def before(self, index: int) -> str:
        return self.text[max(index - 500, 0) : index].rpartition("\n")[2]

    def is_link(self, start: int, path: str) -> bool:
        before = self.before(start)
        in_code = self.block_at(start) is not None or before.count("`") % 2
        in_comment = before.rfind("<!--") > before.rfind("-->")
        # `[text](url)` and `items[0](x)` name no file.
        names_a_file = "/" in path or re.search(r"\w\.[A-Za-z]\w{0,4}$", path)
        if not names_a_file or in_code or in_comment or "\0" in path:
            return False
        is_own = path.partition("/")[0] in (*self.folders, "scripts", "references", "assets")
        return is_own or not re.search(_SAMPLE_LINK, before)

    def is_mention(self, start: int, path: str) -> bool:
        before, block = self.before(start), self.block_at(start)
        if not re.search(_OWN_PREFIX, before) or block not in (None, *_SHELL_BLOCKS):
            return False
        if before.endswith("/") and not before.endswith("./"):
            return True
        if re.search(_ILLUSTRATION, before) or before.rstrip().endswith((">", "-o", "--out")):
            return False
        folder = path.partition("/")[0]
        if folder == "scripts" and (block is not None or folder not in self.folders):
            return bool(re.search(_RUNS, before))
        return block is None and (folder == "references" or folder in self.folders)
