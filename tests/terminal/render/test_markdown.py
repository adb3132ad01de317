import re
from textwrap import dedent, fill

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from arcli.terminal.render.blocks import MarkdownStream
from arcli.terminal.render.lines import cells, paint, text_of
from arcli.terminal.render.markdown import print_diff, print_markdown
from tests.support.screen import Emulator


def lines_of(*chunks, width=40, previews=False):
    stream, lines = MarkdownStream(lambda: width), []
    for chunk in chunks:
        lines += stream.feed(chunk)
        if previews:
            stream.preview()
    return lines + stream.close()


def shown(source, width=40):
    return "\n".join(text_of(line).rstrip() for line in lines_of(source, width=width))


def screen_of(lines, width=40):
    emulator = Emulator(width, 10)
    emulator.feed(paint(lines).replace("\n", "\r\n"))
    return emulator


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\n\nOne.\n\n\n\nTwo.\n\n", "One.\n\nTwo."),
        ("Roses are red,\nviolets *are\nblue*.", "Roses are red,\nviolets are\nblue."),
        ("Intro\n## Part ##\nText", "Intro\n\nPart\nText"),
        ("Title\n=====\nC# is #1", "Title\nC# is #1"),
        ("- a\n  - b\n    - c\n- d", "• a\n  ◦ b\n    ▪ c\n• d"),
        ("- a\n\t- b", "• a\n  ◦ b"),
        ("9. a\n  - b\n    - c\n10. d", "9. a\n   ◦ b\n     ▪ c\n10. d"),
        ("1. a\n\n   more\n\n2. b", "1. a\n\n   more\n\n2. b"),
        ("- [ ] open\n- [x] done", "☐ open\n☑ done"),
        ("42.", "42."),
        ("It was in\n1984. Then", "It was in\n1984. Then"),
        ("> a\n>\n> > b\nlazy\n\nout", "▎ a\n▎\n▎ ▎ b\n▎ ▎ lazy\n\nout"),
        ("[docs](https://a.test/x) <https://b.test>", "docs (https://a.test/x) https://b.test"),
        ("![a cat](cat.png)", "[image: a cat] (cat.png)"),
        ("List<String> <b>x</b>\n<div>\n<!-- y -->", "List<String> <b>x</b>\n<div>\n<!-- y -->"),
        ("[red]a[/red] [/oops] :smile:", "[red]a[/red] [/oops] :smile:"),
        ("2*3*4, (a)**2 + b**2, __init__, a_b_c", "2*3*4, (a)**2 + b**2, __init__, a_b_c"),
        ("a &amp; b \\* ~~c~~", "a & b * c"),
        ("a\r\nb\r\n\r\n- c\r\n", "a\nb\n\n• c"),
        ('{\n  "a": "*b*"\n}', '{\n  "a": "*b*"\n}'),
        ("Run:\n\n    ls *a*\n\nDone", "Run:\n\nls *a*\n\nDone"),
        ("````md\n```\nx\n```\n````\nafter", "─── md\n```\nx\n```\n───\nafter"),
        ("- ```\n  x\n  ```", "•\n───\nx\n───"),
        ("```no-such-language\nopen", "─── no-such-language\nopen\n───"),
        ("a | b\n--|--\n`x\\|y` | 1 | 2\nend", "a    b\n───  ─────\nx|y  1 | 2\nend"),
        ("a | b\nnot | a table", "a | b\nnot | a table"),
        ("a | b\n-|-\n`x | y` | 1", "a      b\n─────  ─\nx | y  1"),
        ("```py title=a.py\nx\n```", "─── py title=a.py\nx\n───"),
        ("1. a\n   ```\nx\n   ```\n2. *b*", "1. a\n───\nx\n───\n2. b"),
        ("$$\n- a\n$$\n- *b*", "$$\n- a\n$$\n• b"),
        ("See [the docs][1].\n\n[1]: https://a.test", "See the docs [1].\n\n[1]: https://a.test"),
        ('[a](https://a.test/ü "Title")', "a (https://a.test/ü, Title)"),
        ("[https://a.test](https://a.test)", "https://a.test"),
        ("**注意。**これは**「語」**です", "注意。これは「語」です"),
        ("**Note:**text **A**pple **a**/**b**", "Note:text Apple a/b"),
        ("**.env** **/help** **src/** *(a)* ***b***", ".env /help src/ (a) b"),
        ("**$5** or **$9**, **$A** and **$B**", "$5 or $9, $A and $B"),
        ("**https://a.test/x**, _C:\\Users_", "https://a.test/x, C:\\Users"),
    ],
)
def test_blocks_and_spans(source, expected):
    assert shown(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        r"\(x_i^2 \, y\) and \[ \{ a \} \] and $\mathbf{x}_1 + \mathbf{y}_{2}$",
        "$a^*$ with $b^*$, a^* and b^*, 5**2**3",
        "\\[\n\\sum_{i} x_{i} \\\\\n- b\n\\]",
        "$$ a\n===\n+ b\n* c $$",
        "*args, **kwargs, a*b, COUNT(*) and COUNT(*)",
        "src/**/*.py, tests/**/*.md, a/*/b/*/c, *.py and a.*b or c.*",
        r"C:\Users\me\_x\.config, \\server\share and \d+\.\d+",
        "https://a.test/_x_/y*z*w?a=1&copy;=2",
        "handlers[name](event), a[i][j], [a-z][0-9], [1][2]",
        ">>> print(1)\n>= 5",
    ],
)
def test_what_only_looks_like_markup_is_kept(source):
    assert shown(source, 100) == source


def test_styles_reach_the_screen():
    screen = screen_of(
        lines_of("# Head\n**strong *both*** `code`\n```python\ndef f(): 'text'\n```")
    )
    assert screen.cell("Head").bold
    assert (screen.cell("strong").bold, screen.cell("strong").italics) == (True, False)
    assert (screen.cell("both").bold, screen.cell("both").italics) == (True, True)
    assert [screen.cell(word).fg for word in ("code", "def", "text")] == [
        "cyan",
        "magenta",
        "green",
    ]


def test_no_color_keeps_weight_and_drops_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    screen = screen_of(lines_of("# Head\n`code`\n```python\ndef f(): 'text'\n```"))
    assert screen.cell("Head").bold
    assert {cell.fg for row in screen.rows for cell in row.values()} == {"default"}


def test_code_is_exactly_what_was_written_even_in_a_list():
    code = ["all:", "\techo " + "long " * 30, "", "  done  "]
    source = "1. Save:\n   ```make\n" + "".join(f"   {line}\n" for line in code) + "   ```"
    assert [text_of(line) for line in lines_of(source)][2:-1] == code


def test_a_heading_in_highlighted_code_is_bold():
    assert screen_of(lines_of("```markdown\n# Title\n```")).cell("Title").bold


def test_a_long_string_keeps_its_colour():
    source = '```python\nx = """\n' + "if this\n" * 20 + '"""\nreturn\n```'
    screen = screen_of(lines_of(source))
    assert (screen.cell("if this").fg, screen.cell("return").fg) == ("green", "magenta")


def test_a_table_aligns_and_wraps():
    source = "| City | Days | Note |\n|---|--:|---|\n| 東京 | 2 | a long note that has to wrap |\n"
    assert shown(source + "| Rome | 14 | a<br>b |", width=30) == dedent("""\
        City  Days  Note
        ────  ────  ──────────────────
        東京     2  a long note that
                    has to wrap

        Rome    14  a
                    b""")


def test_a_table_too_wide_for_columns_becomes_records():
    source = "|first heading|second heading|third heading|\n|-|-|-|\n|1|2|3|"
    assert shown(source, width=24) == "first heading: 1\nsecond heading: 2\nthird heading: 3"


def test_wide_text_fills_rows_and_a_url_stays_whole():
    rows = shown("日本語の文章です。🎉" * 12, width=21).split("\n")
    assert "".join(rows) == "日本語の文章です。🎉" * 12
    assert all(18 <= cells(row) <= 21 for row in rows[:-1])
    url = "https://example.com/" + "a" * 50
    assert shown(f"See {url} now") == f"See\n{url}\nnow"


@pytest.mark.parametrize("source", ["a\x1b[2Jb\x9b\u202e", "&#x202e;", "<http://a.test/%1B[2J>"])
def test_no_control_code_survives(source):
    assert not re.search("[\x1b\x9b\u202e]", shown(source) + shown(f"```\n{source}"))


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "- item{} with **bold\n"),
        ("```python\n'''\n", "item{} = 1\n"),
        ("|a|b|\n|-|-|\n", "|item{}|b|\n"),
        ("", "> item{}\n"),
        ("", "item{} and **more** "),
        ("`", "item{} "),
    ],
)
def test_a_huge_block_is_given_up_as_it_comes(start, unit):
    stream = MarkdownStream(lambda: 80)
    finished = stream.feed(start + "".join(unit.format(n) for n in range(3000)))
    rest = stream.preview()
    assert len(rest) < 70
    assert re.findall(r"item(\d+)", paint(finished + rest)) == [str(n) for n in range(3000)]


def test_a_long_paragraph_wraps_as_if_it_had_come_whole():
    words = " ".join("word" * (1 + n % 3) for n in range(900))
    assert shown(words.replace(" wordword ", " **wordword** ")) == fill(words, 40)


_MARKS = [
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "  ",
    "\t",
    "- ",
    "1. ",
    "> ",
    "# ",
    "```",
    "```py\n",
    "`",
    "*",
]
_MARKS += [
    "**",
    "_",
    "|",
    "\n|-|-|\n",
    "---",
    "[",
    "](u)",
    "<b>",
    "\\",
    "日本",
    "🎉",
    "\x1b[2J",
    "{",
]
_MARKS += ["word ", "x" * 200, "long words " * 25]
documents = st.lists(st.sampled_from(_MARKS), max_size=40).map("".join)


@given(documents, st.lists(st.integers(1, 90), min_size=1))
def test_the_screen_does_not_depend_on_the_chunks(source, sizes):
    chunks, rest = [], source
    while rest:
        size = sizes[len(chunks) % len(sizes)]
        chunks, rest = [*chunks, rest[:size]], rest[size:]
    streamed, whole = lines_of(*chunks, previews=True), lines_of(source)
    assert screen_of(streamed).rows == screen_of(whole).rows


@given(documents, st.integers(1, 120))
def test_no_word_is_lost(source, width):
    # The rest of a fence's first line is not shown.
    source = re.sub(r"(```+)", "\\1\n", source)
    text = re.sub(r"[\s▎]", "", shown(source, width))
    assert [text.count(letter) for letter in "xd本"] == [source.count(letter) for letter in "xd本"]


_LEAVES = ["WORD", "WORD\nWORD", "## WORD", "```\nWORD\n- WORD\n```", "|a|b|\n|-|-|\n|WORD|c|"]


def _nest(children):
    def inside(marker, margin, blocks):
        return marker + "\n\n".join(blocks).replace("\n", f"\n{margin}")

    marks = st.sampled_from([("> ", "> "), ("- ", "  "), ("1. ", "   ")])
    return st.builds(lambda m, b: inside(*m, b), marks, st.lists(children, min_size=1, max_size=3))


@given(st.lists(st.recursive(st.sampled_from(_LEAVES), _nest, max_leaves=6), max_size=4))
def test_nesting_agrees_with_a_commonmark_parser(blocks):
    source = "\n\n".join(blocks)
    expected, margins = [], []
    for token in MarkdownIt().enable("table").parse(source):
        if token.tag in ("li", "blockquote"):
            margins = [*margins, 2 + len(token.info)] if token.nesting == 1 else margins[:-1]
        elif token.type == "fence":
            expected += [0, 2]
        elif token.type == "inline":
            expected += [sum(margins)] * token.content.count("WORD")
    assert [row.find("WORD") for row in shown(source, 100).split("\n") if "WORD" in row] == expected


def test_stored_text_is_printed_raw_but_harmless_when_piped(capsys):
    print_markdown("# Title\n\x1b[2J")
    print_diff("-old\n+new\x07\n")
    assert capsys.readouterr().out == "# Title\n␛[2J\n-old\n+new␇\n"
