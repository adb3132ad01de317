"""Running a case from its recording: no model is called, and no tool unless the case says so."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile

from arcli.agent.context import Signal
from arcli.core.errors import InvalidArguments, NotApproved, describe
from arcli.core.events import Event, TextDelta
from arcli.core.messages import Message, ToolCall, Usage
from arcli.core.model import Model, ModelChoice, ModelOverride, Reply, Request
from arcli.core.questions import ApprovalRequest
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext, ToolResult
from arcli.runtime.calls import checked_arguments
from arcli.testing import format_1
from arcli.testing.cases import Case, covers
from arcli.testing.outcomes import Halt, rebuild_exception, replay_result, run_tool
from arcli.testing.parts import Entry, parts_of, selection_of
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recording import RecordedCase, as_part, kind_of
from arcli.testing.request_memory import RequestMemory, without_first_messages
from arcli.testing.staleness import Stale, compare

# The kinds of entry that come before a request's messages.
_HEAD = ("system", "tools", "output")
_NEEDS_APPROVAL = (
    "To run for real, `{tool}` needs approval.\nAdd `approve: [{tool}]`, or give it `results`."
)


class Replayer:
    """Has the hooks of a `Recorder`, and is itself the `Model` of every agent in the case."""

    name = "recording"
    outage: Exception | None = None
    unseen = False

    def __init__(
        self,
        recorded: RecordedCase,
        case: Case,
        paths: PathPlaceholders,
        *,
        run_tools: bool = False,
    ) -> None:
        """With `run_tools`, every tool runs as if the case's `run_tools` named it."""
        self.recorded = recorded
        self.case = case
        self.paths = paths
        self.rounds = 0
        self.tokens = 0
        # The tools whose recorded results were used.
        self.replayed: set[str] = set()
        self._run_tools = run_tools
        self._memory = RequestMemory()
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
            raise self._stale_because("asks the model")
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
        # With its cost, so that `max_cost` stops the replay where it stopped the recording.
        usage = Usage(cost=step.get("cost"))
        yield Reply(Message("assistant", step["reply"], tool_calls=calls), usage)

    def _compare(self, number: int, request: Request) -> None:
        """Raise `Stale` unless this is the request that the step with this number answered."""
        past = self._memory.before(request)
        sent = self.recorded.sent(number, {past.step: past.entries})
        transcript = self.recorded.transcript
        head = list(takewhile(lambda each: kind_of(transcript[each - 1]) in _HEAD, sent))
        # These messages were compared with these entries before.
        repeated = past.repeated_in(request)
        if sent[len(head) : len(head) + len(repeated)] != repeated:
            repeated = []
        unchecked = [*head, *sent[len(head) + len(repeated) :]]
        rest = without_first_messages(request, len(repeated))
        self.paths.learn_skills(rest)
        # Both are packed: what was ordinary text when it was recorded may be special here.
        pack = self.paths.pack
        recorded = pack([as_part(transcript[each - 1]) for each in unchecked])
        if self.recorded.format == 1:
            recorded, actual = format_1.comparable(recorded, rest, pack)
        else:
            actual = pack(parts_of(rest))
        compare(recorded, actual, self.case.ignore)
        self._memory.remember(request, number, sent)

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
        is_named = any(covers(self.case.run_tools, spec["name"]) for spec in recorded["tools"])
        if is_named or self._run_tools:
            return toolbox.open_tools(context)
        selection = self.paths.pack(selection_of(toolbox))
        compare([{"toolbox": recorded.get("selection", {})}], [{"toolbox": selection}])
        return [Tool(**spec, run=self._play, validate=self._check) for spec in recorded["tools"]]

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        def is_replayed() -> bool:
            if tool.runs_in_replay:
                # A saved chat knows only the answer of an agent that was a tool.
                return self._next.get("ran") == tool.name
            if self._run_tools and not always_runs:
                # It asked an agent, whose replies were not recorded.
                return "tokens" in self._next
            return not always_runs

        def take_step() -> Entry:
            self._expect(tool)
            _, step = self._steps.popleft()
            return step

        def validate(arguments: Arguments) -> Arguments:
            try:
                if is_replayed():
                    return self._check(arguments)
                return checked_arguments(ToolCall("", tool.name, arguments), tool)
            except InvalidArguments:
                if not tool.runs_in_replay or is_replayed():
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
            except (Exception, SystemExit, Signal) as error:
                step = take_step()
                if isinstance(error, NotApproved) and step.get("status") != "refused":
                    raise Halt(_NEEDS_APPROVAL.format(tool=tool.name)) from None
                if self._is_saved_failure(step, error):
                    return replay_result(step, context)
                raise
            step = take_step()
            # A stored session does not say which lines of a result were arcli's wording.
            if "wording" not in step and self.paths.pack(result.text) == step["result"]:
                return replace(result, bare=None)
            return result

        return replace(tool, validate=validate, run=run)

    def _is_saved_failure(self, step: Entry, error: BaseException) -> bool:
        """A saved conversation holds an error as the model read it, and not as it was raised."""
        text = self.paths.pack(describe(error))
        return step.get("status") == "error" and step["result"].endswith(f": {text}")

    def finish(self) -> None:
        """Raise `Stale` if the recording goes on."""
        if self._steps:
            raise self._stale_because("stops")

    @property
    def _next(self) -> Entry:
        if not self._steps:
            return {}
        _, step = self._steps[0]
        return step

    def _expect(self, tool: Tool) -> None:
        if self._next.get("ran") != tool.name:
            raise self._stale_because(f"runs {tool.name}")

    def _check(self, arguments: Arguments) -> Arguments:
        """The recorded verdict, as a validator's wording differs between its versions."""
        if self._next.get("status") == "invalid":
            raise InvalidArguments(self._next["result"])
        return arguments

    def _play(self, arguments: Arguments, context: ToolContext) -> ToolResult:
        _, step = self._steps.popleft()
        self.replayed.add(step["ran"])
        self.tokens += step.get("tokens", 0)
        approval = step.get("approval")
        if approval and approval != _approval_now(step["ran"], context):
            raise Stale(f"approval of {step['ran']} was {approval} then, and is not now")
        return replay_result(step, context)

    def _stale_because(self, action: str) -> Stale:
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
