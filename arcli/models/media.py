"""Images and PDFs for models that cannot take them, or not in a tool's result."""

import re
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from arcli.core.events import Event, Notice
from arcli.core.images import PDF, Image, image_label
from arcli.core.messages import Message
from arcli.core.model import Reply, Request
from arcli.models.failures import Rejected

ReplyStream = Generator[Event | Reply, None, None]

IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
MEDIA_TYPES = IMAGE_TYPES | {PDF}

# OpenRouter answers 404 when no endpoint takes images. llama.cpp and Ollama answer 500.
_REFUSAL_STATUSES = (400, 404, 415, 422, 500, 501)
_ABOUT_PDFS = re.compile(r"pdf|document|(?:\b|_)file", re.IGNORECASE)
_ABOUT_MEDIA = re.compile(
    r"image|\bvision|multi-?modal|modalit|mime|media.type|content.?(?:part|type)"
    r"|content\b.{0,40}\bstring",
    re.IGNORECASE,
)
_MOST_REMEMBERED = 1024


class MediaFallback:
    """Replaces what a model cannot see with a line of text, and tells the user."""

    def __init__(self, model: str, accepted_types: Collection[str]) -> None:
        self._model = model
        self._accepted_types = accepted_types
        # Hashes of single files, since one damaged image says nothing about the next.
        self._refused: deque[int] = deque(maxlen=_MOST_REMEMBERED)
        self._has_warned = False

    def stream(self, request: Request, send: Callable[[Request], ReplyStream]) -> ReplyStream:
        images = [image for message in request.messages for image in message.images]
        if not images:
            return send(request)
        return self._stream_with_images(request, images, send)

    def _stream_with_images(
        self, request: Request, images: list[Image], send: Callable[[Request], ReplyStream]
    ) -> ReplyStream:
        newest = _since_last_reply(request.messages)
        hidden = [image for image in images if self._is_unusable(image)]
        if hidden and (not self._has_warned or any(image in newest for image in hidden)):
            self._has_warned = True
            yield Notice(f"{self._model} cannot see {_labels(hidden)}, and is told so.")
        refused: list[Image] = []
        reason = ""
        while True:
            events = send(_described(request, [*hidden, *refused]))
            try:
                first = list(islice(events, 1))
                break
            except Rejected as error:
                sent = [image for image in images if image not in hidden and image not in refused]
                suspects = _suspects(error, sent, newest)
                if not suspects:
                    raise
                refused += suspects
                reason = error.message
        with closing(events):
            if refused:
                self._refused.extend(map(hash, refused))
                self._has_warned = True
                yield Notice(
                    f"{self._model} cannot see {_labels(refused)}, and is told so. {reason}"
                )
            yield from first
            yield from events

    def _is_unusable(self, image: Image) -> bool:
        return image.media_type not in self._accepted_types or hash(image) in self._refused


def images_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """Move the images of tool results into one user message, after all the results of a reply."""
    moved: list[Message] = []
    for message in messages:
        if moved and message.role != "tool":
            yield _image_message(moved)
            moved = []
        if message.role == "tool" and message.images:
            moved.append(message)
            note = f"[The next user message holds {_labels(message.images)}.]"
            yield replace(message, content=_with_line(message.content, note), images=())
        else:
            yield message
    if moved:
        yield _image_message(moved)


def _image_message(results: list[Message]) -> Message:
    lines = [f"From the result of {each.tool}: {_labels(each.images)}" for each in results]
    images = tuple(image for result in results for image in result.images)
    return Message("user", "\n".join(lines), images=images)


def _since_last_reply(messages: Sequence[Message]) -> list[Image]:
    images: list[Image] = []
    for message in reversed(messages):
        if message.role == "assistant":
            break
        images += message.images
    return images


def _suspects(error: Rejected, sent: list[Image], newest: list[Image]) -> list[Image]:
    """The files to leave out next. Those that the model has already replied to go last."""
    if error.status not in _REFUSAL_STATUSES:
        return []
    suspects = []
    if _ABOUT_PDFS.search(error.said):
        suspects = [image for image in sent if image.media_type == PDF]
    if not suspects and _ABOUT_MEDIA.search(error.said):
        suspects = sent
    return [image for image in suspects if image in newest] or suspects


def _described(request: Request, hidden: list[Image]) -> Request:
    messages = []
    for message in request.messages:
        unseen = [image for image in message.images if image in hidden]
        if unseen:
            note = f"[Attached here, but you cannot see it: {_labels(unseen)}.]"
            kept = tuple(image for image in message.images if image not in hidden)
            message = replace(message, content=_with_line(message.content, note), images=kept)
        messages.append(message)
    return replace(request, messages=messages)


def _labels(images: Sequence[Image]) -> str:
    return ", ".join(map(image_label, images))


def _with_line(text: str, line: str) -> str:
    if text:
        return f"{text}\n{line}"
    return line
