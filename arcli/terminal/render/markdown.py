"""Printing Markdown and diffs that are already whole."""

import sys

from arcli.core.text import printable
from arcli.terminal.render.blocks import MarkdownStream
from arcli.terminal.render.code import diff_lines
from arcli.terminal.render.lines import is_styled, print_lines, window, write


def print_markdown(text: str) -> None:
    """Print an answer as a turn would have shown it."""
    if is_styled(sys.stdout):
        columns = window(sys.stdout).columns
        stream = MarkdownStream(lambda: columns)
        print_lines(stream.feed(text) + stream.close(), sys.stdout)
    elif text:
        write(sys.stdout, printable(text).removesuffix("\n") + "\n")


def print_diff(diff: str, *, stderr: bool = False) -> None:
    """Print a unified diff."""
    if diff:
        print_lines(diff_lines(printable(diff)), sys.stderr if stderr else sys.stdout)
