"""Tool names that every provider accepts."""

import re
import zlib

LONGEST_NAME = 64


def provider_name(name: str) -> str:
    """A name that loses letters, by its length or its script, ends in a hash to stay distinct."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    safe = safe if re.match(r"[A-Za-z_]", safe) else f"_{safe}"
    if len(safe) <= LONGEST_NAME and name.isascii():
        return safe
    return f"{safe[: LONGEST_NAME - 9]}_{zlib.crc32(name.encode(errors='replace')):08x}"
