"""Running a case from its recording: no model is called, and no tool unless the case says so."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from arcli.agent.context import Signal
from arcli.core.errors import InvalidArguments, NotApproved
from arcli.core.events import Event, TextDelta
from arcli.core.messages import Message, ToolCall
from arcli.core.model import Model, ModelChoice, ModelOverride, Reply, Request
from arcli.core.questions import ApprovalRequest
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext, ToolResult
from arcli.runtime.calls import checked_arguments
from arcli.testing import format_1
from arcli.testing.cases import Case, covers
from arcli.testing.outcomes import rebuild_exception, replay_result, run_tool
from arcli.testing.parts import Entry, parts_of, selection_of
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recording import RecordedCase, as_part, kind_of
from arcli.testing.staleness import Stale, compare


class Replayer:
    """It is the `Model` of every agent in the case."""

    name = "recording"
    outage: Exception | None = None
    unseen = False

    def __init__(self, recorded: RecordedCase, case: Case, paths: PathPlaceholders) -> None:
        self.recorded = recorded
        self.case = case
        self.paths = paths
        self.rounds = self.tokens = 0
        self._steps = deque(
            (number, entry)
            for number, entry in enumerate(recorded.transcript, 1)
            if kind_of(entry) in ("reply", "failure", "ran")
        )
        self._toolboxes: list[Toolbox] = []
        self._call_numbers = count(1)

    @property
    def context_window(self) -> int | None:
        """Known only where a summary comes next, so that none is asked for anywhere else."""
        return self._next.get("window")

    def open_model(self, choice: ModelChoice, override: ModelOverride | None = None) -> Model:
        return self

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        if kind_of(self._next) not in ("reply", "failure"):
            raise self._departure("asks the model")
        number, step = self._steps.popleft()
        self._compare(number, request)
        self.rounds += 1
        self.tokens += step.get("tokens", 0)
        if "failure" in step:
            raise rebuild_exception(step["raised"], step["failure"])
        step = self.paths.unpack(step)
        calls = tuple(map(self._tool_call, step.get("calls", ())))
        if step["reply"]:
            yield TextDelta(step["reply"])
        yield Reply(Message("assistant", step["reply"], tool_calls=calls))

    def _compare(self, number: int, request: Request) -> None:
        """Raise `Stale` unless this is the request that the step with this number answered."""
        self.paths.learn_skills(request)
        transcript = self.recorded.transcript
        # Both are packed: what was ordinary text when it was recorded may be special here.
        pack = self.paths.pack
        recorded = pack([as_part(transcript[each - 1]) for each in self.recorded.sent(number)])
        if self.recorded.format == 1:
            recorded, actual = format_1.comparable(recorded, request, pack)
        else:
            actual = pack(parts_of(request))
        compare(recorded, actual, self.case.ignore)

    def _tool_call(self, call: Entry) -> ToolCall:
        call_id = f"call_{next(self._call_numbers)}"
        return ToolCall(call_id, call["tool"], call["arguments"], call.get("error", ""))

    def open_toolbox(self, toolbox: Toolbox, context: ToolContext) -> Sequence[Tool]:
        if toolbox not in self._toolboxes:
            self._toolboxes.append(toolbox)
        index = self._toolboxes.index(toolbox)
        if index >= len(self.recorded.toolboxes):
            raise Stale("the agent has a source of tools that the recording lacks")
        recorded = self.recorded.toolboxes[index]
        if any(covers(self.case.run_tools, spec["name"]) for spec in recorded["tools"]):
            return toolbox.open_tools(context)
        selection = self.paths.pack(selection_of(toolbox))
        compare([{"toolbox": recorded.get("selection", {})}], [{"toolbox": selection}])
        return [Tool(**spec, run=self._play, validate=self._check) for spec in recorded["tools"]]

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        def is_replayed() -> bool:
            if tool.runs_in_replay:
                # A saved chat knows only the answer of an agent that was a tool.
                return self._next.get("ran") == tool.name
            return not always_runs

        def take_step() -> None:
            if not tool.runs_in_replay or is_replayed():
                self._expect(tool)
                self._steps.popleft()

        def validate(arguments: Arguments) -> Arguments:
            try:
                if is_replayed():
                    return self._check(arguments)
                return checked_arguments(ToolCall("", tool.name, arguments), tool)
            except InvalidArguments:
                take_step()
                raise

        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            if is_replayed():
                self._expect(tool)
                return self._play(arguments, context)
            if tool.runs_in_replay:
                return tool.run(arguments, context)
            try:
                result = run_tool(tool, arguments, context)
            except (Exception, SystemExit, Signal):
                take_step()
                raise
            take_step()
            return result

        return replace(tool, validate=validate, run=run)

    def finish(self) -> None:
        if self._steps:
            raise self._departure("stops")

    @property
    def _next(self) -> Entry:
        return self._steps[0][1] if self._steps else {}

    def _expect(self, tool: Tool) -> None:
        if self._next.get("ran") != tool.name:
            raise self._departure(f"runs {tool.name}")

    def _check(self, arguments: Arguments) -> Arguments:
        """The recorded verdict, as a validator's wording differs between its versions."""
        if self._next.get("status") == "invalid":
            raise InvalidArguments(self._next["result"])
        return arguments

    def _play(self, arguments: Arguments, context: ToolContext) -> ToolResult:
        _, step = self._steps.popleft()
        self.tokens += step.get("tokens", 0)
        approval = step.get("approval")
        if approval and approval != _approval_now(step["ran"], context):
            raise Stale(f"approval of {step['ran']} was {approval} then, and is not now")
        return replay_result(step, context)

    def _departure(self, action: str) -> Stale:
        recorded = "a reply of the model" if self._steps else "ended"
        if "ran" in self._next:
            recorded = f"a run of {self._next['ran']}"
        return Stale(f"the agent now {action} where the recording has {recorded}")


def _approval_now(tool: str, context: ToolContext) -> str:
    try:
        context.approve(ApprovalRequest(tool, "", "", "arguments", ""))
    except NotApproved:
        return "denied"
    return "granted"
