"""A session as a document: Markdown for people, JSON for programs."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from arcli.core.messages import Message, to_json
from arcli.core.secrets import redact
from arcli.sessions.markdown import contained, fenced
from arcli.sessions.session import Session, SessionSummary
from arcli.sessions.store import storable

FORMAT = 1

_USER = "You"


def summary_json(overview: SessionSummary) -> dict[str, Any]:
    times = {"created": _timestamp(overview.created), "updated": _timestamp(overview.updated)}
    return {**asdict(overview), **times}


def as_json(session: Session, messages: Sequence[Message]) -> str:
    document = {
        "format": FORMAT,
        **summary_json(session.overview),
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
        contained(f"# {overview.title}"),
        contained("\n".join(f"- {name}: {value}" for name, value in facts.items() if value)),
    ]
    speakers = (_USER, overview.agent)
    last_speaker = ""
    for message in messages:
        speaker = _USER if message.role == "user" else overview.agent
        if speaker != last_speaker:
            blocks.append(contained(f"## {speaker}"))
        last_speaker = speaker
        blocks += _blocks(message, speakers)
    document: str = storable("\n\n".join(blocks) + "\n")
    return document


def _blocks(message: Message, speakers: Sequence[str]) -> Iterator[str]:
    if message.skill:
        yield contained(f"*Loaded the skill `{message.skill}`.*")
    elif message.role == "tool":
        outcome = "failed" if message.is_error else "returned"
        yield contained(f"`{message.tool}` {outcome}:", speakers)
        yield fenced(redact(message.content))
    elif message.content:
        yield contained(redact(message.content), speakers)
    if message.inputs:
        yield fenced(_compact(message.inputs), "json")
    for image in message.images:
        yield f"*An image was attached ({image.media_type}).*"
    for call in message.tool_calls:
        yield contained(f"Called `{call.name}`:", speakers)
        yield fenced(_compact(call.arguments), "json")


def _compact(value: object) -> str:
    return json.dumps(to_json(value), ensure_ascii=False, default=str)


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
