"""Call ids in the form that one provider demands, whichever provider made them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

from arcli.core.messages import Message

ANTHROPIC_IDS = re.compile(r"[a-zA-Z0-9_-]{1,64}")
MISTRAL_IDS = re.compile(r"[a-zA-Z0-9]{9}")
OPENAI_IDS = re.compile(r".{1,40}")


def with_accepted_ids(messages: Sequence[Message], accepted: re.Pattern[str]) -> list[Message]:
    """Replace the ids that do not match or that repeat.

    A replacement depends only on earlier messages, so caches and signatures stay valid.
    """
    used: set[str] = set()
    repeats: dict[str, int] = {}
    latest: dict[str, str] = {}
    result = []
    for message in messages:
        for call in message.tool_calls:
            sent = call.id
            while sent in used or not accepted.fullmatch(sent):
                repeats[call.id] = repeats.get(call.id, 0) + 1
                sent = nine_character_id(f"{call.id} {repeats[call.id]}")
            used.add(sent)
            latest[call.id] = sent
        if any(latest[call.id] != call.id for call in message.tool_calls):
            calls = tuple(replace(call, id=latest[call.id]) for call in message.tool_calls)
            message = replace(message, tool_calls=calls)
        elif latest.get(message.call_id, message.call_id) != message.call_id:
            message = replace(message, call_id=latest[message.call_id])
        result.append(message)
    return result


def nine_character_id(text: str) -> str:
    """Nine letters and digits are the one form of id that every provider accepts."""
    return f"c{crc32(text.encode(errors='replace')):08x}"
