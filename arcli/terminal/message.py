"""The message of `arcli run`: its argument, its attachments, and whatever is piped in."""

import sys
from collections.abc import Sequence
from pathlib import Path

from arcli.api.attachments import join, read_attachments
from arcli.core.errors import SetupError
from arcli.core.files import MAX_TEXT_BYTES, decode
from arcli.core.images import Image, media_type_of
from arcli.terminal.output import can_ask
from arcli.terminal.questions import ask


def read_message(
    given: str | None, attachments: Sequence[Path], *, use_stdin: bool
) -> tuple[str, tuple[Image, ...]]:
    texts = [given or ""]
    files = read_attachments(attachments, confirm_secrets)
    if use_stdin and sys.stdin is not None and not sys.stdin.isatty():
        data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise SetupError("More than 10 MiB was piped in.", "Send less, or use --batch.")
        if media_type_of(data):
            files.append(Image.from_bytes(data))
        else:
            texts.append(decode(data, "<stdin>").strip("\n"))
    return join("\n\n".join(text for text in texts if text.strip()), files)


def confirm_secrets(name: str) -> bool:
    """Whether a person agrees to send a `.env` file. `--yes` does not answer this."""
    if not can_ask():
        return False
    return ask(f"{name} may hold secrets. Send it to the model? [y/N] ").lower() in ("y", "yes")
