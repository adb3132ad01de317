"""`read_file`: a page of text, an image or a PDF."""

from collections.abc import Sequence
from io import TextIOWrapper
from typing import BinaryIO, TextIO

from arcli.core.decoding import Encoding
from arcli.core.errors import InvalidArguments, SetupError, ToolError
from arcli.core.images import MAX_IMAGE_BYTES, SIGNATURE_BYTES, Image, image_label, media_type_of
from arcli.core.tool import Arguments, ToolContext, ToolResult
from arcli.tools.file_path import ConfinedPath
from arcli.tools.file_text import encoding_of_file
from arcli.tools.no_follow import open_for_reading

PAGE_CHARACTERS = 20_000
PAGE_LINES = 2_000


def read_file(arguments: Arguments, context: ToolContext) -> ToolResult:
    place = ConfinedPath(arguments["path"], context)
    place.require_readable("read_file")
    with open_for_reading(place.path, place.workdir) as file:
        if media_type_of(file.read(SIGNATURE_BYTES)):
            file.seek(0)
            return _image(file, place.path.name)
        file.seek(0)
        encoding = _chosen_encoding(arguments) or encoding_of_file(file, place.path.name)
        with TextIOWrapper(file, encoding.name, errors="replace") as text:
            page = _page(text, arguments)
    if not encoding.note:
        return page
    remark = f"[The file is {encoding.note}. If it looks wrong, give `encoding`, such as utf-8.]"
    bare = page.text if page.bare is None else page.bare
    return ToolResult(f"{page.text}\n{remark}", bare=bare)


def _image(file: BinaryIO, name: str) -> ToolResult:
    try:
        image = Image.from_bytes(file.read(MAX_IMAGE_BYTES + 1), name)
    except SetupError as error:
        raise ToolError(error.message, error.remedy) from None
    return ToolResult(f"[{image_label(image)}]", images=(image,), bare="")


def _chosen_encoding(arguments: Arguments) -> Encoding | None:
    name = arguments.get("encoding")
    if not name:
        return None
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InvalidArguments(f"there is no encoding `{name}`.") from None
    return Encoding(name)


def _page(file: TextIO, arguments: Arguments) -> ToolResult:
    first = max(int(arguments.get("offset", 1)), 1)
    column = max(int(arguments.get("column", 1)), 1)
    most_lines = min(int(arguments.get("limit") or PAGE_LINES), PAGE_LINES)
    text = _text_from(file, first, column)
    if not text and first == column == 1:
        return with_remark(remark="The file is empty.")
    if not text:
        return with_remark(remark="The file ends before that place.")
    lines = text[:PAGE_CHARACTERS].split("\n")
    line_count = len(lines) - (not lines[-1])
    if len(text) <= PAGE_CHARACTERS and line_count <= most_lines:
        return ToolResult(text)
    if len(lines) == 1:
        rest = f"offset={first}, column={column + PAGE_CHARACTERS}"
        return with_remark(lines, f"[Line {first} goes on. For more, use {rest}.]")
    shown = lines[:-1][:most_lines]
    last = first + len(shown) - 1
    return with_remark(shown, f"[Lines {first}-{last}. For more, use offset={last + 1}.]")


def _text_from(file: TextIO, line: int, column: int) -> str:
    """A page of the file and one character more, read in pieces to bound memory."""
    number = 1
    while number < line and (piece := file.readline(PAGE_CHARACTERS)):
        number += piece.endswith("\n")
    to_skip = column - 1
    while to_skip and (piece := file.read(min(to_skip, PAGE_CHARACTERS))):
        to_skip -= len(piece)
    return file.read(PAGE_CHARACTERS + 1)


def with_remark(lines: Sequence[str] = (), remark: str = "") -> ToolResult:
    """What was found, followed by a remark of arcli's."""
    if not remark:
        return ToolResult("\n".join(lines))
    return ToolResult("\n".join([*lines, remark]), bare="\n".join(lines))
