"""Putting other people's text into a Markdown document, so that it cannot affect what follows."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from arcli.core.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A code span, an escape or an autolink, all of which stay, or else the `<` of an HTML tag.
_TAG_START = re.compile(
    r"(?<!`)(`++).*?(?<!`)\1(?!`)|\\.|<[a-z]+://[^\s<>]*>|(?P<tag><)(?=[a-z/!?])",
    re.DOTALL | re.IGNORECASE,
)
_NEXT_BLOCK = "\n\n# Next"


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(longest + 1, 3)
    body = printable(text).removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def contained(text: str, reserved_headings: Collection[str] = ()) -> str:
    """Markdown with its last code block closed, and with HTML and control codes made plain text.

    Where that is not enough, or it has one of the `reserved_headings`, it is shown as code.
    """
    mended = printable(text)
    tokens = _parse(mended)
    if any(map(_is_html, tokens)):
        mended = _escape_html(mended, tokens)
        tokens = _parse(mended)
    if tokens[-1].type == "fence":
        mended = mended.removesuffix("\n") + "\n" + tokens[-1].markup
        tokens = _parse(mended)
    is_closed = tokens[-1].type == "heading_close"
    headings = [after.content for token, after in pairwise(tokens[:-3]) if token.tag == "h2"]
    if not is_closed or any(map(_is_html, tokens)) or set(headings) & set(reserved_headings):
        return fenced(text)
    return mended


def _parse(text: str) -> "list[Token]":
    """The tokens of the text and of a heading after it, which an open block would swallow."""
    return _parser().parse(text + _NEXT_BLOCK)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark")


def _is_html(token: "Token") -> bool:
    return token.type.startswith("html") or any(map(_is_html, token.children or ()))


def _escape_html(text: str, tokens: "Sequence[Token]") -> str:
    def escaped(found: re.Match[str]) -> str:
        if found["tag"]:
            return "\\<"
        return found[0]

    lines = text.split("\n")
    for token in filter(_is_html, tokens):
        start, end = token.map or (0, 0)
        lines[start:end] = _TAG_START.sub(escaped, "\n".join(lines[start:end])).split("\n")
    return "\n".join(lines)
