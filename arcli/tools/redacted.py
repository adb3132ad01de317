"""A model reads `[redacted]` in place of a secret. That must never replace the secret in a file."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from arcli.core.errors import Refused
from arcli.core.files import MAX_TEXT_BYTES, expand_home, read_bytes
from arcli.core.secrets import REDACTED, redact

_MOST_WORDS_CHECKED = 2_000


def restore_secrets(before: str, after: str, name: str) -> str:
    """Put back each line that the model copied as it read it. Raises `Refused` for any other."""
    if REDACTED not in after or redact(before) == before:
        return after
    originals: defaultdict[str, list[str]] = defaultdict(list)
    for line in before.splitlines():
        shown = redact(line)
        if REDACTED in shown:
            originals[shown].append(line)
    lines = after.splitlines(keepends=True)
    untouched = set(before.splitlines())
    places: defaultdict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(after.splitlines()):
        if REDACTED in line and not (line in untouched and len(originals[line]) <= 1):
            places[line].append(index)
    for shown, indexes in places.items():
        # Lines that read alike may hold different secrets, which only their order tells apart.
        if len(indexes) != len(originals[shown]):
            raise _would_overwrite(name)
        for index, original in zip(indexes, originals[shown], strict=True):
            lines[index] = original + lines[index].removeprefix(shown)
    return "".join(lines)


def refuse_overwriting_secrets(arguments: Mapping[str, Any], workdir: Path) -> None:
    """For any other tool: refuse a call that holds the placeholder and names such a file."""
    texts = list(_texts(arguments))
    if not any(REDACTED in text for text in texts):
        return
    words = (word for text in texts for word in (text, *re.findall(r"""[^\s"'<>|;&()=]+""", text)))
    for word in islice(dict.fromkeys(words), _MOST_WORDS_CHECKED):
        with suppress(OSError, ValueError):
            path = workdir / expand_home(word)
            if os.path.isfile(path):  # noqa: PTH113 - unlike pathlib's, it takes any text
                content = read_bytes(str(path), MAX_TEXT_BYTES).decode(errors="replace")
                if redact(content) != content:
                    raise _would_overwrite(word)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def _would_overwrite(name: str) -> Refused:
    return Refused(
        f"{name} holds a secret that you were shown as {REDACTED}, and this could overwrite it.",
        "Leave the lines that hold it exactly as they are, and change only the others.",
    )
