"""Recording a conversation that has already been held, by running it again from its transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from arcli.agent.config import SKILL_TOOLS
from arcli.core.errors import ArcliError, Refused
from arcli.core.events import Event
from arcli.core.messages import Message
from arcli.core.model import Reply, Request
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.testing.drafting import SavedTurn, was_refused
from arcli.testing.outcomes import Halt
from arcli.testing.parts import message_part
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recorder import Recorder
from arcli.testing.recording import RecordedCase
from arcli.testing.suite import Suite

NOT_KEPT = "The agent's code asks a model for more than a conversation keeps."
BY_HAND = "Write the test yourself, and record it with `arcli test --record`."


def repeat_conversation(
    suite: Suite, saved: Sequence[SavedTurn], paths: PathPlaceholders, started: float | None
) -> RecordedCase:
    """Run the suite's one case on the conversation's own replies and results, and record that."""
    case = suite.file.cases[0]
    # The files that `attach` names are not written until this has worked.
    turns = [
        replace(turn, attach=earlier.request.images)
        for turn, earlier in zip(case.turns, saved, strict=True)
    ]
    transcript = [message for turn in saved for message in turn.messages]
    recorder = _TranscriptRecorder(transcript, paths)
    runner = suite.runner(replace(case, turns=turns), recorder)
    recorder.repeated = runner.state.messages
    result = runner.play(began=started)
    for then, now in zip(transcript, recorder.repeated, strict=False):
        _check_same(then, now, paths)
    if result.status != "passed" or len(transcript) != len(recorder.repeated):
        reason = result.reason or "It now ends differently."
        raise ArcliError(f"The conversation cannot be repeated. {reason}", BY_HAND)
    return recorder.recorded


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

    def __init__(self, transcript: Sequence[Message], paths: PathPlaceholders) -> None:
        super().__init__(lambda choice, override=None: self, paths)
        self.transcript = transcript
        # The transcript of the new run, which shows how far it has come.
        self.repeated: Sequence[Message] = ()
        self._answered = -1

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        position = len(self.repeated)
        if position == self._answered:
            raise Halt(NOT_KEPT)
        self._answered = position
        yield Reply(self._next_message("assistant"))

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            message = self._next_message("tool")
            if was_refused(message):
                raise Refused(message.content)
            return ToolResult(
                message.content, message.is_error, images=message.images, bare=message.bare
            )

        if not always_runs and tool.kind != "skill":
            tool = replace(tool, run=run, runs_in_replay=False)
        return super().wrap(tool, always_runs=always_runs)

    def _next_message(self, role: str) -> Message:
        position = len(self.repeated)
        if position >= len(self.transcript) or self.transcript[position].role != role:
            raise Halt(NOT_KEPT)
        return self.transcript[position]
