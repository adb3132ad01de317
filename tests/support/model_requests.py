"""Asking a model directly, below the runtime."""

from arcli.core.images import Image
from arcli.core.messages import Message
from arcli.core.model import ModelConfig, Request, RetryPolicy, ToolSpec
from arcli.models.routes import open_model

HI = (Message("system", "Be brief."), Message("user", "Hi"))
NOTE = ToolSpec("note", "Keep it.", {"type": "object", "properties": {"text": {"type": "string"}}})
PICTURE = Image.from_bytes(b"\x89PNG\r\n\x1a\n" + bytes(40), "a.png")
DOCUMENT = Image.from_bytes(b"%PDF-1.7 " + bytes(40), "b.pdf")
QUICK = RetryPolicy(first_delay=0.001)


def events_of(name, request=None, **settings):
    model = open_model(ModelConfig(name, **{"retry": QUICK, **settings}))
    return list(model.stream(request or Request(HI, [NOTE])))


def reply_of(name, request=None, **settings):
    return events_of(name, request, **settings)[-1]


def results_for(message, content="Kept.", **fields):
    return [
        Message("tool", content, call_id=call.id, tool=call.name, **fields)
        for call in message.tool_calls
    ]


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]
