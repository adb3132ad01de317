"""Running a case from its recording: no model is called, and no tool unless the case says so."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from arcli.core.errors import InvalidArguments
from arcli.core.events import Event, TextDelta
from arcli.core.host import ApprovalRequest, Host
from arcli.core.messages import Message, ToolCall
from arcli.core.model import Model, ModelChoice, Reply, Request
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext, ToolResult
from arcli.runtime.calls import checked_arguments
from arcli.runtime.context import Signal
from arcli.testing.cases import Case, covers
from arcli.testing.outcomes import Running, relive, revive, run_tool
from arcli.testing.portable import Portable
from arcli.testing.recording import Entry, Take, as_part, kind_of, parts_of, selection_of
from arcli.testing.staleness import Stale, compare


class Replayer:
    """It is the `Model` of every agent in the case."""

    name = "recording"
    outage: Exception | None = None
    unseen = False

    def __init__(self, take: Take, case: Case, portable: Portable) -> None:
        self.take, self.case, self.portable = take, case, portable
        self.rounds = self.tokens = 0
        self._steps = deque(
            (number, entry)
            for number, entry in enumerate(take.transcript, 1)
            if kind_of(entry) in ("reply", "failure", "ran")
        )
        self._toolboxes: list[Toolbox] = []
        self._call_numbers = count(1)

    @property
    def context_window(self) -> int | None:
        """Known only where a summary comes next, so that none is asked for anywhere else."""
        return self._next.get("window")

    def open_model(self, choice: ModelChoice) -> Model:
        return self

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        if kind_of(self._next) not in ("reply", "failure"):
            raise self._departure("asks the model")
        number, step = self._steps.popleft()
        self.portable.learn_skills(request.messages)
        recorded = [as_part(self.take.transcript[each - 1]) for each in self.take.sent(number)]
        # Both are packed: what was ordinary text when it was recorded may be special here.
        pack = self.portable.pack
        compare(pack(recorded), pack(parts_of(request)), self.case.ignore)
        self.rounds += 1
        self.tokens += step.get("tokens", 0)
        if "failure" in step:
            raise revive(step["raised"], step["failure"])
        step = self.portable.unpack(step)
        calls = tuple(
            ToolCall(
                f"call_{next(self._call_numbers)}", c["tool"], c["arguments"], c.get("error", "")
            )
            for c in step.get("calls", ())
        )
        if step["reply"]:
            yield TextDelta(step["reply"])
        yield Reply(Message("assistant", step["reply"], tool_calls=calls))

    def open_toolbox(self, toolbox: Toolbox, host: Host) -> Sequence[Tool]:
        if toolbox not in self._toolboxes:
            self._toolboxes.append(toolbox)
        index = self._toolboxes.index(toolbox)
        if index >= len(self.take.toolboxes):
            raise Stale("the agent has a source of tools that the recording lacks")
        recorded = self.take.toolboxes[index]
        if any(covers(self.case.run_tools, spec["name"]) for spec in recorded["tools"]):
            return toolbox.open_tools(host)
        selection = self.portable.pack(selection_of(toolbox))
        compare([{"toolbox": recorded.get("selection", {})}], [{"toolbox": selection}])
        return [Tool(**spec, run=self._play, validate=self._check) for spec in recorded["tools"]]

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        def is_replayed() -> bool:
            # A saved chat knows only the answer of an agent that was a tool.
            return self._next.get("ran") == tool.name if tool.pure else not always_runs

        def take_step() -> None:
            if not tool.pure or is_replayed():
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

        def run(arguments: Arguments, context: ToolContext) -> Running:
            if is_replayed():
                self._expect(tool)
                return self._play(arguments, context)
            if tool.pure:
                return (yield from tool.call(arguments, context))
            try:
                result = yield from run_tool(tool, arguments, context)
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
        if approval := step.get("approval"):
            question = ApprovalRequest(step["ran"], "", "", "arguments", "")
            if context.host.approve(question).granted != (approval == "granted"):
                raise Stale(f"approval of {step['ran']} was {approval} then, and is not now")
        return relive(step, context)

    def _departure(self, action: str) -> Stale:
        recorded = "a reply of the model" if self._steps else "ended"
        if "ran" in self._next:
            recorded = f"a run of {self._next['ran']}"
        return Stale(f"the agent now {action} where the recording has {recorded}")
