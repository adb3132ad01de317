"""One tool call: checked, approved if need be, run, and answered."""

import json
import time
from collections.abc import Generator, Iterator

from arcli.core.errors import InvalidArguments, Refused, Terminated, describe
from arcli.core.events import Event, SkillLoaded, ToolFinished, ToolStarted, ToolStatus
from arcli.core.host import ApprovalRequest
from arcli.core.messages import Message, ToolCall
from arcli.core.schema import violations
from arcli.core.secrets import redact
from arcli.core.text import keep_ends, suggest, well_formed
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.runtime.context import Signal
from arcli.runtime.plan import Plan


def run_call(call: ToolCall, plan: Plan) -> Iterator[Event]:
    """Add the call's result to the transcript. What goes wrong is the model's to read."""
    agent = plan.thread.agent
    yield ToolStarted(call.id, call.name, call.arguments)
    started = time.monotonic()
    status: ToolStatus
    escaping: BaseException | None = None
    try:
        result = yield from _run(call, plan)
        status = "error" if result.is_error else "ok"
    except InvalidArguments as error:
        result, status = ToolResult(f"The call was not run: {error}"), "invalid"
    except Refused as error:
        result, status = ToolResult(str(error)), "refused"
    except Signal as signal:
        result, status, escaping = ToolResult("The tool ended the request."), "ok", signal
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        result, status = ToolResult(f"The tool failed: {describe(error)}"), "error"
        if isinstance(error.__cause__, Signal):
            escaping = error.__cause__
        elif agent.on_tool_error == "fail":
            escaping = error if isinstance(error, Exception) else RuntimeError(describe(error))
    text = redact(well_formed(result.text))
    # A skill's instructions are its author's, and no use with their middle missing.
    text = text if result.skill else keep_ends(text, agent.max_result_chars)
    plan.thread.messages.append(
        Message(
            "tool",
            text,
            call_id=call.id,
            tool=call.name,
            is_error=status != "ok",
            skill=result.skill,
        )
    )
    yield from plan.ctx._take_events()
    if result.skill:
        yield SkillLoaded(result.skill, call.id)
    yield ToolFinished(call.id, call.name, call.arguments, text, status, time.monotonic() - started)
    if escaping:
        raise escaping


def _run(call: ToolCall, plan: Plan) -> Generator[Event, None, ToolResult]:
    tool = plan.tools.get(call.name)
    if tool is None:
        choices = suggest(call.name, plan.tools) or "You have no tools."
        raise InvalidArguments(f"there is no tool named `{call.name}`. {choices}")
    arguments = checked_arguments(call, tool)
    context = ToolContext(plan.ctx._host, plan.ctx, plan.thread.agent.tool_timeout)
    if tool.confirm:
        detail = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        scope = f"every call of {tool.name}"
        context.approve(
            ApprovalRequest(tool.name, f"Call {tool.name}?", detail, "arguments", scope)
        )
    plan.ctx._sensitive |= tool.sensitive
    return (yield from tool.call(arguments, context))


def checked_arguments(call: ToolCall, tool: Tool) -> Arguments:
    if call.error:
        raise InvalidArguments(call.error)
    if tool.validate:
        return tool.validate(call.arguments)
    if problems := violations(dict(call.arguments), tool.parameters):
        raise InvalidArguments("; ".join(problems))
    return call.arguments
