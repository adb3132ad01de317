"""Events that a turn waits on: it puts a question to its caller, and goes on with the answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from arcli.core.events import Event
from arcli.core.frozen import frozen
from arcli.core.messages import NOT_STORED

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

NOBODY_TO_ASK = "nobody can be asked here. The user can run in a terminal or add --yes."
ONLY_IN_PERSON = "only a person at a terminal can allow this, and --yes does not."


class PendingAnswer:
    """Shared by the copies that are made of a question on its way to the caller."""

    def __init__(self) -> None:
        from concurrent.futures import Future

        self.future: Future[Any] = Future()
        self.deferred = False

    def settle(self, value: object) -> None:
        """Only the first answer counts."""
        from concurrent.futures import InvalidStateError

        with suppress(InvalidStateError):
            self.future.set_result(value)


@frozen
class Question(Event, Generic[T]):
    """Unless it is answered or deferred before the next event is taken, it is refused."""

    _pending: PendingAnswer = field(
        default_factory=PendingAnswer, kw_only=True, compare=False, repr=False, metadata=NOT_STORED
    )

    def answer(self, value: T) -> None:
        """From any thread. Only the first answer counts."""
        self._pending.settle(value)

    def defer(self) -> None:
        """Keep the turn waiting until `answer` is called, or the turn is cancelled."""
        self._pending.deferred = True

    @property
    def answered(self) -> bool:
        """Also true once the question is refused, or its turn has ended."""
        return self._pending.future.done()


def answer_future(question: Question[Any]) -> "Future[Any]":
    """Holds the answer, or None if there was nobody to give one."""
    return question._pending.future  # noqa: SLF001 - kept off the public class


def refuse_if_ignored(question: Question[Any]) -> None:
    pending = question._pending  # noqa: SLF001 - kept off the public class
    if not pending.deferred:
        pending.settle(None)


@frozen
class ApprovalRequest:
    """`detail` is exactly what will happen: the command, the arguments as JSON, or the diff."""

    tool: str
    title: str
    detail: str
    kind: Literal["command", "arguments", "diff"]
    # What "always" covers, in words. Requests with equal `tool` and `scope` share the answer.
    scope: str
    # Only a person at the terminal can grant this, each time: not `--yes`, and not "always".
    in_person: bool = False
    # With `in_person`: the person may also grant `scope` for the rest of the conversation.
    offers_chat: bool = field(default=False, kw_only=True)


@frozen(slots=True)
class Decision:
    granted: bool
    reason: str = ""
    # Set by the terminal alone, when a person has just given this answer.
    in_person: bool = False
    # The person took what `ApprovalRequest.offers_chat` offered. The tool remembers it.
    for_chat: bool = False


@frozen
class ApprovalRequested(ApprovalRequest, Question[bool | Decision]):
    """A call runs only if this is answered with True."""

    type = "approval_requested"
    call_id: str = ""
    # As the model wrote them.
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def answer(self, value: bool | Decision, reason: str = "") -> None:
        """True lets the call run. With False, the model is told the `reason`."""
        if isinstance(value, bool):
            value = Decision(value, reason)
        if not isinstance(value, Decision):
            # Text such as "no" is true to Python, and must not approve anything.
            raise TypeError(f"An approval is answered with True or False, not {value!r}.")
        super().answer(value)


@frozen
class InputRequested(Question[str | None]):
    """A question for the user, to be answered with text."""

    type = "input_requested"
    question: str
    call_id: str = ""


@frozen
class ClientToolCalled(Question[Any]):
    """A call of a tool that the caller runs. The answer is its result, or an exception."""

    type = "client_tool_called"
    call_id: str
    tool: str
    arguments: Mapping[str, Any]
