"""Inline Markdown as models write it.

CommonMark finds markup in `2*3*4`, `src/**/*.py`, `__init__` and LaTeX, and so drops characters
that carry meaning. Where a mark is in doubt, this dialect shows it.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline.state_inline import Delimiter, StateInline

_VERBATIM = re.compile(
    r"""
      \\\( [^`\n]{1,400}? \\\)                                  # LaTeX
    | \\\[ [^`\n]{1,400}? \\\]
    | \$\$ [^`$\n]{1,400} \$\$
    | (?<!\w) \$ (?!\s) [^`$\n]{1,400} (?<!\s) \$ (?!\w)
    | \\{1,2} [A-Za-z] [\w\\.+-]* (?<!_)                        # a Windows path, or a pattern
    | :// [\w/?#@!$&*+,;=%~.:-]* [A-Za-z0-9/=]                  # the rest of a URL
    | (?<!_) __ [A-Za-z] \w{0,80}? __ (?!\w)                    # __init__
    | (?<=[\w\]]) \[ (?! [^\]]{0,200} \]\(http )                # handlers[name](event)
    """,
    re.VERBOSE | re.ASCII,
)
_STARS = re.compile(r"\*+")
# Each is matched at the start of a run of stars. Unlike CommonMark's rules, they let bold text
# end in punctuation with no space after it, which Chinese and Japanese need.
_CANNOT_OPEN = re.compile(
    r"""
      \*++ (?: \s | $ )
    | (?<=[A-Za-z0-9)\]}^])                                     # 2*3, (a)**2
    | (?<=[./]) \*++ [./] | (?<=\.) \* (?!\*) | \* [.,/)]       # src/**/*.py, a.*b, COUNT(*)
    """,
    re.VERBOSE,
)
_CANNOT_CLOSE = re.compile(
    r"""
      (?<![^\s(^])                                              # COUNT(*), a^*
    | \*++ [0-9] | \* [A-Za-z(]                                 # 2**3, a*b
    | (?<=/) (?: \* (?!\*) | \*++ / )                           # src/**/*.py
    """,
    re.VERBOSE,
)
# Words, so that `[a-z][0-9]` and `[1][2]` stay as they are.
_REFERENCE = re.compile(
    r"(?<![\w\]])\[(?=[^\]]{0,40}[a-z]{2})([\w .,:'-]{1,200})\](\[[\w -]{1,80}\])"
)


class Dialect(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False})
        self.enable("strikethrough")
        self.inline.ruler.before("escape", "verbatim", _verbatim)
        self.inline.ruler.before("emphasis", "stars", _stars)
        self.inline.ruler.after("link", "reference", _reference)

    def normalizeLink(self, url: str) -> str:
        """An address is shown, not fetched, so it needs no escaping."""
        return url


def _verbatim(state: StateInline, silent: bool) -> bool:
    found = _VERBATIM.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _stars(state: StateInline, silent: bool) -> bool:
    if silent or not (run := _STARS.match(state.src, state.pos, state.posMax)):
        return False
    opens, closes = (not rule.match(state.src, state.pos) for rule in (_CANNOT_OPEN, _CANNOT_CLOSE))
    for star in run[0]:
        state.push("text", "", 0).content = star
        token = len(state.tokens) - 1
        state.delimiters.append(Delimiter(ord(star), len(run[0]), token, -1, opens, closes))
    state.pos = run.end()
    return True


def _reference(state: StateInline, silent: bool) -> bool:
    """A link whose address comes later, as a footnote's text does. Its label leads there."""
    if silent or not (found := _REFERENCE.match(state.src, state.pos, state.posMax)):
        return False
    state.push("link_open", "a", 1).meta["reference"] = found[2]
    state.push("text", "", 0).content = found[1]
    state.push("link_close", "a", -1)
    state.pos = found.end()
    return True
