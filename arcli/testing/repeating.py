"""Recording a conversation that has already been held, by running it again from its transcript."""

import json
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from arcli.agent.config import SKILL_TOOLS
from arcli.agent.context import HandOver, HandOverNow
from arcli.core.errors import ArcliError, Refused
from arcli.core.events import Event, NodeStarted
from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.core.model import Reply, Request
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.runtime.calls import HANDED_OVER
from arcli.runtime.exchanges import RequestKey, request_key
from arcli.runtime.handover import HANDOFF_TOOL
from arcli.teams.remote import EXCHANGE_TOOL
from arcli.testing.drafting import SavedTurn, was_refused
from arcli.testing.expectations import Observed
from arcli.testing.outcomes import Halt
from arcli.testing.parts import message_part
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recorder import Recorder
from arcli.testing.recording import RecordedCase
from arcli.testing.suite import Suite

T = TypeVar("T")

NOT_KEPT = "The agent's code asks a model for more than a conversation keeps."
BY_HAND = "Write the test yourself, and record it with `arcli test --record`."
_FLOW_NOT_KEPT = (
    "A session does not keep what a flow's nodes gave, so only the chat that ran the flow can "
    "save it, and only if the flow is that chat's own agent."
)


@frozen
class Repetition:
    recorded: RecordedCase
    # What each turn did.
    observed: Sequence[Observed]


class NeedsApproval(BaseException):
    """A tool that asks first was called, and the case does not approve it yet.

    Which tools the members of a team have shows only as they run.
    """

    def __init__(self, tool: str) -> None:
        self.tool = tool


def repeat_conversation(
    suite: Suite,
    saved: Sequence[SavedTurn],
    paths: PathPlaceholders,
    started: float | None,
    confirmed: Collection[str],
) -> Repetition:
    """Run the suite's one case on the conversation's own replies and results, and record that."""
    case = suite.file.cases[0]
    # The files that `attach` names are not written until this has worked.
    turns = [
        replace(turn, attach=earlier.request.images)
        for turn, earlier in zip(case.turns, saved, strict=True)
    ]
    transcript = [message for turn in saved for message in turn.messages]
    recorder = _TranscriptRecorder(saved, paths, confirmed)
    runner = suite.runner(replace(case, turns=turns), recorder)
    recorder.repeated = runner.state.messages
    kinds: set[str] = set()
    result = runner.play(lambda event: kinds.add(event.type), began=started)
    lacks_exchanges = NodeStarted.type in kinds and not all(turn.exchanges for turn in saved)
    if lacks_exchanges and (recorder.recorded.transcript or result.status != "passed"):
        raise ArcliError(f"The conversation cannot be repeated. {_FLOW_NOT_KEPT}", BY_HAND)
    for then, now in zip(transcript, recorder.repeated, strict=False):
        _check_same(then, now, paths)
    if result.status != "passed" or len(transcript) != len(recorder.repeated):
        reason = result.reason or "It now ends differently."
        raise ArcliError(f"The conversation cannot be repeated. {reason}", BY_HAND)
    return Repetition(recorder.recorded, runner.observed)


def _check_same(then: Message, now: Message, paths: PathPlaceholders) -> None:
    def compared(message: Message) -> Any:
        # A stored session does not say which words were arcli's.
        return paths.pack([message_part(replace(message, bare=None)), message.inputs])

    is_copied = then.role == "tool" and then.tool not in SKILL_TOOLS
    if (is_copied and then.is_error == now.is_error) or compared(then) == compared(now):
        return
    subject = f"the skill `{then.skill}`" if then.skill else f"the {then.role}'s message"
    raise ArcliError(
        f"The conversation cannot be repeated: {subject} comes out differently now. "
        "The agent or its inputs changed, or a filter changes text that it has filtered.",
        BY_HAND,
    )


class _TranscriptRecorder(Recorder):
    """A recorder whose model and tools give whatever came next in a conversation."""

    name = "a saved conversation"
    context_window: int | None = None

    def __init__(
        self, saved: Sequence[SavedTurn], paths: PathPlaceholders, confirmed: Collection[str]
    ) -> None:
        super().__init__(lambda choice, override=None: self, paths)
        self.transcript = [message for turn in saved for message in turn.messages]
        # The transcript of the new run, which shows how far it has come.
        self.repeated: Sequence[Message] = ()
        self._answered = -1
        called = {call.name for turn in saved for call, _ in (*turn.calls, *turn.node_calls)}
        self._unconfirmed = called - set(confirmed)
        # What a flow's nodes were given, which they take in order.
        self._is_flow = all(turn.exchanges for turn in saved)
        self._replies: defaultdict[RequestKey, deque[Message]] = defaultdict(deque)
        self._results: defaultdict[str, deque[ToolResult | Exception]] = defaultdict(deque)
        for exchanges in filter(None, (turn.exchanges for turn in saved)):
            for key, replies in exchanges.replies.items():
                self._replies[key] += replies
            for call, outcome in exchanges.calls:
                self._results[_call_key(call.name, call.arguments)].append(outcome)

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        if self._is_flow:
            yield Reply(_take(self._replies[request_key(request)]))
            return
        position = len(self.repeated)
        if position == self._answered:
            raise Halt(NOT_KEPT)
        self._answered = position
        yield Reply(replace(self._next_message("assistant"), author="", team_state={}))

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        if tool.confirm and tool.name in self._unconfirmed:
            raise NeedsApproval(tool.name)
        if not always_runs and tool.kind != "skill" and tool.name != HANDOFF_TOOL:
            give = self._from_exchanges if self._is_flow else self._from_transcript
            tool = replace(tool, run=partial(give, tool), runs_in_replay=False)
        return super().wrap(tool, always_runs=always_runs)

    def _from_exchanges(self, tool: Tool, arguments: Arguments, context: ToolContext) -> ToolResult:
        outcome = _take(self._results[_call_key(tool.name, context.call.arguments)])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _from_transcript(
        self, tool: Tool, arguments: Arguments, context: ToolContext
    ) -> ToolResult:
        if tool.kind == "built_in" and tool.name == EXCHANGE_TOOL:
            return ToolResult(self._next_message("assistant").content)
        message = self._next_message("tool")
        if was_refused(message):
            raise Refused(message.content)
        if message.content.startswith(HANDED_OVER):
            raise HandOverNow(HandOver(message.content.removeprefix(HANDED_OVER), now=True))
        return ToolResult(
            message.content, message.is_error, images=message.images, bare=message.bare
        )

    def _next_message(self, role: str) -> Message:
        position = len(self.repeated)
        if position >= len(self.transcript) or self.transcript[position].role != role:
            raise Halt(NOT_KEPT)
        return self.transcript[position]


def _call_key(tool: str, arguments: Arguments) -> str:
    return json.dumps([tool, arguments], sort_keys=True, default=str)


def _take(outcomes: deque[T]) -> T:
    if not outcomes:
        raise Halt("A node now asks for something that it did not ask for then.")
    return outcomes.popleft()
