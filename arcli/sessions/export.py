"""A session as a document: Markdown for people, JSON for programs."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from arcli.core.messages import Message, to_json
from arcli.sessions.session import Session, SessionSummary
from arcli.sessions.store import storable

FORMAT = 1


def heading_json(overview: SessionSummary) -> dict[str, Any]:
    times = {"created": _timestamp(overview.created), "updated": _timestamp(overview.updated)}
    return {**asdict(overview), **times}


def as_json(session: Session, messages: Sequence[Message]) -> str:
    document = {
        "format": FORMAT,
        **heading_json(session.overview),
        "model": session.setup.model or None,
        "inputs": session.inputs,
        "usage": asdict(session.usage),
        "summary": session.summary,
        "messages": messages,
    }
    return json.dumps(storable(to_json(document)), indent=2, default=str) + "\n"


def as_markdown(session: Session, messages: Sequence[Message]) -> str:
    overview = session.overview
    facts = {
        "Session": overview.id,
        "Agent": overview.agent,
        "Model": session.setup.model,
        "Started": _timestamp(overview.created),
        "Inputs": _compact(session.inputs) if session.inputs else "",
    }
    blocks = [
        f"# {overview.title}",
        "\n".join(f"- {name}: {value}" for name, value in facts.items() if value),
    ]
    speaker = ""
    for message in messages:
        if speaker != (speaker := "You" if message.role == "user" else overview.agent):
            blocks.append(f"## {speaker}")
        blocks += _blocks(message)
    document: str = storable("\n\n".join(blocks) + "\n")
    return document


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def _blocks(message: Message) -> Iterator[str]:
    if message.skill:
        yield f"*Loaded the skill `{message.skill}`.*"
    elif message.role == "tool":
        yield f"`{message.tool}` {'failed' if message.is_error else 'returned'}:"
        yield fenced(message.content)
    elif message.content:
        yield message.content
    if message.inputs:
        yield fenced(_compact(message.inputs), "json")
    for image in message.images:
        yield f"*An image was attached ({image.media_type}).*"
    for call in message.tool_calls:
        yield f"Called `{call.name}`:"
        yield fenced(_compact(call.arguments), "json")


def _compact(value: object) -> str:
    return json.dumps(to_json(value), ensure_ascii=False, default=str)


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
