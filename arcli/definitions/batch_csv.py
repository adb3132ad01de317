"""A batch's rows from CSV, as spreadsheets save it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from arcli.core.errors import SetupError
from arcli.core.files import MAX_TEXT_BYTES
from arcli.core.frozen import frozen
from arcli.core.text import well_formed
from arcli.definitions.batch_row import Columns, Row

NOT_UTF_8 = "The row is not valid UTF-8. Save the file as UTF-8."
TOO_LONG = "The row is longer than 10 MiB. Send less in one row."

_SEPARATORS = ",;\t|"


@frozen
class Header:
    line: int
    separator: str
    names: Sequence[str]


def find_header(lines: Sequence[str], columns: Columns) -> Header | None:
    """The first line that names a column, which may be below a title."""

    def known(header: Header) -> int:
        return sum(columns.meaning(name) is not None for name in header.names)

    # The limit holds for the whole process, and its default is less than a row may have.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES + 1))
    for number, line in enumerate(lines, 1):
        readings = [Header(number, each, _names(line, each)) for each in _SEPARATORS]
        best = max(readings, key=known)
        if known(best):
            return best
    return None


def _names(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def csv_rows(
    header: Header, lines: Iterator[str], columns: Columns, warn: Callable[[str], object]
) -> Iterator[Row]:
    """`lines` are all those of the file. A row's `line` is the one on which it starts."""
    _check_distinct(header, columns)
    above = [next(lines) for _ in range(header.line)][:-1]
    if any(line.strip(f'{_SEPARATORS} "\n') and not line.startswith("sep=") for line in above):
        warn(f"The batch's header is on line {header.line}. The text above it is ignored.")
    row_length = 0

    def measured(text: str) -> str:
        nonlocal row_length
        row_length += len(text)
        return text

    reader = csv.reader(
        map(measured, lines), delimiter=header.separator, skipinitialspace=True, strict=True
    )
    while True:
        line = header.line + reader.line_num + 1
        row_length = 0
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            remedy = 'Close each quoted cell, and write a quote inside one as "".'
            yield Row(line, problem=f"Not CSV: {error}. {remedy}")
            continue
        if row_length > MAX_TEXT_BYTES:
            yield Row(line, problem=TOO_LONG)
        # Files that were joined together repeat the header.
        elif any(cells) and cells != header.names:
            yield _row(line, cells, header, columns)


def _check_distinct(header: Header, columns: Columns) -> None:
    for name, count in Counter(map(columns.meaning, header.names)).items():
        if name and count > 1:
            message = f"Line {header.line} of the batch has {count} columns for `{name}`."
            raise SetupError(message, "Keep one of them.")


def _row(line: int, cells: Sequence[str], header: Header, columns: Columns) -> Row:
    if any(well_formed(cell) != cell for cell in cells):
        return Row(line, problem=NOT_UTF_8)
    if any(cells[len(header.names) :]):
        cause = f"The row has {len(cells)} cells, and the header has {len(header.names)}."
        return Row(line, problem=f"{cause} Quote a cell that holds {header.separator!r}.")
    # A column with no name, such as the row numbers that pandas writes, is not worth a warning.
    values: dict[str, str | None] = {name: None for name in header.names if name}
    for name, cell in zip(header.names, cells, strict=False):
        if name and cell:
            values[name] = cell
    return columns.row(line, values, separator=header.separator)
