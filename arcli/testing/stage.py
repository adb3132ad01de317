"""Playing the turns of one case, and judging them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Literal

from arcli.core.errors import AgentFailed, ArcliError, ContextWindowExceeded, SetupError, describe
from arcli.core.events import Event
from arcli.core.host import Host
from arcli.runtime.agent import AnyAgent
from arcli.runtime.inspection import load_skill
from arcli.runtime.intake import message_input
from arcli.runtime.shapes import json_types
from arcli.runtime.thread import Thread
from arcli.runtime.turn import run_turn
from arcli.testing.cases import Case, Turn
from arcli.testing.expectations import Expect, Miss, Observed
from arcli.testing.hooks import Hooks
from arcli.testing.offer import Offer
from arcli.testing.outcomes import Halt
from arcli.testing.recorder import Recorder
from arcli.testing.replayer import Replayer
from arcli.testing.scripted import default_host
from arcli.testing.staleness import Stale

Watch = Callable[[Event], object]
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
        self.case, self.tape, self.offer = case, tape, Offer(agent)
        self.hooks = Hooks(case, tape, self.offer)
        inputs = tape.portable.unpack(_typed(case, agent))
        self.thread = Thread(agent, self.hooks.installed_in(host), inputs=inputs)
        self._whole = Observed()

    def play(self, watch: Watch = lambda event: None) -> Result:
        result, started, host = Result(self.case), time.monotonic(), self.thread.host
        try:
            # An agent that the author's code asks directly must not reach a model of its own.
            with chdir(host.root), default_host(lambda folder: host), redirect_stdout(sys.stderr):
                result.misses = list(self._misses(watch))
            result.status = "failed" if result.misses else "passed"
            result.warnings = list(self._warnings())
        except Stale as stale:
            result.status, result.reason, result.diff = "stale", stale.reason, stale.diff
        except (Halt, ArcliError) as error:
            result.status, result.reason = "error", str(error)
        result.tokens, result.seconds = self.tape.tokens, time.monotonic() - started
        result.model = self.tape.take.model
        return result

    def _misses(self, watch: Watch) -> Iterator[tuple[int, Miss]]:
        self._check_inputs()
        for number, turn in enumerate(self.case.turns, 1):
            seen = self._play_turn(turn, watch)
            is_last = number == len(self.case.turns)
            judges = [turn.expect, self.case.expect] if is_last else [turn.expect]
            is_surprise = seen.error and all(expect.fails is None for expect in judges)
            if self.tape.outage and (is_surprise or not any(e.names_the_answer for e in judges)):
                raise Halt(describe(self.tape.outage))
            if is_surprise:
                yield number, Miss("", self.case.line, "an answer", f"an error: {seen.error}")
                return
            yield from ((number, miss) for miss in self._judge(turn.expect, seen))
        self.tape.finish()
        whole = replace(self._whole, rounds=self.tape.rounds, tokens=self.tape.tokens)
        yield from ((0, miss) for miss in self._judge(self.case.expect, whole))
        if self.offer.is_complete(whole):
            yield from ((0, miss) for miss in self._idle_checks())

    def _check_inputs(self) -> None:
        """A run would notice too, but its remedy is a flag that this command lacks."""
        agent, inputs = self.thread.agent, self.thread.inputs
        slot = message_input(agent, inputs) if self.case.turns[0].say else None
        # A misspelt name is the likelier cause, and the run says so.
        if inputs.keys() <= agent._inputs.properties.keys() and (
            missing := [f"{name}: ..." for name in agent._inputs.missing(inputs) if name != slot]
        ):
            raise Halt(f"The agent needs more inputs.\nAdd `inputs: {{{', '.join(missing)}}}`.")

    def _idle_checks(self) -> Iterator[Miss]:
        # Nothing is offered before the model is asked.
        for expect in self.case.expectations if self.tape.rounds else ():
            yield from self.offer.idle_checks(expect, self._whole)

    def _play_turn(self, turn: Turn, watch: Watch) -> Observed:
        self.hooks.turn, tape = turn, self.tape
        seen, rounds, tokens = Observed(), tape.rounds, tape.tokens
        for name in turn.load:
            load_skill(self.thread, name)
        try:
            with closing(run_turn(self.thread, tape.portable.unpack(turn.say))) as events:
                for event in events:
                    for observer in (watch, seen.see, self._whole.see):
                        observer(event)
        except AgentFailed as error:
            if isinstance(error.__cause__, SetupError):
                raise
        return replace(seen, rounds=tape.rounds - rounds, tokens=tape.tokens - tokens)

    def _judge(self, expect: Expect, seen: Observed) -> Iterator[Miss]:
        """Without this machine's folders, so that the verdict is the same on any other."""
        pack = self.tape.portable.pack
        calls = [replace(call, arguments=pack(call.arguments)) for call in seen.calls]
        answer, output, error = pack([seen.answer, seen.output, seen.error])
        return expect.misses(replace(seen, answer=answer, output=output, error=error, calls=calls))

    def _warnings(self) -> Iterator[str]:
        for step in self.tape.take.transcript if isinstance(self.tape, Recorder) else ():
            if "failure" in step and ContextWindowExceeded.__name__ not in step["raised"]:
                yield f"A request to the model failed on the way: {step['failure']}"
        if self.offer.tools:
            yield from self.offer.idle_settings(self.case)
        if not self.offer.is_complete(self._whole):
            yield from (f"In `{miss.key}`, {miss.actual}" for miss in self._idle_checks())


def _typed(case: Case, agent: AnyAgent) -> dict[str, object]:
    """The inputs, where `order: 1234` is text if the agent declares it so."""
    shape, inputs = agent._inputs, {}
    for name, node in case.inputs.items():
        kinds = set(json_types(shape.properties.get(name, {}), shape.schema)) - {"null"}
        is_text = kinds == {"string"} and node.given and node.written is not None
        inputs[name] = node.written if is_text else node.value
    return inputs
