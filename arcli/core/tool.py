"""What the loop asks of a tool, and what a tool may ask in return."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from arcli.core.errors import Refused
from arcli.core.events import Event
from arcli.core.model import ToolSpec

if TYPE_CHECKING:
    from arcli.core.host import ApprovalRequest, Host

Arguments = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    is_error: bool = False
    # The skill whose instructions `text` holds.
    skill: str = ""


@dataclass(frozen=True, slots=True)
class ToolContext:
    """What a tool may use besides its arguments."""

    host: "Host"
    # The request's `Context`, for a user's function that asks for it.
    request: Any = None
    # The agent's `tool_timeout`, in seconds. The tool enforces it, as only it can stop its work.
    timeout: float | None = None

    def approve(self, request: "ApprovalRequest") -> None:
        """Return once the user has agreed; raise `Refused` otherwise."""
        decision = self.host.approve(request)
        if not decision.granted:
            raise Refused(f"Not approved: {decision.reason or 'the user said no.'}")


class RequestContext:
    """The base of `Context`, by which the tools layer knows a parameter that asks for one."""


@dataclass(frozen=True)
class Tool:
    """A named operation. Wrap one with `dataclasses.replace`.

    `run` gets arguments that passed `validate`, or by default the `parameters` schema. It raises
    `ToolError` to tell the model of a failure. As a generator, it can report events as it goes.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    run: Callable[[Arguments, ToolContext], ToolResult | Generator[Event, None, ToolResult]]
    # Returns the arguments to run with, or raises `InvalidArguments`.
    validate: Callable[[Arguments], Arguments] | None = None
    confirm: bool = False
    sensitive: bool = False
    # It has no effects of its own, so a test's replay runs it for real.
    pure: bool = False

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)

    def call(
        self, arguments: Arguments, context: ToolContext
    ) -> Generator[Event, None, ToolResult]:
        """`run`, as a generator whether or not it is one."""
        outcome = self.run(arguments, context)
        return outcome if isinstance(outcome, ToolResult) else (yield from outcome)


class Toolbox(Protocol):
    """A description of tools that become real only when a request starts."""

    def open_tools(self, host: "Host") -> Sequence[Tool]: ...
