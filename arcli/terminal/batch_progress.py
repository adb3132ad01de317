"""Printing a batch's results, with a progress bar below them on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from arcli.terminal.output import console


@contextmanager
def showing_progress(
    count_rows: Callable[[], int | None], stdout: TextIO
) -> Iterator[Callable[[str, int], None]]:
    """Gives a function that takes a result, and the number of rows that have failed so far."""
    if not sys.stderr.isatty():
        yield lambda line, failed: print(line, file=stdout, flush=True)
        return
    from rich import progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    screen = console(stderr=True)
    with progress.Progress(
        *columns, "{task.description}", console=screen, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=count_rows())

        def advance(line: str, failed: int) -> None:
            if stdout.isatty():
                screen.print(line, soft_wrap=True)
            else:
                print(line, file=stdout, flush=True)
            bar.update(task, advance=1, description=f"{failed:,} failed" if failed else "")

        yield advance
