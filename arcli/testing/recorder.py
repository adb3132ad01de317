"""Running a case against a real model and real tools, and writing down what they give."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from arcli.core.errors import InvalidArguments, SetupError
from arcli.core.events import Event
from arcli.core.host import ApprovalRequest, Decision, Host
from arcli.core.messages import ToolCall
from arcli.core.model import Model, ModelChoice, Reply, Request
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext
from arcli.runtime import compaction
from arcli.runtime.calls import checked_arguments
from arcli.runtime.context import Signal
from arcli.runtime.history import message_tokens
from arcli.testing.outcomes import Halt, Running, lineage, outcome_entry, run_tool
from arcli.testing.portable import Portable
from arcli.testing.recording import (
    Entry,
    Take,
    as_part,
    message_part,
    parts_of,
    selection_of,
    spec_entry,
    write_spans,
)


class Recorder:
    def __init__(self, open_model: Callable[[ModelChoice], Model], portable: Portable) -> None:
        self.take = Take()
        self.portable = portable
        self.rounds = self.tokens = 0
        # Why the latest request to the model failed, if it did.
        self.outage: Exception | None = None
        self._open_model = open_model
        self._toolboxes: list[tuple[Toolbox, Sequence[Tool]]] = []
        # A replay will skip the tool that is running, and with it any agent that the tool asks.
        self.unseen = False
        self._numbers: defaultdict[str, list[int]] = defaultdict(list)
        self._requests: list[tuple[int, list[int]]] = []

    def open_model(self, choice: ModelChoice) -> Model:
        try:
            model = self._open_model(choice)
        except SetupError as error:
            raise Halt(str(error)) from None
        self.take.model = self.take.model or self.portable.pack(model.name)
        return _Overheard(model, self)

    def open_toolbox(self, toolbox: Toolbox, host: Host) -> Sequence[Tool]:
        for known, tools in self._toolboxes:
            if known == toolbox:
                return tools
        tools = toolbox.open_tools(host)
        if not self.unseen:
            self._toolboxes.append((toolbox, tools))
            specs = [spec_entry(t.spec) | ({"confirm": True} if t.confirm else {}) for t in tools]
            chosen = {"selection": selection} if (selection := selection_of(toolbox)) else {}
            self.take.toolboxes.append(self.portable.pack({**chosen, "tools": specs}))
        return tools

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        if self.unseen or tool.pure:
            return tool

        def validate(arguments: Arguments) -> Arguments:
            try:
                return checked_arguments(ToolCall("", tool.name, arguments), tool)
            except InvalidArguments as error:
                self._add({"ran": tool.name, **outcome_entry(error)})
                raise

        def run(arguments: Arguments, context: ToolContext) -> Running:
            notes: Entry = {}

            def approve(request: ApprovalRequest) -> Decision:
                decision = context.host.approve(request)
                if not request.in_person:
                    notes["approval"] = "granted" if decision.granted else "denied"
                return decision

            watched = replace(context, host=replace(context.host, approve=approve))
            tokens, self.unseen = self.tokens, not always_runs
            try:
                result = yield from run_tool(tool, arguments, watched)
                notes = outcome_entry(result) | notes
                return result
            except (Exception, SystemExit, Signal) as error:
                notes = outcome_entry(error) | notes
                raise
            finally:
                if self.unseen and self.tokens > tokens:
                    notes["tokens"] = self.tokens - tokens
                    context.request._events.clear()
                self.unseen = False
                self._add({"ran": tool.name, **notes})

        return replace(tool, validate=validate, run=run)

    def finish(self) -> None:
        """Nothing is left to check once a recording ends."""

    def note(self, request: Request, model: Model, outcome: Reply | Exception) -> None:
        step: Entry
        if isinstance(outcome, Reply):
            said = message_part(outcome.message)
            tokens = outcome.usage.input_tokens + outcome.usage.output_tokens
            # Some servers report no usage, and a ceiling must still be able to fail.
            tokens = tokens or compaction.request_tokens(request) + message_tokens(outcome.message)
            step = {"reply": said.pop("assistant"), **said, "tokens": tokens}
            self.tokens += tokens
        else:
            step = {"failure": str(outcome), "raised": lineage(type(outcome))}
        self.outage = None if isinstance(outcome, Reply) else outcome
        if self.unseen:
            return
        self.rounds += 1
        if request.messages[0].content == compaction.INSTRUCTIONS and model.context_window:
            step["window"] = model.context_window
        self.portable.learn_skills(request.messages)
        sent = self._enter(self.portable.pack(parts_of(request)))
        number = len(self.take.transcript) + 1
        if sent != list(range(1, number)):
            step["request"] = self._spans(sent)
        self._requests.append((number, sent))
        self._add(step)

    def _enter(self, parts: Sequence[Entry]) -> list[int]:
        """The number of each part's entry, which is added if there is none that is still free."""
        sent: dict[int, None] = {}
        previous = 0
        for part in parts:
            known = self._numbers[_key(part)]
            start = bisect_right(known, previous)
            free = (number for number in known[start:] + known[:start] if number not in sent)
            previous = next(free, 0) or self._add(part)
            sent[previous] = None
        return list(sent)

    def _spans(self, sent: list[int]) -> str:
        choices = [write_spans(sent)]
        for number, earlier in reversed(self._requests):
            if earlier == sent[: len(earlier)]:
                choices.append(write_spans(sent[len(earlier) :], number))
                break
        return min(choices, key=lambda spans: spans.count(","))

    def _add(self, entry: Entry) -> int:
        transcript = self.take.transcript
        transcript.append(self.portable.pack(entry))
        if "result" in entry or "ran" not in entry:
            self._numbers[_key(as_part(transcript[-1]))].append(len(transcript))
        return len(transcript)


def _key(part: Entry) -> str:
    return json.dumps(part)


@dataclass(frozen=True)
class _Overheard:
    model: Model
    recorder: Recorder

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_window(self) -> int | None:
        return self.model.context_window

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
