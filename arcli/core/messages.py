"""A conversation's messages, in a form that belongs to no provider."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from typing import Any, Literal, Self

Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # Why the arguments could not be read. `arguments` is then empty and the call never runs.
    error: str = ""
    # Opaque fields, such as thought signatures, that the provider wants back unchanged.
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str = ""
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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        images = tuple(Image(**image) for image in data.get("images", ()))
        calls = tuple(ToolCall(**call) for call in data.get("tool_calls", ()))
        return cls(**{**data, "images": images, "tool_calls": calls})


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    # In US dollars, where the price is known.
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )


def to_json(value: Any, *, defaults: bool = False) -> Any:
    """Turn dataclasses into plain data. Fields at their default are left out unless asked for."""
    if is_dataclass(value) and not isinstance(value, type):
        return {
            each.name: to_json(getattr(value, each.name), defaults=defaults)
            for each in fields(value)
            if defaults or getattr(value, each.name) != _default(each)
        }
    if isinstance(value, Mapping):
        return {key: to_json(item, defaults=defaults) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item, defaults=defaults) for item in value]
    return value


def _default(each: Any) -> Any:
    return each.default if each.default_factory is MISSING else each.default_factory()
