"""The parts of an A2A message, as a message to an agent."""

import json
from typing import Any

from a2a import types
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict

from arcli.api.attachments import TextFile, join
from arcli.core.decoding import decode_any
from arcli.core.images import Image, media_type_of
from arcli.serving.served import ClientMessage, ServedAgent


def read_parts(message: types.Message, agent: ServedAgent) -> ClientMessage:
    """Data gives the agent's inputs or, if it has none, becomes JSON text."""
    texts = []
    inputs = {}
    files: list[TextFile | Image] = []
    for part in message.parts:
        kind = part.WhichOneof("content")
        if kind == "text":
            texts.append(part.text)
        elif kind == "data":
            data = _with_integers(MessageToDict(part.data))
            if isinstance(data, dict) and agent.inputs.properties:
                inputs.update(data)
            else:
                texts.append(json.dumps(data, ensure_ascii=False))
        elif kind == "raw":
            files.append(_read_file(part))
        else:
            # Fetching it would let a client make the server ask any address.
            raise errors.ContentTypeNotSupportedError("Send a file's bytes, not its URL.")
    text, images = join("\n".join(texts), files)
    return ClientMessage(text, images, inputs)


def _read_file(part: types.Part) -> TextFile | Image:
    if media_type_of(part.raw):
        return Image.from_bytes(part.raw, part.filename)
    decoded = decode_any(part.raw)
    if decoded is None:
        raise errors.ContentTypeNotSupportedError("A file must be text, an image or a PDF.")
    return TextFile(part.filename or "attachment", *decoded)


def _with_integers(value: Any) -> Any:
    """Protocol buffers make every number a float."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
