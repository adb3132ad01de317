"""What the loop asks of a model, and how a user describes one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from arcli.core.messages import Message, Usage

if TYPE_CHECKING:
    from arcli.core.events import Event


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON Schema of type object."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    # The prompt states this schema too, so a route with no JSON-schema mode may ignore it.
    output_schema: Mapping[str, Any] | None = None
    # With "none", the tools are there only because the history mentions them.
    tool_choice: Literal["auto", "none"] = "auto"


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole assistant message."""

    message: Message
    usage: Usage = field(default_factory=Usage)


class Model(Protocol):
    """Safe to share among threads."""

    @property
    def name(self) -> str: ...

    @property
    def context_window(self) -> int | None:
        """In tokens, where it is known without slow work."""

    def stream(self, request: Request) -> "Iterator[Event | Reply]":
        """Yield events as they happen and then one `Reply`, or raise `ModelError`.

        Closing the iterator abandons the request.
        """


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """When a request over HTTP is sent again. Lost connections always count."""

    retries: int = 3
    first_delay: float = 0.5
    max_delay: float = 20.0
    factor: float = 2.0
    jitter: bool = True
    statuses: frozenset[int] = frozenset({408, 429})
    any_5xx: bool = True


@dataclass(frozen=True, slots=True)
class ModelConfig:
    """A model as a file or a flag describes it. With no `name`, it adjusts the default model."""

    name: str = ""
    api_base: str | None = None
    api_key_env: str | None = None
    # Only Agent Spec can hold a key itself.
    api_key: str | None = field(default=None, repr=False)
    transport: Literal["direct", "litellm"] | None = None
    api: Literal["chat_completions", "responses"] = "chat_completions"
    context_window: int | None = None
    # Seconds of silence after which a request is given up.
    timeout: float | None = None
    retry: RetryPolicy = RetryPolicy()
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    # Sent with each request: temperature, max_tokens and the like.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # Handed to litellm as keyword arguments: a Vertex project, an OCI compartment.
    provider_options: Mapping[str, Any] = field(default_factory=dict, repr=False)


# A name, a mapping with the keys of YAML's `model`, a model itself, or None for the default.
ModelChoice = str | Mapping[str, Any] | ModelConfig | Model | None
