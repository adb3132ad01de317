"""Emphasis, code spans and links within a block of Markdown."""

import re
from functools import cache
from typing import TYPE_CHECKING

from arcli.core.text import printable
from arcli.terminal.render.lines import Line, text_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKUP = re.compile(r"[*`\\]|~~|\b_|\]\(|&#?\w+;|<\w+[:@]")
_PAIRED = [re.compile(mark) for mark in (r"\*\*", r"(?<! )\*|\*(?! )", "`", "~~", r"\b_|_\b")]
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "underline"}


def inline(source: str) -> Line:
    source = source.replace("\t", " ")
    if not _MARKUP.search(source):
        return [(source, "")]
    parser = _parser()
    return _spans(parser.inline.parse(source, parser, {}, []))


def is_settled(source: str) -> bool:
    """Whether nothing seems to be open that later text could close."""
    return (
        not any(len(mark.findall(source)) % 2 for mark in _PAIRED)
        and source.count("[") <= source.count("]")
        and source.rfind("](") <= source.rfind(")")
    )


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def _spans(tokens: "list[Token]") -> Line:
    line: Line = []
    # For each open element: its token, its style, and where its text starts.
    opened: list[tuple[Token, str, int]] = []
    style = ""
    for index, token in enumerate(tokens):
        if token.nesting == 1:
            literal = _is_literal(token, line, tokens[index + 1])
            opened.append((token, "" if literal else _STYLES[token.tag], len(line)))
            if literal:
                line.append((token.markup, style))
        elif token.nesting == -1:
            opener, own, start = opened.pop()
            if not own:
                line.append((token.markup, style))
            elif opener.tag == "a" and opener.info != "auto":
                line += _target(str(opener.attrs["href"]), text_of(line[start:]))
        elif token.type == "code_inline":
            line.append((token.content, f"{style} cyan".strip()))
        elif token.type == "image":
            line.append((f"[image: {token.content}]" if token.content else "[image]", style))
            line += _target(str(token.attrs["src"]), "")
        elif token.type in ("softbreak", "hardbreak"):
            line.append(("\n", ""))
        elif token.content:
            # Entities and percent-escapes have been decoded, and may have hidden a control code.
            line.append((printable(token.content).replace("\t", " "), style))
        if token.nesting:
            style = " ".join(own for _, own, _ in opened if own)
    return line


def _is_literal(token: "Token", before: Line, after: "Token") -> bool:
    """CommonMark finds emphasis in `2*3*4` and `__init__`, and would drop what they mean."""
    if token.markup == "__":
        return after.content.isidentifier()
    if token.markup not in ("*", "**") or not before:
        return False
    last = before[-1][0][-1:]
    return last.isascii() and (last.isalnum() or last == ")")


def _target(address: str, label: str) -> Line:
    return [] if address in ("", label) else [(f" ({printable(address)})", "dim")]
