"""Sending Claude only the thinking that still belongs to the conversation.

From version 5.1 on, a thinking block's signature covers the system prompt, the tools and all
earlier content, and a request in which any of these has changed is refused. The oldest blocks may
be left out. So each reply notes a digest of what came before it, and thinking is sent only from
after the last reply whose digest no longer fits. The notes are part of the messages, so they hold
for one conversation and survive in its session.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from arcli.core.messages import Message
from arcli.core.model import Reply, Request
from arcli.models.failures import Rejected
from arcli.models.media import ReplyStream
from arcli.models.wire import NOTES, dumps

_REFUSED = re.compile(r"bound to a different conversation|invalid .?signature", re.IGNORECASE)


def is_bound_to_history(model: str) -> bool:
    """Older models may need their last thinking, so it is dropped only if they refuse it."""
    version = re.search(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?", model)
    return not version or (int(version[1]), int(version[2] or 0)) >= (5, 1)


def with_valid_thinking(
    request: Request, send: Callable[[Request], ReplyStream], *, origin: str, is_bound: bool
) -> ReplyStream:
    """Send the request without stale thinking, and once more without any if that is refused."""
    digests = list(_prefix_digests(request))
    first_kept = 0
    for position, message in enumerate(request.messages):
        notes = message.extra.get(NOTES, {})
        if notes.get("without_earlier_thinking"):
            first_kept = position
        if is_bound and notes.get("prefix", digests[position]) != digests[position]:
            first_kept = position + 1
    try:
        yield from _noted(
            send(_thinking_from(request, first_kept)), origin, digests[-1], was_refused=False
        )
    except Rejected as error:
        if error.status != 400 or not _REFUSED.search(error.said):
            raise
        bare = _thinking_from(request, len(request.messages))
        yield from _noted(send(bare), origin, digests[-1], was_refused=True)


def _prefix_digests(request: Request) -> Iterator[str]:
    """For each message, and then for the reply, a digest of everything that precedes it."""
    tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
    digest = hashlib.sha256(dumps(tools).encode(errors="replace"))
    for message in request.messages:
        yield digest.hexdigest()[:16]
        calls = [(call.id, call.name, call.arguments) for call in message.tool_calls]
        # Hashing whole images in every round would be slow.
        images = [(len(image.base64), image.base64[-64:]) for image in message.images]
        summary = f"{message.role} {message.is_error} {calls} {images} {message.content}\0"
        digest.update(summary.encode(errors="replace"))
    yield digest.hexdigest()[:16]


def _thinking_from(request: Request, first_kept: int) -> Request:
    messages = list(request.messages)
    for position, message in enumerate(messages[:first_kept]):
        if message.provider:
            # No route sends the reasoning of a message that belongs to no provider.
            messages[position] = replace(message, provider="")
    return replace(request, messages=messages)


def _noted(events: ReplyStream, origin: str, prefix: str, was_refused: bool) -> ReplyStream:
    with closing(events):
        for event in events:
            if isinstance(event, Reply):
                event = replace(
                    event, message=_with_notes(event.message, origin, prefix, was_refused)
                )
            yield event


def _with_notes(message: Message, origin: str, prefix: str, was_refused: bool) -> Message:
    notes: dict[str, object] = {}
    if message.provider:
        notes["prefix"] = prefix
    if was_refused:
        notes["without_earlier_thinking"] = True
    if not notes:
        return message
    return replace(message, provider=origin, extra={**message.extra, NOTES: notes})
