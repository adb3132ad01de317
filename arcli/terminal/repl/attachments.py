"""`@file` in a message: text joins the message, and an image goes with it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import MAX_TEXT_BYTES, decode, detect_encoding, expand_home
from arcli.core.messages import Image
from arcli.core.secrets import redact
from arcli.core.text import estimate_tokens
from arcli.terminal.output import say

MAX_ATTACHED_BYTES = 2 * MAX_TEXT_BYTES

# A name with spaces is quoted, or escaped as a terminal does when a file is dropped on it.
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""")
_PUNCTUATION = ".,;:!?)"
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def attach(message: str) -> tuple[str, tuple[Image, ...]]:
    """The message with the files that it mentions. An `@word` that is no file stays a word."""
    parts, images, room = [message], [], MAX_ATTACHED_BYTES
    for name in dict.fromkeys(_mentioned_files(message)):
        with _path(name).open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        room -= len(data)
        if len(data) > MAX_TEXT_BYTES or room < 0:
            raise SetupError(f"{name} is too large.", "Attach up to 10 MiB a file, 20 MiB in all.")
        if kind := next((kind for kind, start in _IMAGES.items() if start.match(data)), None):
            from base64 import b64encode

            images.append(Image(kind, b64encode(data).decode()))
            say(f"+ {name} ({kind})", "dim", stderr=True)
        else:
            text = _as_text(data, name)
            parts.append(f'<file path="{name}">\n{text}\n</file>')
            say(f"+ {name} (~{estimate_tokens(text):,} tokens)", "dim", stderr=True)
    if images or parts[1:]:
        say("", stderr=True)
    return "\n\n".join(parts), tuple(images)


def _mentioned_files(message: str) -> Iterator[str]:
    for match in _MENTION.finditer(message):
        written = match[1] or match[2] or match[3].replace("\\ ", " ")
        word = written.rstrip(_PUNCTUATION)
        # Unlike `Path.is_file`, this takes a name that is too long or holds a null.
        if name := next((n for n in (written, word) if os.path.isfile(_path(n))), None):  # noqa: PTH113
            yield name
        elif "\n" not in message and ("." in word or "/" in word):  # Pasted code has decorators.
            say(f"@{word} is not a file, so nothing is attached for it.", "yellow", stderr=True)


def _path(name: str) -> Path:
    return Path(name) if "\0" in name else expand_home(name)


def _as_text(data: bytes, name: str) -> str:
    if b"\0" in data[:8192] and detect_encoding(data[:4]) == "utf-8":
        raise SetupError(f"{name} is not text.", "Attach text, or a PNG, JPEG, GIF or WebP image.")
    return redact(decode(data, name)).removesuffix("\n")
