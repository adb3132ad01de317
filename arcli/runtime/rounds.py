"""The calls of one reply: in order, or side by side where their tools allow it."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from arcli.agent.context import HandOverNow
from arcli.core.events import ToolStarted
from arcli.core.messages import Message, ToolCall
from arcli.runtime.calls import FinishedCall, run_call
from arcli.runtime.plan import Plan


def run_calls(calls: Sequence[ToolCall], plan: Plan) -> None:
    """Add each call's result to the transcript, in the order of the calls."""
    messages = plan.scope.state.messages
    first_result = len(messages)
    try:
        _run_in_groups(calls, plan)
    except HandOverNow:
        answered = {message.call_id for message in messages[first_result:]}
        messages.extend(_cancelled(call) for call in calls if call.id not in answered)
        raise


def _cancelled(call: ToolCall) -> Message:
    text = "The call was not run: the conversation was handed over first."
    return Message("tool", text, call_id=call.id, tool=call.name, is_error=True, bare="")


def _run_in_groups(calls: Sequence[ToolCall], plan: Plan) -> None:
    def is_parallel(call: ToolCall) -> bool:
        return call.name in plan.tools and plan.tools[call.name].parallel

    for parallel, neighbours in groupby(calls, is_parallel):
        group = list(neighbours)
        if parallel and len(group) > 1:
            _run_side_by_side(group, plan)
        else:
            for call in group:
                _run_alone(call, plan)


def _run_alone(call: ToolCall, plan: Plan) -> None:
    plan.scope.run.emit(ToolStarted(call.id, call.name, call.arguments))
    finished = run_call(call, plan)
    # Stored first, as a listener may save the conversation or cancel the turn.
    plan.scope.state.messages.append(finished.message)
    finished.announce(plan.scope.run)
    if finished.escaping:
        raise finished.escaping


def _run_side_by_side(calls: Sequence[ToolCall], plan: Plan) -> None:
    run = plan.scope.run
    results: list[FinishedCall | None] = [None] * len(calls)

    def job(index: int) -> None:
        run.check()
        finished = run_call(calls[index], plan)
        results[index] = finished
        finished.announce(run)
        if finished.escaping:
            raise finished.escaping

    # From this thread, so that they come in the order of the calls.
    for call in calls:
        run.emit(ToolStarted(call.id, call.name, call.arguments))
    try:
        run.gather([partial(job, index) for index in range(len(calls))])
    finally:
        # Also when interrupted: a call that has finished may have had effects.
        plan.scope.state.messages.extend(each.message for each in results if each)
