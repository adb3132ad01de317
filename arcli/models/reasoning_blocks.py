"""Joining streamed pieces of reasoning, since a signature is valid only for a whole block."""

from collections.abc import Mapping
from typing import Any


def join_blocks(fragments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    groups: list[list[dict[str, Any]]] = []
    for fragment in fragments:
        if groups and _continues(fragment, groups[-1][-1]):
            groups[-1].append(fragment)
        else:
            groups.append([fragment])
    return [_joined(group) for group in groups]


def _continues(fragment: Mapping[str, Any], previous: Mapping[str, Any]) -> bool:
    if previous.get("signature") or not _text_field(previous):
        return False
    return all(fragment.get(key) == previous.get(key) for key in ("type", "index"))


def _joined(group: list[dict[str, Any]]) -> dict[str, Any]:
    block = {key: item for piece in group for key, item in piece.items() if item is not None}
    name = _text_field(group[0])
    if name:
        *earlier, final = (piece.get(name) or "" for piece in group)
        block[name] = "".join(earlier)
        # The piece that brings the signature may repeat the whole text.
        if final != block[name] or "signature" not in block:
            block[name] += final
    return block


def _text_field(block: Mapping[str, Any]) -> str | None:
    for name in ("thinking", "text", "summary"):
        if isinstance(block.get(name), str):
            return name
    return None
