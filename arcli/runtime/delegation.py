"""One agent asking another, as a tool or through `ctx.ask_agent`."""

from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from arcli.core.errors import ToolError
from arcli.core.events import AgentFinished, Event
from arcli.core.messages import Message
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.runtime.agent import AnyAgent
from arcli.runtime.context import Context
from arcli.runtime.thread import Thread
from arcli.tools.names import provider_name

MAX_DEPTH = 8

_MESSAGE = {"type": "string", "description": "The whole request: it sees nothing else."}


@dataclass(frozen=True)
class AgentTool:
    """An entry of `tools` that stands for another agent."""

    agent: str | AnyAgent
    name: str = ""
    description: str = ""
    confirm: bool = False


def find_agent(wanted: str | AnyAgent, ctx: Context) -> AnyAgent:
    group = ctx.agent._group
    if not isinstance(wanted, str):
        return group._members.get(wanted, wanted) if group else wanted
    siblings = (agent for agent in group or () if agent.name == wanted)
    return next(siblings, None) or ctx._host.find_agent(wanted)


def delegate(
    other: AnyAgent,
    ctx: Context,
    text: str,
    inputs: Mapping[str, Any],
    messages: Iterable[Message] = (),
) -> Generator[Event, None, str]:
    """Run `other`, passing on its events one level deeper, and give its answer."""
    from arcli.runtime.turn import run_turn

    chain = (*ctx._callers, ctx.agent)
    route = " > ".join(agent.name for agent in (*chain, other))
    # By name and file, as an agent that is looked up by name is a fresh value.
    if any((a.name, a.path, a.prompt) == (other.name, other.path, other.prompt) for a in chain):
        raise ToolError(f"Agents may not call each other in a circle: {route}.")
    if len(chain) >= MAX_DEPTH:
        raise ToolError(f"Agents may be nested at most {MAX_DEPTH} deep: {route}.")
    answer = ""
    thread = Thread(other, ctx._host, list(messages), inputs, callers=chain)
    with closing(run_turn(thread, text)) as events:
        for event in events:
            if isinstance(event, AgentFinished):
                answer = event.text
                ctx._sensitive |= event.sensitive
            yield replace(event, depth=event.depth + 1)
    return answer


def tool_name(agent: AnyAgent) -> str:
    return provider_name(agent.name)


def agent_tool(entry: AgentTool, ctx: Context) -> Tool:
    other = find_agent(entry.agent, ctx)
    shape = other._inputs
    takes_message = not shape.missing({}) and "message" not in shape.properties
    parameters = shape.schema
    if takes_message:
        properties = {"message": _MESSAGE, **shape.properties}
        parameters = {**parameters, "properties": properties, "required": ["message"]}

    def run(arguments: Arguments, context: ToolContext) -> Generator[Event, None, ToolResult]:
        inputs = dict(arguments)
        text = inputs.pop("message") if takes_message else ""
        return ToolResult((yield from delegate(other, ctx, text, inputs)))

    return Tool(
        entry.name or tool_name(other),
        entry.description or other.description or f"Ask the agent {other.name}.",
        {**parameters, "additionalProperties": False},
        run,
        confirm=entry.confirm,
        pure=True,
    )
