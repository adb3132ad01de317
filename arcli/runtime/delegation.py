"""One agent asking another, as a tool or through `ctx.ask_agent`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentTool, AnyAgent
from arcli.agent.shapes import input_shape
from arcli.core.errors import ToolError
from arcli.core.events import AgentFinished
from arcli.core.host import Host
from arcli.core.messages import Message
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.runtime.scope import Scope, current_call
from arcli.runtime.state import ConversationState
from arcli.tools.names import provider_name

MAX_DEPTH = 8

_MESSAGE = {"type": "string", "description": "The whole request: it sees nothing else."}


def find_agent(
    wanted: str | AnyAgent, asking: AnyAgent, host: Host, folder: Path | None = None
) -> AnyAgent:
    """A member of the asking agent's group comes first. A path starts at `folder`."""
    group = asking.internal.group
    if not isinstance(wanted, str):
        if group:
            return group.members.get(wanted, wanted)
        return wanted
    member = group.named(wanted) if group else None
    if member:
        return member
    found: AnyAgent = host.find_agent(wanted, folder) if folder else host.find_agent(wanted)
    return found


def ask_agent(
    scope: Scope,
    wanted: str | AnyAgent,
    text: str,
    inputs: Mapping[str, Any],
    messages: Iterable[Message] = (),
) -> str:
    """Run another agent in a child run, and give its answer."""
    if scope.run.event_loop:
        from arcli.core.background import refuse_to_block

        refuse_to_block(scope.run.event_loop)
    other = find_agent(wanted, scope.agent, scope.host)
    state = ConversationState(other, scope.host, list(messages), inputs)
    with closing(state.resources):
        return run_nested(scope, state, text).text


def run_nested(scope: Scope, state: ConversationState, text: str) -> AgentFinished:
    """Take a turn of another conversation, in a child run."""
    state.callers = (*scope.state.callers, scope.agent)
    _check_nesting(state.callers, state.agent)
    with scope.run.child(_current_call_id(scope)) as child:
        finished = scope.run_turn(state, child, text)
    if finished.sensitive:
        scope.sensitive = True
    return finished


def _current_call_id(scope: Scope) -> str:
    run, call_id = current_call.get()
    # A nested agent's filter runs inside the call of an outer agent.
    if run is scope.run:
        return call_id
    return ""


def _check_nesting(callers: Sequence[AnyAgent], other: AnyAgent) -> None:
    route = " > ".join(agent.name for agent in (*callers, other))
    if agent_identity(other) in map(agent_identity, callers):
        raise ToolError(f"Agents may not call each other in a circle: {route}.")
    if len(callers) >= MAX_DEPTH:
        raise ToolError(f"Agents may be nested at most {MAX_DEPTH} deep: {route}.")


def agent_identity(agent: AnyAgent) -> tuple[object, ...]:
    """An agent that is looked up by name is a fresh value each time, so `is` will not do."""
    return agent.name, agent.path, agent.prompt


def tool_name(agent: AnyAgent) -> str:
    return provider_name(agent.name)


def agent_tool(entry: AgentTool, scope: Scope) -> Tool:
    other = find_agent(entry.agent, scope.agent, scope.host)
    shape = input_shape(other.inputs)
    takes_message = not shape.missing({}) and "message" not in shape.properties
    parameters = shape.schema
    if takes_message:
        properties = {"message": _MESSAGE, **shape.properties}
        parameters = {**parameters, "properties": properties, "required": ["message"]}

    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        inputs = dict(arguments)
        text = inputs.pop("message") if takes_message else ""
        return ToolResult(ask_agent(scope, other, text, inputs))

    description = entry.description or other.description
    return Tool(
        entry.name or tool_name(other),
        description or f"Ask the agent {other.name}.",
        {**parameters, "additionalProperties": False},
        run,
        confirm=entry.confirm,
        parallel=entry.parallel,
        runs_in_replay=True,
        kind="agent",
        settings={"agent": other.name, "description": description, "inputs": shape.schema},
    )
