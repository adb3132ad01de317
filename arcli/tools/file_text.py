"""A text file as it was saved, so that a change keeps its encoding and line ends."""

import codecs
import os
import re
from pathlib import Path
from typing import BinaryIO, Self

from arcli.core.decoding import Encoding, encoding_of
from arcli.core.errors import ToolError
from arcli.core.files import MAX_TEXT_BYTES
from arcli.core.frozen import frozen
from arcli.core.images import media_type_of

LINE_END = re.compile(r"\r\n|\r|\n")

_MARK = "\ufeff"


class BinaryFile(ToolError):
    """The file is not text."""


def encoding_of_file(file: BinaryIO, name: str) -> Encoding:
    """Leaves the file at its start. Raises `BinaryFile`."""
    # To the end of a line, so that no character is cut in two.
    start = file.read(MAX_TEXT_BYTES) + file.readline(MAX_TEXT_BYTES)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return _text_encoding(start, name, size)


def _text_encoding(data: bytes, name: str, size: int) -> Encoding:
    encoding = None if media_type_of(data) else encoding_of(data)
    if encoding is None:
        raise BinaryFile(f"{name} is a binary file of {size:,} bytes, not text.")
    return encoding


@frozen
class SavedText:
    """`text` has the file's own line ends. The default is a file that does not exist yet."""

    text: str = ""
    encoding: str = "utf-8"
    mark: str = ""
    # How it was read, unless as UTF-8.
    note: str = ""

    @classmethod
    def decode(cls, data: bytes, path: Path) -> Self:
        found = _text_encoding(data, path.name, len(data))
        # With its byte order spelt out, a codec neither drops a mark nor adds one.
        encoding = codecs.lookup(found.name).name.removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        text = data.decode(encoding, "replace")
        if text.encode(encoding, "replace") != data:
            raise ToolError(f"{path.name} is not valid {encoding}, so it was left alone.")
        mark = _MARK if text.startswith(_MARK) else ""
        return cls(text.removeprefix(_MARK), encoding, mark, found.note)

    def with_own_line_ends(self, text: str) -> str:
        pairs = self.text.count("\r\n")
        counts = {
            "\n": self.text.count("\n") - pairs,
            "\r": self.text.count("\r") - pairs,
            "\r\n": pairs,
        }
        usual = max(counts, key=counts.__getitem__)
        if not counts[usual]:
            return text
        return LINE_END.sub(usual, text)

    def encode(self, text: str) -> bytes:
        try:
            return (self.mark + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            message = f"The file is saved as {self.encoding}, which cannot hold {character!a}."
            raise ToolError(message) from None
