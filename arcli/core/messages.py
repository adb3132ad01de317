"""A conversation's messages, in a form that belongs to no provider."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, field, fields, is_dataclass
from typing import Any, Literal, Self

from arcli.core.frozen import frozen
from arcli.core.images import Image

Role = Literal["system", "user", "assistant", "tool"]

# The metadata of a field that `to_json` leaves out.
NOT_STORED = {"stored": False}


@frozen(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # Why the arguments could not be read. `arguments` is then empty and the call never runs.
    error: str = ""
    # Opaque fields, such as thought signatures, that the provider wants back unchanged.
    extra: Mapping[str, Any] = field(default_factory=dict)


@frozen(slots=True)
class Message:
    role: Role
    content: str = ""
    # Images and PDFs, in a user's message or a tool's result.
    images: tuple[Image, ...] = ()
    # In a user's message: the inputs that the prompt has no place for, which are sent with it.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    tool_calls: tuple[ToolCall, ...] = ()
    # In a tool's result: the call that it answers.
    call_id: str = ""
    tool: str = ""
    # A call that failed, or an answer that is not the model's whole reply: cut short, or given by
    # `on_fail` or `break_with`.
    is_error: bool = False
    # The skill whose instructions this message holds, loaded by the model or by the user.
    skill: str = ""
    # `reasoning` and `extra` go back only to the `provider` that produced them.
    provider: str = ""
    reasoning: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    # In a flow or a team: the agent or the node that said it. A message in the user's role that
    # has one is not the user's: it tells the next agent that this one has handed over.
    author: str = ""
    # In the answer of a flow or a team: plain data that its next turn goes on from. With the key
    # `waiting` true, it has asked something, and the next message answers that.
    team_state: Mapping[str, Any] = field(default_factory=dict)
    # `content` without arcli's own wording. None where it has none.
    bare: str | None = field(default=None, compare=False, repr=False, metadata=NOT_STORED)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        images = tuple(Image(**image) for image in data.get("images", ()))
        calls = tuple(ToolCall(**call) for call in data.get("tool_calls", ()))
        return cls(**{**data, "images": images, "tool_calls": calls})


def bare_content(message: Message) -> str:
    """What the user, the author or a tool put into a message, without arcli's wording."""
    if message.bare is None:
        return message.content
    return message.bare


@frozen(slots=True)
class Usage:
    # All that the model read, whether or not it came from the provider's cache.
    input_tokens: int = 0
    output_tokens: int = 0
    # In US dollars, where the price is known.
    cost: float | None = None
    # The parts of `input_tokens` that were read from the cache, and written to it.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        cost = self.cost
        if other.cost is not None:
            cost = (cost or 0) + other.cost
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            cost,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


def to_json(value: Any, *, defaults: bool = False) -> Any:
    """Turn dataclasses into plain data. Fields at their default are left out unless asked for."""
    if is_dataclass(value) and not isinstance(value, type):
        data = {}
        for each in fields(value):
            item = getattr(value, each.name)
            if each.metadata.get("stored", True) and (defaults or item != _default(each)):
                data[each.name] = to_json(item, defaults=defaults)
        return data
    if isinstance(value, Mapping):
        return {key: to_json(item, defaults=defaults) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item, defaults=defaults) for item in value]
    return value


def _default(each: Field[Any]) -> Any:
    if each.default_factory is MISSING:
        return each.default
    return each.default_factory()
