"""`@file` in a message: text joins the message, and an image or a PDF goes with it."""

import os
import re
from collections.abc import Iterable, Iterator

from arcli.api.attachments import join, read_attachments
from arcli.core.files import expand_home
from arcli.core.images import Image
from arcli.core.text import estimate_tokens
from arcli.terminal.message import confirm_secrets
from arcli.terminal.output import say

# A name with spaces is quoted, or escaped as a terminal does when a file is dropped on it.
_NAME = r"""(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))"""
_MENTION = re.compile(rf"(?<![^\s(])@{_NAME}")
_ESCAPED_MENTION = re.compile(rf"(?<![^\s(])\\@{_NAME}")
_PUNCTUATION = ".,;:!?)"


def attach(message: str) -> tuple[str, tuple[Image, ...]]:
    """The message with the files that it mentions. An `@word` that is no file stays a word."""
    names = list(dict.fromkeys(_mentioned_files(message)))
    files = read_attachments(names, confirm_secrets)
    for name, file in zip(names, files, strict=True):
        if isinstance(file, Image):
            details = file.media_type
        else:
            details = "; ".join(
                filter(None, (f"~{estimate_tokens(file.text):,} tokens", file.note))
            )
        say(f"+ {name} ({details})", "dim", stderr=True)
    if files:
        say("", stderr=True)
    return join(_ESCAPED_MENTION.sub(_unescaped, message), files)


def without_mentions(line: str, pastes: Iterable[str]) -> str:
    """Write `\\@` where a paste mentions a file. Other people's text must attach nothing."""
    pasted = {_file_of(match) for paste in pastes for match in _MENTION.finditer(paste)} - {None}

    def escaped(match: re.Match[str]) -> str:
        if _file_of(match) in pasted:
            return f"\\{match[0]}"
        return match[0]

    return _MENTION.sub(escaped, line)


def _unescaped(match: re.Match[str]) -> str:
    """Before anything but a file's name, the backslash is the user's own text."""
    if _file_of(match):
        return match[0][1:]
    return match[0]


def _mentioned_files(message: str) -> Iterator[str]:
    for match in _MENTION.finditer(message):
        name = _file_of(match)
        word = _written(match).rstrip(_PUNCTUATION)
        if name:
            yield name
        elif "\n" not in message and ("." in word or "/" in word):  # Pasted code has decorators.
            say(f"@{word} is not a file, so nothing is attached for it.", "yellow", stderr=True)


def _written(match: re.Match[str]) -> str:
    return match[1] or match[2] or match[3].replace("\\ ", " ")


def _file_of(match: re.Match[str]) -> str | None:
    written = _written(match)
    for name in (written, written.rstrip(_PUNCTUATION)):
        # Unlike `Path.is_file`, this takes a name that is too long.
        if "\0" not in name and os.path.isfile(expand_home(name)):  # noqa: PTH113
            return name
    return None
