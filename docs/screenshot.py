"""Redraw docs/chat.svg from a real `arcli chat` with the `dates` example agent.

python docs/screenshot.py [-m MODEL] [--light] [--output FILE] [MESSAGE]...
"""

import argparse
import re
import sys
import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY))

from tests.support.screen import CTRL_D, ENTER, Screen  # noqa: E402
from tests.support.workspace import ARCLI  # noqa: E402

MESSAGES = [
    "What day of the week is 2031-03-09?",
    "Thanks! Give me a short list of three fun things to do on a Sunday.",
]
PROMPT = re.compile("^>", re.MULTILINE)
TURN_END = re.compile(r"^[\d,]+ tokens? in, |^error", re.MULTILINE)

COLUMNS = 92
CELL_WIDTH, CELL_HEIGHT, MARGIN, TITLE_HEIGHT = 8.43, 20, 20, 36
# The names are pyte's, in which yellow is brown.
NAMES = ["page", "default", "red", "green", "brown", "blue", "magenta", "cyan"]
DARK = ["#1b1e24", "#dde1e7", "#ef7b83", "#9ccc7c", "#e6c17a", "#6fb3f2", "#c990e8", "#63c5cf"]
LIGHT = ["#fcfcfa", "#24292f", "#c4262e", "#1d7a35", "#946400", "#0b62c9", "#8a3fc7", "#127c86"]


def record(model, messages):
    """Hold the chat, and give the rows of cells that it left on the terminal."""
    command = [*ARCLI, "chat", "dates", "-m", model]
    # A data folder of its own keeps this chat out of the user's sessions and history.
    with (
        tempfile.TemporaryDirectory() as data,
        Screen(command, cwd=REPOSITORY, env={"XDG_DATA_HOME": data}, columns=COLUMNS) as screen,
    ):
        screen.wait_for(PROMPT)
        for count, message in enumerate(messages, 1):
            screen.send(message + ENTER)
            screen.wait_for(TURN_END, count=count, timeout=1800)
            screen.wait_for(PROMPT, count=count + 1)
        if re.search("^error", screen.text, re.MULTILINE):
            sys.exit(f"The chat failed, so the picture is unchanged:\n{screen.text}")
        rows = [dict(row) for row in screen.emulator.rows][: screen.text.count("\n") + 1]
        screen.send(CTRL_D)
        screen.wait_exit()
    return rows


def draw(rows, title, *, light=False, columns=COLUMNS):
    colours = dict(zip(NAMES, LIGHT if light else DARK, strict=True))
    width = round(columns * CELL_WIDTH) + 2 * MARGIN
    height = TITLE_HEIGHT + len(rows) * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' role="img" font-size="14" fill="{colours["default"]}"'
        " font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">",
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" rx="10" fill="{colours["page"]}"/>',
        f'<path d="M0 {TITLE_HEIGHT}h{width}" stroke="{colours["default"]}" opacity=".12"/>',
        f'<text x="{width / 2}" y="23" text-anchor="middle" opacity=".6">{escape(title)}</text>',
    ]
    for number, row in enumerate(rows):
        y = TITLE_HEIGHT + MARGIN + number * CELL_HEIGHT + 14
        for _, run in groupby(sorted(row.items()), lambda item: _run_of(*item)):
            places, cells = zip(*run, strict=True)
            text = "".join(cell.data or " " for cell in cells)
            if text.strip():
                x = MARGIN + (places[0] + len(text) - len(text.lstrip())) * CELL_WIDTH
                text = text.strip()
                parts.append(
                    f'<text x="{x:.1f}" y="{y}" xml:space="preserve"{_look(cells[0], colours)}'
                    f' textLength="{len(text) * CELL_WIDTH:.1f}">{escape(text)}</text>'
                )
    return "\n".join([*parts, "</svg>\n"])


def _run_of(x, cell):
    # A symbol may come from another font, of another width, so each is placed on its own.
    return cell._replace(data=""), None if cell.data.isascii() else x


def _look(cell, colours):
    colour = cell.fg.removeprefix("bright")
    wanted = {
        f'fill="{colours.get(colour)}"': colour in colours and colour != "default",
        'opacity=".6"': cell.blink or colour == "black",
        'font-weight="bold"': cell.bold,
        'font-style="italic"': cell.italics,
        'text-decoration="underline"': cell.underscore,
    }
    return "".join(f" {attribute}" for attribute, applies in wanted.items() if applies)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("messages", nargs="*", default=MESSAGES, metavar="MESSAGE")
    parser.add_argument("-m", "--model", default="local")
    parser.add_argument("--light", action="store_true", help="dark text on a light page")
    parser.add_argument("--output", type=Path, default=REPOSITORY / "docs" / "chat.svg")
    options = parser.parse_args()
    rows = record(options.model, options.messages)
    picture = draw(rows, f"arcli chat dates -m {options.model}", light=options.light)
    options.output.write_text(picture, encoding="utf-8")
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
