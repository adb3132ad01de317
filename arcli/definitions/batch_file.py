"""The rows of a batch, from JSON Lines or CSV, read one at a time."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice

from arcli.agent.shapes import Shape
from arcli.core.decoding import Encoding, encoding_of
from arcli.core.errors import SetupError
from arcli.core.files import MAX_TEXT_BYTES
from arcli.core.text import nearest, well_formed
from arcli.definitions.batch_csv import NOT_UTF_8, TOO_LONG, csv_rows, find_header
from arcli.definitions.batch_row import OWN_COLUMNS, Columns, Row

_FORM = 'Write one JSON value a line: "text", or {"message": "text", "an_input": 1}.'
_CSV_SUFFIXES = (".csv", ".tsv")
_MOST_LINES_ABOVE_HEADER = 20
# A workbook of Excel or LibreOffice is a zip file.
_ZIP_START = b"PK\x03\x04"


def read_rows(
    file: io.BufferedReader, name: str, shape: Shape, warn: Callable[[str], object]
) -> Iterator[Row]:
    """`shape` is that of the agent's inputs. Raises `SetupError` for a file that is no batch."""
    warned: set[str] = set()
    is_empty = True
    for row in _rows(file, name, Columns(shape), warn):
        for column in row.spare:
            if column not in warned:
                warned.add(column)
                warn(_spare_column(column, shape))
        is_empty = False
        yield row
    if is_empty:
        raise SetupError("The batch has no rows.", _FORM)


def _spare_column(column: str, shape: Shape) -> str:
    text = f"The column `{column}` is not an input of this agent, and is ignored."
    meant = nearest(column, [*OWN_COLUMNS, *shape.properties])
    if meant:
        return f"{text} Did you mean `{meant}`?"
    return text


def _rows(
    file: io.BufferedReader, name: str, columns: Columns, warn: Callable[[str], object]
) -> Iterator[Row]:
    if file.peek(4).startswith(_ZIP_START):
        raise SetupError("The batch is a workbook or a zip file.", "Save the sheet as CSV (UTF-8).")
    is_named_csv = name.lower().endswith(_CSV_SUFFIXES)
    encoding: str = json.detect_encoding(file.peek(4)[:4])
    if is_named_csv and file.seekable():
        encoding = _spreadsheet_encoding(file, warn)
    lines = _lines(file, encoding)
    top = []
    for line in lines:
        top.append(line)
        if line.strip():
            break
    first = "".join(top).strip()
    if first and (is_named_csv or not _starts_json(first)):
        top += islice(lines, _MOST_LINES_ABOVE_HEADER)
        # Lines of JSON may follow a faulty one, and their keys are no header.
        candidates = [line if not line.startswith("{") else "" for line in top]
        header = find_header(candidates, columns)
        if header:
            return csv_rows(header, chain(top, lines), columns, warn)
        if is_named_csv or not any(_starts_json(line.strip()) for line in top):
            raise _no_header(columns)
    elif first.startswith(("[", "```")) or first == "{":
        raise SetupError(f"Line {len(top)} of the batch does not begin JSON Lines.", _FORM)
    numbered = enumerate(chain(top, lines), 1)
    return (read_row(number, line, columns) for number, line in numbered if line.strip())


def _no_header(columns: Columns) -> SetupError:
    names = ", ".join(dict.fromkeys(["message", "id", *columns.shape.properties]))
    return SetupError(
        "The batch is neither JSON Lines nor CSV with a header that this agent can use.",
        f"Start CSV with a line that names its columns, from: {names}. Or else: {_FORM}",
    )


def _starts_json(line: str) -> bool:
    if not line.startswith('"'):
        return line.startswith(("{", "[", "```"))
    # A header of CSV may be quoted too, but has more after its first cell.
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def _spreadsheet_encoding(file: io.BufferedReader, warn: Callable[[str], object]) -> str:
    """Excel saves CSV in the system's own encoding, unless it is told otherwise."""
    encoding = encoding_of(file.read(MAX_TEXT_BYTES) + file.readline(MAX_TEXT_BYTES)) or Encoding()
    file.seek(0)
    if encoding.note:
        warn(f"The batch is {encoding.note}.")
    return encoding.name


def _lines(file: io.BufferedReader, encoding: str) -> Iterator[str]:
    """One that is too long is cut just past the limit."""
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape")

    def read_line() -> str:
        try:
            return text.readline(MAX_TEXT_BYTES + 1)
        except UnicodeError:
            message = f"The batch is not valid {encoding.upper()}."
            raise SetupError(message, "Save the file as UTF-8.") from None

    for line in iter(read_line, ""):
        rest = line
        while len(rest) > MAX_TEXT_BYTES and not rest.endswith("\n"):
            rest = read_line()
        # Files that were joined together have a byte order mark in the middle.
        yield line.lstrip("\ufeff")


def read_row(number: int, line: str, columns: Columns) -> Row:
    """A line of JSON Lines."""
    if len(line) > MAX_TEXT_BYTES:
        return Row(number, problem=TOO_LONG)
    text = line.strip()
    if well_formed(text) != text:
        return Row(number, problem=NOT_UTF_8)
    try:
        # pandas and Python write NaN for a missing value, which no JSON reader takes back.
        data = json.loads(text, parse_constant=lambda name: None)
    except json.JSONDecodeError as error:
        return Row(number, problem=f"Not JSON at column {error.colno}: {error.msg}. {_FORM}")
    except (RecursionError, ValueError):
        return Row(number, problem="The line is nested too deeply, or holds too long a number.")
    if isinstance(data, str):
        return Row(number, data, text=text)
    if not isinstance(data, dict):
        return Row(number, problem=f"A row cannot be a {type(data).__name__}. {_FORM}")
    return replace(columns.row(number, data), text=text)
