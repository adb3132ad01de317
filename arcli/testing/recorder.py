"""Running a case against a real model and real tools, and writing down what they give."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from itertools import filterfalse

from arcli.agent.context import Signal, pending_hand_over
from arcli.core.errors import InvalidArguments, NotApproved, SetupError
from arcli.core.events import Event
from arcli.core.frozen import frozen
from arcli.core.messages import ToolCall
from arcli.core.model import Model, ModelChoice, ModelOverride, OpenModel, Reply, Request
from arcli.core.questions import ApprovalRequest
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext, ToolResult
from arcli.runtime.calls import checked_arguments
from arcli.runtime.history import message_tokens
from arcli.testing.outcomes import Halt, class_names, error_entry, result_entry, run_tool
from arcli.testing.parts import (
    Entry,
    conversation_in,
    message_part,
    only_given,
    parts_of,
    selection_of,
    spec_entry,
)
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recording import RecordedCase, as_part, write_spans
from arcli.testing.request_memory import (
    PastRequest,
    RequestMemory,
    TokenEstimates,
    without_first_messages,
)


class Recorder:
    """Fills `recorded`. Its methods are the hooks that `Replayer` has too."""

    def __init__(self, open_model: OpenModel, paths: PathPlaceholders) -> None:
        self.recorded = RecordedCase()
        self.paths = paths
        self.rounds = 0
        self.tokens = 0
        # Why the latest request to the model failed, if it did.
        self.outage: Exception | None = None
        self._open_model = open_model
        self._toolboxes: list[tuple[Toolbox, Sequence[Tool]]] = []
        # A replay will skip the tool that is running, and with it any agent that the tool asks.
        self.unseen = False
        # The entries that a request can repeat, by their JSON.
        self._numbers: defaultdict[str, list[int]] = defaultdict(list)
        self._memory = RequestMemory()
        self._estimates = TokenEstimates()

    def open_model(self, choice: ModelChoice, override: ModelOverride | None = None) -> Model:
        try:
            model = self._open_model(choice, override)
        except SetupError as error:
            raise Halt(str(error)) from None
        self.recorded.model = self.recorded.model or self.paths.pack(model.name)
        return RecordingModel(model, self)

    def open_toolbox(self, toolbox: Toolbox, context: ToolContext) -> Sequence[Tool]:
        for known, tools in self._toolboxes:
            if known == toolbox:
                return tools
        tools = toolbox.open_tools(context)
        if not self.unseen:
            self._toolboxes.append((toolbox, tools))
            specs = [
                spec_entry(tool.spec) | only_given(confirm=tool.confirm, implied=tool.implied)
                for tool in tools
            ]
            entry = {**only_given(selection=selection_of(toolbox)), "tools": specs}
            self.recorded.toolboxes.append(self.paths.pack(entry))
        return tools

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        if self.unseen or tool.runs_in_replay:
            return tool

        def validate(arguments: Arguments) -> Arguments:
            try:
                return checked_arguments(ToolCall("", tool.name, arguments), tool)
            except InvalidArguments as error:
                self._add({"ran": tool.name, **error_entry(error, tool)})
                raise

        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            watched = _ApprovalWatcher(**vars(context))
            outcome: Entry = {}
            tokens_before = self.tokens
            hand_over_before = pending_hand_over(context.request)
            self.unseen = not always_runs
            try:
                result = run_tool(tool, arguments, watched)
                outcome = result_entry(result)
                return result
            except (Exception, SystemExit, Signal) as error:
                outcome = error_entry(error, tool)
                raise
            finally:
                # The events of an agent that the tool asked from a thread of its own.
                context.run.deliver_queued()
                if self.unseen and self.tokens > tokens_before:
                    watched.notes["tokens"] = self.tokens - tokens_before
                self.unseen = False
                hand_over = pending_hand_over(context.request)
                if hand_over and hand_over is not hand_over_before:
                    watched.notes["hand_over"] = hand_over.name
                self._add({"ran": tool.name, **outcome, **watched.notes})

        return replace(tool, validate=validate, run=run)

    def finish(self) -> None:
        """Nothing is left to check once a recording ends."""

    def note(self, request: Request, model: Model, outcome: Reply | Exception) -> None:
        """Write down a request to the model, and how it ended."""
        step: Entry
        if isinstance(outcome, Reply):
            part = message_part(outcome.message)
            tokens = outcome.usage.input_tokens + outcome.usage.output_tokens
            # Some servers report no usage, and a ceiling must still be able to fail.
            if not tokens:
                tokens = self._estimates.input_tokens(request) + message_tokens(outcome.message)
            step = {"reply": part.pop("assistant"), **part, "tokens": tokens}
            if outcome.usage.cost:
                step["cost"] = float(outcome.usage.cost)
            self.tokens += tokens
            self.outage = None
        else:
            step = {"failure": str(outcome), "raised": class_names(type(outcome))}
            self.outage = outcome
        if self.unseen:
            return
        self.rounds += 1
        is_summary = request.ingredients is None
        if is_summary and model.context_window:
            step["window"] = model.context_window
        past = self._memory.before(request)
        sent = self._enter_request(request, past.repeated_in(request))
        number = len(self.recorded.transcript) + 1
        if sent != list(range(1, number)):
            step["request"] = _spans(sent, past)
        self._memory.remember(request, number, sent)
        self._add(step)

    def _enter_request(self, request: Request, repeated: Sequence[int]) -> list[int]:
        """The numbers of its entries. `repeated` are those of its first messages."""
        rest = without_first_messages(request, len(repeated))
        self.paths.learn_skills(rest)
        parts = self.paths.pack(parts_of(rest))
        head_size = len(parts) - len(conversation_in(rest))
        sent: list[int] = []
        self._enter_parts(parts[:head_size], sent)
        sent += repeated
        self._enter_parts(parts[head_size:], sent)
        return sent

    def _enter_parts(self, parts: Sequence[Entry], sent: list[int]) -> None:
        """Extend `sent` by an entry for each part: an equal one that it lacks, or a new one."""
        taken = set(sent)
        for part in parts:
            equal = self._numbers[_key(part)]
            # One after the previous part's keeps the spans short.
            start = bisect_right(equal, sent[-1] if sent else 0)
            free = filterfalse(taken.__contains__, equal[start:] + equal[:start])
            number = next(free, 0) or self._add(part)
            sent.append(number)
            taken.add(number)

    def _add(self, entry: Entry) -> int:
        transcript = self.recorded.transcript
        transcript.append(self.paths.pack(entry))
        if "result" in entry or "ran" not in entry:
            self._numbers[_key(as_part(transcript[-1]))].append(len(transcript))
        return len(transcript)


def _spans(sent: list[int], past: PastRequest) -> str:
    count = len(past.entries)
    if count and sent[:count] == past.entries:
        return write_spans(sent[count:], continued=past.step)
    return write_spans(sent)


def _key(part: Entry) -> str:
    return json.dumps(part)


@frozen
class _ApprovalWatcher(ToolContext):
    """Notes whether the tool's request for approval was granted."""

    notes: Entry = field(default_factory=dict)

    def approve(self, request: ApprovalRequest) -> None:
        # What needs a person is denied in every test, so there is nothing to compare.
        notes = {} if request.in_person else self.notes
        try:
            super().approve(request)
        except NotApproved:
            notes["approval"] = "denied"
            raise
        notes["approval"] = "granted"


@frozen
class RecordingModel:
    """A real model, whose requests and replies are written down."""

    model: Model
    recorder: Recorder

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_window(self) -> int | None:
        return self.model.context_window

    @property
    def has_price(self) -> bool:
        return getattr(self.model, "has_price", True)

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        try:
            for item in self.model.stream(request):
                if isinstance(item, Reply):
                    self.recorder.note(request, self.model, item)
                yield item
        except SetupError as error:
            raise Halt(str(error)) from None
        except Exception as error:
            self.recorder.note(request, self.model, error)
            raise
