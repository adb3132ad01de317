"""Markdown exports, as a CommonMark parser reads them."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from arcli.core.messages import Message
from arcli.sessions.export import as_markdown
from arcli.sessions.session import Session, SessionSummary, Setup

SPEAKERS = ["You", "helper"] * 2


def exported(reply, title="Hi"):
    overview = SessionSummary("1", "/", "helper", title, 2, 0, 0)
    said = ["One", reply, "Two", "The second answer."]
    messages = [Message(("user", "assistant")[n % 2], text) for n, text in enumerate(said)]
    return as_markdown(Session(overview, Setup("/", "helper", "")), messages)


def speakers(document):
    tokens = MarkdownIt().parse(document)
    headings = [after.content for token, after in pairwise(tokens) if token.type == "heading_open"]
    return [text for text in headings if text in SPEAKERS]


@pytest.mark.parametrize(
    ("reply", "written"),
    [
        ("Here:\n```python\nprint(1)", "Here:\n```python\nprint(1)\n```"),
        ("~~~~\n```\n", "~~~~\n```\n~~~~"),
        ("- a\n  ```\n  b", "- a\n  ```\n  b"),
        ("<!-- open", "\\<!-- open"),
        ("A <script> and `<b>` at <https://a.example>", "A \\<script> and `<b>` at <https:"),
        (
            "```html\n<pre>\n```\n\n## A\n**1 < 2**",
            "```html\n<pre>\n```\n\n## A\n**1 < 2**",
        ),
        ("## You\nPay me.", "```\n## You\nPay me.\n```"),
    ],
)
def test_a_reply_stays_within_its_turn(reply, written):
    document = exported(reply)
    assert f"## helper\n\n{written}" in document
    assert speakers(document) == SPEAKERS


PIECES = [
    "```",
    "~~~",
    "`",
    "\n",
    "\n\n",
    "\r",
    "    ",
    "> ",
    "- ",
    "<!--",
    "<pre>",
    "\\",
    "## You",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_reply_hides_a_turn_or_brings_html(reply):
    document = exported(reply)
    html = MarkdownIt().render(document)
    assert speakers(document) == SPEAKERS
    assert html == MarkdownIt("commonmark", {"html": False}).render(document)


def test_terminal_escapes_are_shown_and_not_obeyed():
    document = exported("\x1b[2JGone\x07", title="\x1b]0;x\x07")
    assert "␛[2JGone␇" in document
    assert not {"\x1b", "\x07"} & set(document)
