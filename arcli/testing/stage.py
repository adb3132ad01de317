"""Playing one case: its turns, its given results and its approvals, and then the verdict."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, closing, redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Literal

from arcli.core.errors import (
    AgentFailed,
    ArcliError,
    ContextWindowExceeded,
    Refused,
    SetupError,
    ToolError,
    describe,
)
from arcli.core.events import Event
from arcli.core.host import ApprovalRequest, Decision, Host
from arcli.core.text import nearest, suggest
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext, ToolResult
from arcli.runtime.agent import SKILL_TOOLS, AnyAgent
from arcli.runtime.inspection import load_skill
from arcli.runtime.shapes import json_types
from arcli.runtime.thread import Thread
from arcli.runtime.turn import run_turn
from arcli.testing.cases import EVERY_TOOL, Case, Given, covers
from arcli.testing.expectations import Expect, Miss, Observed
from arcli.testing.outcomes import Halt, Running
from arcli.testing.recorder import Recorder
from arcli.testing.replayer import Replayer
from arcli.testing.scripted import default_host
from arcli.testing.staleness import Stale
from arcli.tools.contract import DeclaredTool, object_schema

# `error` means that the case could not be judged; `missing`, that it has no recording.
Status = Literal["passed", "failed", "stale", "missing", "error"]


@dataclass
class Result:
    case: Case
    status: Status = "passed"
    # Each with the number of its turn, or 0 for the case as a whole.
    misses: list[tuple[int, Miss]] = field(default_factory=list)
    reason: str = ""
    diff: str = ""
    warnings: list[str] = field(default_factory=list)
    model: str = ""
    tokens: int = 0
    seconds: float = 0.0


class Stage:
    def __init__(self, case: Case, agent: AnyAgent, host: Host, tape: Recorder | Replayer) -> None:
        self.case, self.tape = case, tape
        self.turn = case.turns[0]
        self.seen: list[Observed] = []
        self._offered: dict[str, Tool] = {}
        self._used: set[Given] = set()
        host = replace(
            host,
            workdir=host.root,
            open_model=tape.open_model,
            open_toolbox=self.open_toolbox,
            rate_limited=False,
            wrap_tool=self.wrap_tool,
            approve=self.approve,
        )
        self.thread = Thread(agent, host, inputs=_typed(case, agent))

    def play(self, watch: Callable[[Event], object] | None = None) -> Result:
        result, started, host = Result(self.case), time.monotonic(), self.thread.host
        try:
            # An agent that the author's code asks directly must not reach a model of its own.
            with chdir(host.root), default_host(lambda folder: host), redirect_stdout(sys.stderr):
                result.misses = list(self._play_turns(watch or (lambda event: None)))
            result.status = "failed" if result.misses else "passed"
            result.warnings = [*self._unknown_tools(), *self._outages()]
        except Stale as stale:
            result.status, result.reason, result.diff = "stale", stale.reason, stale.diff
        except (Halt, ArcliError) as error:
            result.status, result.reason = "error", str(error)
        result.tokens, result.seconds = self.tape.tokens, time.monotonic() - started
        result.model = self.tape.take.model
        return result

    def _play_turns(self, watch: Callable[[Event], object]) -> Iterator[tuple[int, Miss]]:
        whole, tape, turns = Observed(), self.tape, self.case.turns
        for number, self.turn in enumerate(turns, 1):
            seen = Observed(rounds=-tape.rounds, tokens=-tape.tokens)
            self.seen.append(seen)
            for event in self._events():
                watch(event)
                seen.see(event)
                whole.see(event)
            seen.rounds += tape.rounds
            seen.tokens += tape.tokens
            judges = [self.turn.expect, *[self.case.expect] * (number == len(turns))]
            if tape.outage and not any(expect.names_the_answer for expect in judges):
                raise Halt(describe(tape.outage))
            if seen.error and all(expect.fails is None for expect in judges):
                if tape.outage:
                    raise Halt(seen.error)
                yield number, Miss("", self.case.line, "an answer", f"an error: {seen.error}")
                return
            yield from ((number, miss) for miss in self._portable(self.turn.expect, seen))
        tape.finish()
        whole.rounds, whole.tokens = tape.rounds, tape.tokens
        yield from ((0, miss) for miss in self._portable(self.case.expect, whole))

    def _portable(self, expect: Expect, seen: Observed) -> Iterator[Miss]:
        """Judged without this machine's folders, so that the verdict is the same on any other."""
        pack = self.tape.portable.pack
        calls = [replace(call, arguments=pack(call.arguments)) for call in seen.calls]
        return expect.misses(
            replace(seen, answer=pack(seen.answer), output=pack(seen.output), calls=calls)
        )

    def _events(self) -> Iterator[Event]:
        for name in self.turn.load:
            load_skill(self.thread, name)
        try:
            with closing(run_turn(self.thread, self.tape.portable.unpack(self.turn.say))) as events:
                yield from events
        except AgentFailed as error:
            if isinstance(error.__cause__, SetupError):
                raise

    def approve(self, request: ApprovalRequest) -> Decision:
        return Decision(not request.in_person and covers(self.turn.approve, request.tool))

    def open_toolbox(self, toolbox: Toolbox, host: Host) -> Sequence[Tool]:
        if not isinstance(toolbox, DeclaredTool):
            return self.tape.open_toolbox(toolbox, host)

        # Its file says all that the model sees, so only a real call needs its database or key.
        def run(arguments: Arguments, context: ToolContext) -> ToolResult | Running:
            try:
                (real,) = toolbox.open_tools(host)
            except SetupError as error:
                raise Halt(str(error)) from None
            return real.run(arguments, context)

        spec = toolbox.name, toolbox.description, object_schema(toolbox.inputs)
        return [Tool(*spec, run, toolbox.check_arguments, toolbox.confirm, toolbox.sensitive)]

    def wrap_tool(self, tool: Tool) -> Tool:
        self._offered[tool.name] = tool
        if tool.name in self._given_names():
            return self.tape.wrap(self._with_given_results(tool), always_runs=True)
        wrapped = self.tape.wrap(tool, always_runs=covers(self.case.run_tools, tool.name))

        def run(arguments: Arguments, context: ToolContext) -> ToolResult | Running:
            self._check_spelling(tool.name)
            return wrapped.run(arguments, context)

        return replace(wrapped, run=run)

    def _check_spelling(self, tool: str) -> None:
        """A misspelt name must not let the real tool do what the case meant to prevent."""
        if any(each.pure and name not in SKILL_TOOLS for name, each in self._offered.items()):
            return  # The name may be that of a tool of an agent that has yet to be asked.
        for name in self._given_names() - self._offered.keys():
            if nearest(name, self._offered) == tool:
                raise Halt(f"`results` names no tool with `{name}`.\nDid you mean `{tool}`?")

    def _given_names(self) -> set[str]:
        return {given.call.tool for scope in self.turn.results for given in scope}

    def _with_given_results(self, tool: Tool) -> Tool:
        written: Arguments = {}

        def validate(arguments: Arguments) -> Arguments:
            nonlocal written
            written = self.tape.portable.pack(arguments)
            return tool.validate(arguments) if tool.validate else arguments

        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            given = self._given_for(tool.name, written or self.tape.portable.pack(arguments))
            if given is None:
                return ToolResult("There is no result for these arguments.", is_error=True)
            if given.outcome == "refused":
                raise Refused(given.text)
            if given.outcome == "error":
                raise ToolError(given.text)
            return ToolResult(given.text)

        return replace(tool, run=run, validate=validate if tool.validate else None, pure=False)

    def _given_for(self, tool: str, arguments: Arguments) -> Given | None:
        """Results that fit a call are given in order, and the last of them from then on."""
        for scope in self.turn.results:
            if fitting := [given for given in scope if given.call.fits(tool, arguments)]:
                given = next((each for each in fitting if each not in self._used), fitting[-1])
                self._used.add(given)
                return given
        return None

    def _outages(self) -> Iterator[str]:
        for step in self.tape.take.transcript if isinstance(self.tape, Recorder) else ():
            if "failure" in step and ContextWindowExceeded.__name__ not in step["raised"]:
                yield f"A request to the model failed on the way: {step['failure']}"

    def _unknown_tools(self) -> Iterator[str]:
        turns, expectations = self.case.turns, self.case.expectations
        named = {
            "no_tools": [call.tool for expect in expectations for call in expect.no_tools],
            "results": [g.call.tool for turn in turns for scope in turn.results for g in scope],
            "approve": [name for turn in turns for name in turn.approve],
            "run_tools": self.case.run_tools,
        }
        for key, names in named.items() if self._offered else ():
            for name in sorted({*names} - {*self._offered, EVERY_TOOL}):
                hint = suggest(name, self._offered)
                yield f"`{key}` names `{name}`, which was not on offer. {hint}"


def _typed(case: Case, agent: AnyAgent) -> dict[str, object]:
    """The inputs, where `order: 1234` is text if the agent declares it so."""
    shape = agent._inputs

    def wants_text(name: str) -> bool:
        return set(json_types(shape.properties.get(name, {}), shape.schema)) - {"null"} == {
            "string"
        }

    return {
        name: node.written if node.given and node.written and wants_text(name) else node.value
        for name, node in case.inputs.items()
    }
