"""A text file as it was saved, so that a change keeps its encoding and line ends."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TextIO

from arcli.core.errors import ToolError
from arcli.core.files import detect_encoding

LINE_END = re.compile(r"\r\n|\r|\n")

_SNIFFED_BYTES = 65_536
_MARK = "\ufeff"


class BinaryFile(ToolError):
    """The file is not text."""


def open_text(path: Path) -> TextIO:
    """Open for reading, with no byte order mark and every line ending in a line feed."""
    with path.open("rb") as file:
        encoding = _encoding_of(file.read(_SNIFFED_BYTES), path)
    return path.open(encoding=encoding, errors="replace")


def _encoding_of(start: bytes, path: Path) -> str:
    announced = detect_encoding(start[:4])
    # Latin-1 accepts every byte, so that an unknown encoding at least survives an edit.
    for encoding in (announced, "cp1252", "latin-1"):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(start)
        except UnicodeError:
            continue
        controls = len(re.findall(r"[\x01-\x08\x0e-\x1a]", text))
        if "\0" not in text and controls * 20 <= len(text) and not text.startswith("%PDF-"):
            return encoding
        break
    raise BinaryFile(f"{path.name} is a binary file of {path.stat().st_size:,} bytes, not text.")


@dataclass(frozen=True)
class SavedText:
    """`text` has the file's own line ends. The default is a file that does not exist yet."""

    text: str = ""
    encoding: str = "utf-8"
    mark: str = ""

    @classmethod
    def decode(cls, data: bytes, path: Path) -> Self:
        encoding = _encoding_of(data, path).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        try:
            text = data.decode(encoding)
        except UnicodeError:
            raise ToolError(f"{path.name} is not valid {encoding}, so it was left alone.") from None
        return cls(text.removeprefix(_MARK), encoding, _MARK if text.startswith(_MARK) else "")

    def with_own_line_ends(self, text: str) -> str:
        pairs = self.text.count("\r\n")
        counts = {end: self.text.count(end) - pairs for end in "\n\r"} | {"\r\n": pairs}
        usual = max(counts, key=counts.__getitem__)
        return LINE_END.sub(usual, text) if counts[usual] else text

    def encode(self, text: str) -> bytes:
        try:
            return (self.mark + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            message = f"The file is saved as {self.encoding}, which cannot hold {character!a}."
            raise ToolError(message) from None
