"""What the loop asks of a tool, and what a tool may ask in return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from arcli.core.errors import NotApproved, SetupError, ToolError
from arcli.core.frozen import frozen
from arcli.core.images import MAX_IMAGE_BYTES, Image, image_label
from arcli.core.messages import ToolCall
from arcli.core.model import ToolKind, ToolSpec
from arcli.core.questions import (
    NOBODY_TO_ASK,
    ONLY_IN_PERSON,
    ApprovalRequest,
    ApprovalRequested,
    Decision,
    InputRequested,
)
from arcli.core.resources import Resources
from arcli.core.run import Run

Arguments = Mapping[str, Any]

_UNATTENDED = "the agent runs unattended (`human_in_the_loop` is false)."


@frozen(slots=True)
class ToolResult:
    text: str
    is_error: bool = False
    # The skill whose instructions `text` holds.
    skill: str = ""
    images: tuple[Image, ...] = ()
    # For a built-in tool: the lines of `text` that are not arcli's wording, such as a command's
    # output. A recording compares only these. None means all of them.
    bare: str | None = None


def image_result(file: BinaryIO, name: str) -> ToolResult:
    """A result that shows the model an image or a PDF. Raises `ToolError` if it is too large."""
    try:
        image = Image.from_bytes(file.read(MAX_IMAGE_BYTES + 1), name)
    except SetupError as error:
        raise ToolError(error.message, error.remedy) from None
    return ToolResult(f"[{image_label(image)}]", images=(image,), bare="")


@frozen
class ToolContext:
    """What a tool may use besides its arguments."""

    run: Run
    # Where commands run and the file tools are confined.
    workdir: Path
    # The project's root.
    root: Path
    # The project's variables.
    env: Mapping[str, str]
    # Files and folders that decide what a model may do, so it cannot write them unasked.
    protected: Sequence[Path] = ()
    # The request's `Context`, for a user's function that asks for it.
    request: Any = None
    # The agent's `tool_timeout`, in seconds. The tool enforces it, as only it can stop its work.
    timeout: float | None = None
    # `--auto`: what the sandbox holds runs unasked.
    auto_approve: bool = False
    # The agent's `sandbox.hide`, as absolute paths.
    hidden: Sequence[Path] = field(default=(), kw_only=True)
    # The conversation's.
    resources: Resources = field(default_factory=Resources)
    # The call that is being run. There is none while a toolbox opens.
    call: ToolCall = field(default_factory=lambda: ToolCall("", ""))

    def approve(self, request: ApprovalRequest) -> None:
        """Return once the user has agreed. Otherwise, raise `NotApproved`."""
        decision = self.decide(request)
        if not decision.granted:
            raise NotApproved(f"Not approved: {decision.reason or 'the user said no.'}")

    def ask(self, question: str) -> str | None:
        """The user's answer, or None where nobody gives one."""
        answer: str | None = self.run.request(InputRequested(question, self.call.id))
        return answer

    def decide(self, request: ApprovalRequest) -> Decision:
        """Like `approve`, for a tool that carries on after a refusal."""
        if self.run.unattended:
            return Decision(False, _UNATTENDED)
        call = self.call
        question = ApprovalRequested(**vars(request), call_id=call.id, arguments=call.arguments)
        decision: Decision | None = self.run.request(question)
        if request.in_person and (
            decision is None or (decision.granted and not decision.in_person)
        ):
            return Decision(False, ONLY_IN_PERSON)
        return decision or Decision(False, NOBODY_TO_ASK)


class RequestContext:
    """The base of `Context`, by which the tools layer knows a parameter that asks for one."""


@frozen
class Tool:
    """A named operation. Wrap one with `dataclasses.replace`.

    `run` gets arguments that passed `validate`, or by default the `parameters` schema. It raises
    `ToolError` to tell the model of a failure, and reports events through `context.run`.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    run: Callable[[Arguments, ToolContext], ToolResult]
    # Returns the arguments to run with, or raises `InvalidArguments`.
    validate: Callable[[Arguments], Arguments] | None = None
    confirm: bool = False
    sensitive: bool = False
    # Neighbouring calls of such tools run side by side, each on a thread.
    parallel: bool = False
    # It has no effects of its own, so a test's replay runs it for real.
    runs_in_replay: bool = False
    # These three are described at `ToolSpec`.
    kind: ToolKind = "authors"
    settings: Mapping[str, Any] = field(default_factory=dict)
    implied: bool = False

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            self.name, self.description, self.parameters, self.kind, self.settings, self.implied
        )


class Toolbox(Protocol):
    """A description of tools that become real only when a request starts."""

    def open_tools(self, context: ToolContext) -> Sequence[Tool]: ...
