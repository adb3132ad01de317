"""One shell word: its quoting, its plain variables and its patterns."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby
from math import prod
from typing import Literal, NamedTuple

from arcli.core.frozen import frozen

MOST_EXPANDED_WORDS = 100_000

# A range of letters keeps to one case, as `{Z..a}` yields a backtick that bash then obeys.
_RANGE = r"\{(?:(-?\d{1,18})\.\.(-?\d{1,18})|[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])(?:\.\.-?\d+)?\}"
_LEFT_UNQUOTED = re.compile(rf"(?P<active>{_RANGE}|[\w*?\[\]{{}},~!^/=:+-])|.", re.ASCII | re.S)
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|[?$!#@*\d-])|\{([A-Za-z_]\w*|\?)\})", re.ASCII)
_SUBSTITUTIONS = (
    ("$((", "arithmetic expansion"),
    ("$[", "arithmetic expansion"),
    ("$(", "command substitution"),
    ("`", "command substitution"),
    ("${", "an expansion other than $NAME and ${NAME}"),
)
_BARE = re.compile(r"""[^ \t\n|&;()<>'"\\$`]+""")
_QUOTED = re.compile(r'[^"\\$`]+|.', re.S)
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.S)
_ANSI_C_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


class Unsupported(Exception):
    """The line is malformed, or uses syntax that is not modelled here."""

    def __init__(self, part: str, what: str) -> None:
        super().__init__(f"{excerpt(part)} is {what}, which is not allowed.")


class Part(NamedTuple):
    kind: Literal["bare", "quoted", "variable", "quoted variable"]
    text: str


@frozen
class Word:
    """`start` and `end` are its place in the line."""

    parts: tuple[Part, ...]
    start: int
    end: int

    @cached_property
    def unquoted(self) -> str:
        """What bash looks for patterns in: the bare text, with a space for each other part."""
        return "".join(text if kind == "bare" else " " for kind, text in self.parts)

    @cached_property
    def literal(self) -> str | None:
        """The one argument that this word is, or None if bash could expand it."""
        if self._is_pattern or re.search(r"(?:^|[=:])~", self.unquoted):
            return None
        if any("variable" in kind for kind, _ in self.parts):
            return None
        return "".join(text for _, text in self.parts)

    @property
    def _is_pattern(self) -> bool:
        text = self.unquoted
        brackets = "]" in text.partition("[")[2]
        braces = "}" in text.partition("{")[2].partition(",")[2]
        return brackets or braces or bool(re.search(rf"[*?]|{_RANGE}", text))

    def as_path(self, variables: Mapping[str, str]) -> str | None:
        """The text with `~` and variables filled in, or None if only bash could know it."""
        parts = list(self.parts)
        if self.unquoted.partition("/")[0] == "~":
            parts[:1] = [Part("variable", "HOME"), Part("bare", parts[0].text[1:])]
        unknown = any("variable" in kind and text not in variables for kind, text in parts)
        if unknown or self._is_pattern:
            return None
        return "".join(variables[text] if "variable" in kind else text for kind, text in parts)

    def rebuilt(self) -> str:
        """Shell text in which only this word's variables and patterns are active."""
        if self.literal is not None:
            return quote(self.literal)
        # tree-sitter takes a leading `==` or `=~` for an operator.
        guard = "''" if self.unquoted.startswith("=") else ""
        return guard + "".join(map(_rebuilt_part, self.parts))


def quote(text: str) -> str:
    """Unlike `shlex.quote` this always quotes, so no word can be a keyword or an assignment."""
    return "'" + text.replace("'", "'\"'\"'") + "'"


def excerpt(text: str) -> str:
    line = text.strip().partition("\n")[0]
    if len(line) > 60:
        line = line[:57] + "..."
    return f"`{line}`"


def _rebuilt_part(part: Part) -> str:
    match part.kind:
        case "bare":
            return _LEFT_UNQUOTED.sub(lambda found: found["active"] or quote(found[0]), part.text)
        case "quoted":
            return quote(part.text)
        case "variable":
            return f"${{{part.text}}}"
        case "quoted variable":
            return f'"${{{part.text}}}"'


class WordReader:
    """A position in a line, and the reading of words from there."""

    def __init__(self, line: str) -> None:
        self.line = line
        self.at = 0
        # How many words the braces that were read so far make.
        self.expanded_words = 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.line, self.at)
        if match:
            self.at = match.end()
        return match

    def sees(self, *texts: str) -> bool:
        return self.line.startswith(texts, self.at)

    def unsupported(self, what: str) -> Unsupported:
        return Unsupported(self.line[self.at :], what)

    def word(self) -> Word | None:
        start = self.at
        parts = _joined(self._word_parts())
        if not parts:
            return None
        word = Word(parts, start, self.at)
        expansions = _most_expansions(word.unquoted)
        if expansions > 1:
            self.expanded_words += expansions
        if self.expanded_words > MOST_EXPANDED_WORDS:
            what = f"a brace expansion to over {MOST_EXPANDED_WORDS:,} words in one line"
            raise Unsupported(self.line[start : self.at], what)
        return word

    def document(self) -> tuple[Part, ...]:
        """All of the text, as the body of a here-document with an unquoted delimiter."""
        return _joined(self._quoted_parts(closer=None))

    def _word_parts(self) -> Iterator[Part]:
        while True:
            bare = self.take(_BARE)
            if bare:
                yield Part("bare", bare[0])
            elif self.sees("\\\n"):
                self.at += 2
            elif self.sees("\\"):
                yield Part("quoted", self.line[self.at + 1 : self.at + 2] or "\\")
                self.at += 2
            elif self.sees("'"):
                end = self.line.find("'", self.at + 1)
                if end < 0:
                    raise self.unsupported("an unclosed quote")
                yield Part("quoted", self.line[self.at + 1 : end])
                self.at = end + 1
            elif self.sees('"', '$"'):
                self.at = self.line.index('"', self.at) + 1
                yield from self._quoted_parts(closer='"')
            elif ansi := self.take(_ANSI_C):
                yield Part("quoted", re.sub(r"(?s)\\(.)", _ansi_c_character, ansi[1]))
            elif self.sees("$", "`"):
                yield self._dollar("variable")
            else:
                return

    def _quoted_parts(self, closer: str | None) -> Iterator[Part]:
        start = self.at
        escapes = ("\\$", "\\`", "\\\\", "\\\n", *(['\\"'] if closer else []))
        yield Part("quoted", "")
        while not (closer and self.sees(closer)):
            if self.sees(*escapes):
                yield Part("quoted", self.line[self.at + 1].strip("\n"))
                self.at += 2
            elif self.sees("$", "`"):
                yield self._dollar("quoted variable")
            elif text := self.take(_QUOTED):
                yield Part("quoted", text[0])
            elif closer:
                raise Unsupported(self.line[start - 1 :], "an unclosed quote")
            else:
                return
        self.at += 1

    def _dollar(self, kind: Literal["variable", "quoted variable"]) -> Part:
        variable = self.take(_VARIABLE)
        if variable:
            return Part(kind, variable[1] or variable[2])
        for opening, what in _SUBSTITUTIONS:
            if self.sees(opening):
                # Up to the first closing bracket or backtick: it only has to be recognisable.
                part = re.match(r".[^)}\]`]*(?:\)\)?|.)?", self.line[self.at :])
                raise Unsupported(part[0] if part else opening, what)
        self.at += 1
        return Part("quoted", "$")


def _joined(parts: Iterator[Part]) -> tuple[Part, ...]:
    joined: list[Part] = []
    for kind, run in groupby(parts, key=lambda part: part.kind):
        texts = [part.text for part in run]
        joined += (Part(kind, text) for text in (texts if "variable" in kind else ["".join(texts)]))
    return tuple(joined)


def _ansi_c_character(escape: re.Match[str]) -> str:
    if escape[1] not in _ANSI_C_ESCAPES:
        raise Unsupported(escape[0], "an unusual escape in $'...'")
    return _ANSI_C_ESCAPES[escape[1]]


def _most_expansions(unquoted: str) -> int:
    """An upper bound on the words that braces make, which bash builds all at once in memory."""
    sizes = [abs(int(b) - int(a)) + 1 if a else 26 for a, b in re.findall(_RANGE, unquoted)]
    commas: list[int] = []
    for symbol in re.findall("[{},]", unquoted):
        if symbol == "{":
            commas.append(0)
        elif commas and symbol == ",":
            commas[-1] += 1
        elif commas:
            sizes.append(commas.pop() + 1)
    return prod(sizes)
