"""Playing the turns of one case, and judging them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Literal

from arcli.agent.config import AnyAgent
from arcli.agent.shapes import input_shape, json_types
from arcli.api.attachments import attach_all
from arcli.api.editable import EditableConversation
from arcli.api.hosts import override_default_host
from arcli.core.errors import AgentFailed, ArcliError, ContextWindowExceeded, SetupError, describe
from arcli.core.events import Event
from arcli.core.host import Host
from arcli.definitions.config import Config
from arcli.runtime.intake import message_input
from arcli.runtime.state import ConversationState
from arcli.testing.available import AvailableTools
from arcli.testing.cases import Case, CaseTurn
from arcli.testing.dependencies import CaseDependencies
from arcli.testing.expectations import Expect, FailedCheck, Observed
from arcli.testing.hooks import Hooks
from arcli.testing.outcomes import Halt
from arcli.testing.recorder import Recorder
from arcli.testing.replayer import Replayer
from arcli.testing.staleness import Stale

Watch = Callable[[Event], object]
# `error` means that the case could not be judged; `missing`, that it has no recording.
Status = Literal["passed", "failed", "stale", "missing", "error"]


@dataclass
class Result:
    case: Case
    status: Status = "passed"
    # Each with the number of its turn, or 0 for the case as a whole.
    failed_checks: list[tuple[int, FailedCheck]] = field(default_factory=list)
    reason: str = ""
    diff: str = ""
    # The scripts, functions and models that are not as they were when it was recorded.
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    model: str = ""
    tokens: int = 0
    seconds: float = 0.0


class CaseRunner:
    def __init__(
        self,
        case: Case,
        agent: AnyAgent,
        host: Host,
        config: Config,
        recording: Recorder | Replayer,
    ) -> None:
        self.case = case
        self.recording = recording
        self.available = AvailableTools(agent)
        self.dependencies = CaseDependencies(config, recording.paths)
        self.hooks = Hooks(case, recording, self.available, self.dependencies)
        inputs = recording.paths.unpack(_typed_inputs(case, agent))
        self.state = ConversationState(agent, self.hooks.installed_in(host), inputs=inputs)
        self._conversation = EditableConversation(self.state)
        self._whole = Observed()
        # What each turn did.
        self.observed: list[Observed] = []

    def play(self, watch: Watch = lambda event: None, *, began: float | None = None) -> Result:
        """`began` is the time at which a conversation that is being repeated was begun."""
        result = Result(self.case)
        began = began or time.time()
        started = time.monotonic()
        host = self.state.host
        try:
            # An agent that the author's code asks directly must not reach a model of its own.
            with (
                chdir(host.root),
                override_default_host(lambda folder: host),
                redirect_stdout(sys.stderr),
            ):
                result.failed_checks = list(self._failed_checks(watch))
            result.status = "failed" if result.failed_checks else "passed"
            result.warnings = list(self._warnings())
        except Stale as stale:
            result.status = "stale"
            result.reason = stale.reason
            result.diff = stale.diff
        except (Halt, ArcliError) as error:
            result.status = "error"
            result.reason = str(error)
        result.tokens = self.recording.tokens
        result.seconds = time.monotonic() - started
        recorded = self.recording.recorded
        result.model = recorded.model
        if isinstance(self.recording, Replayer):
            result.changes = self._changes(self.recording, result.status)
        else:
            recorded.models = self.dependencies.models
            recorded.code = self.dependencies.code(began)
        return result

    def _changes(self, replayer: Replayer, status: Status) -> list[str]:
        # Changed code that ran for real is tested. It is named only as a cause of failing.
        tools = replayer.replayed if status == "passed" else self.available.tools
        changes = list(self.dependencies.changed_code(replayer.recorded, tools))
        # A run that ended early may not have reached every model.
        if status == "passed":
            changes += self.dependencies.changed_models(replayer.recorded)
        return list(dict.fromkeys(changes))

    def _failed_checks(self, watch: Watch) -> Iterator[tuple[int, FailedCheck]]:
        self._check_inputs()
        for number, turn in enumerate(self.case.turns, 1):
            seen = self._play_turn(turn, watch)
            self.observed.append(seen)
            expectations = [turn.expect]
            if number == len(self.case.turns):
                expectations.append(self.case.expect)
            is_surprise = seen.error and all(expect.fails is None for expect in expectations)
            names_the_answer = any(expect.names_the_answer for expect in expectations)
            # An outage counts as a result only where the case expects the very text it leads to.
            if self.recording.outage and (is_surprise or not names_the_answer):
                raise Halt(describe(self.recording.outage))
            if is_surprise:
                check = FailedCheck("", self.case.line, "an answer", f"an error: {seen.error}")
                yield number, check
                return
            yield from ((number, check) for check in self._judge(turn.expect, seen))
        self.recording.finish()
        whole = replace(self._whole, rounds=self.recording.rounds, tokens=self.recording.tokens)
        yield from ((0, check) for check in self._judge(self.case.expect, whole))
        if self.available.is_complete(whole):
            yield from ((0, check) for check in self._vacuous_checks())

    def _check_inputs(self) -> None:
        """A run would notice too, but its remedy is a flag that this command lacks."""
        agent = self.state.agent
        inputs = self.state.inputs
        shape = input_shape(agent.inputs)
        filled_by_message = None
        if self.case.turns[0].say:
            filled_by_message = message_input(agent, inputs)
        missing = [f"{name}: ..." for name in shape.missing(inputs) if name != filled_by_message]
        # A misspelt name is the likelier cause, and the run says so.
        if missing and inputs.keys() <= shape.properties.keys():
            raise Halt(f"The agent needs more inputs.\nAdd `inputs: {{{', '.join(missing)}}}`.")

    def _vacuous_checks(self) -> Iterator[FailedCheck]:
        # Nothing is offered before the model is asked.
        if not self.recording.rounds:
            return
        for expect in self.case.expectations:
            yield from self.available.vacuous_checks(expect, self._whole)

    def _play_turn(self, turn: CaseTurn, watch: Watch) -> Observed:
        self.hooks.turn = turn
        recording = self.recording
        rounds = recording.rounds
        tokens = recording.tokens
        seen = Observed()

        def observe(event: Event) -> None:
            # A replay would not see what an agent does inside a recorded tool.
            if not recording.unseen:
                seen.see(event)
                self._whole.see(event)

        for name in turn.load:
            self._conversation.load_skill(name)
        text, images = attach_all(recording.paths.unpack(turn.say), turn.attach)
        try:
            self._conversation.send(text, [watch, observe, self.hooks.approve], images=images)
        except AgentFailed as error:
            if isinstance(error.__cause__, SetupError):
                raise
        return replace(seen, rounds=recording.rounds - rounds, tokens=recording.tokens - tokens)

    def _judge(self, expect: Expect, seen: Observed) -> Iterator[FailedCheck]:
        """Without this machine's folders, so that the verdict is the same on any other."""
        pack = self.recording.paths.pack
        calls = [replace(call, arguments=pack(call.arguments)) for call in seen.calls]
        packed = replace(
            seen,
            answer=pack(seen.answer),
            output=pack(seen.output),
            error=pack(seen.error),
            calls=calls,
        )
        return expect.failed_checks(packed)

    def _warnings(self) -> Iterator[str]:
        if isinstance(self.recording, Recorder):
            for step in self.recording.recorded.transcript:
                if "failure" in step and ContextWindowExceeded.__name__ not in step["raised"]:
                    yield f"A request to the model failed on the way: {step['failure']}"
        if self.available.tools:
            yield from self.available.unused_settings(self.case)
        if not self.available.is_complete(self._whole):
            yield from (f"In `{check.key}`, {check.actual}" for check in self._vacuous_checks())


def _typed_inputs(case: Case, agent: AnyAgent) -> dict[str, object]:
    """The inputs, where `order: 1234` is text if the agent declares it so."""
    shape = input_shape(agent.inputs)
    inputs = {}
    for name, node in case.inputs.items():
        kinds = set(json_types(shape.properties.get(name, {}), shape.schema)) - {"null"}
        is_text = kinds == {"string"} and node.given and node.written is not None
        inputs[name] = node.written if is_text else node.value
    return inputs
