"""Several runs of subflows for one node, in order or side by side. Any of them may pause."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.teams.flow.context import FlowContext, NodeFailed, Paused
from arcli.teams.flow.graph import Flow, SavedProgress, Values
from arcli.teams.flow.walk import run_flow


@frozen
class SubflowRun:
    # What a failure calls it, such as `item 3`.
    label: str
    flow: Flow
    inputs: Values

    def outputs(self, context: FlowContext, saved: SavedProgress | None = None) -> Values:
        try:
            with context.child() as child:
                return run_flow(self.flow, self.inputs, child, saved).outputs
        except NodeFailed as failure:
            raise failure.within(self.label) from failure.__cause__


def run_in_order(
    runs: Sequence[SubflowRun], context: FlowContext, saved: SavedProgress | None
) -> list[Values]:
    """The outputs of each run."""
    done: list[Values] = []
    run_progress = None
    if saved:
        done = list(saved["done"])
        run_progress = saved["current"]
    for run in runs[len(done) :]:
        try:
            done.append(run.outputs(context, run_progress))
        except Paused as pause:
            pause.progress = {"done": done, "current": pause.progress}
            raise
        run_progress = None
    return done


def run_side_by_side(
    runs: Sequence[SubflowRun], context: FlowContext, saved: SavedProgress | None
) -> list[Values]:
    """The outputs of each run, in their order. Runs that pause ask one after the other."""
    if saved is None:
        states = _start_all(runs, context)
    else:
        states = list(saved["runs"])
        asking = _first_paused(states)
        assert asking is not None
        states[asking] = _state_after(runs[asking], context, states[asking]["progress"])
    asking = _first_paused(states)
    if asking is not None:
        raise Paused(states[asking]["node"], states[asking]["question"], {"runs": states})
    return [state["outputs"] for state in states]


def _start_all(runs: Sequence[SubflowRun], context: FlowContext) -> list[dict[str, Any]]:
    said: list[list[Message]] = [[] for _ in runs]
    jobs = [
        partial(_state_after, run, replace(context, held=held, outer=context))
        for run, held in zip(runs, said, strict=True)
    ]
    # A test's recording is a sequence, so there the runs take turns.
    if len(jobs) > 1 and context.turn.scope.host.overlaps_nodes:
        states = context.run.gather(jobs)
    else:
        states = [job() for job in jobs]
    for messages in said:
        for message in messages:
            context.say(message)
    return states


def _state_after(
    run: SubflowRun, context: FlowContext, saved: SavedProgress | None = None
) -> dict[str, Any]:
    """Plain data that says how the run ended, or where it paused."""
    try:
        return {"outputs": run.outputs(context, saved)}
    except Paused as pause:
        return {"node": pause.node, "question": pause.question, "progress": pause.progress}


def _first_paused(states: Sequence[dict[str, Any]]) -> int | None:
    return next((index for index, state in enumerate(states) if "progress" in state), None)
