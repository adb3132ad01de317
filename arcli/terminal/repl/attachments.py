"""`@file` in a message: text joins the message, and an image or a PDF goes with it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from arcli.api.attachments import join, read_attachments
from arcli.core.files import expand_home
from arcli.core.images import Image
from arcli.core.text import estimate_tokens
from arcli.terminal.message import confirm_secrets
from arcli.terminal.output import say

# A name with spaces is quoted, or escaped as a terminal does when a file is dropped on it.
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""")
_PUNCTUATION = ".,;:!?)"


def attach(message: str) -> tuple[str, tuple[Image, ...]]:
    """The message with the files that it mentions. An `@word` that is no file stays a word."""
    names = list(dict.fromkeys(_mentioned_files(message)))
    files = read_attachments(names, confirm_secrets)
    for name, file in zip(names, files, strict=True):
        if isinstance(file, Image):
            say(f"+ {name} ({file.media_type})", "dim", stderr=True)
        else:
            say(f"+ {name} (~{estimate_tokens(file.text):,} tokens)", "dim", stderr=True)
    if files:
        say("", stderr=True)
    return join(message, files)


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
