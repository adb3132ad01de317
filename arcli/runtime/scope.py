"""What the runtime holds during one try at one request."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from arcli.agent.config import AnyAgent
from arcli.agent.context import Additions, Context, HandOver
from arcli.agent.fields import as_tuple
from arcli.core.events import AgentFinished
from arcli.core.frozen import frozen
from arcli.core.host import Host
from arcli.core.run import Run
from arcli.core.tool import Tool, ToolContext
from arcli.runtime.repeats import Repeats
from arcli.runtime.shell_policy import hidden_paths
from arcli.runtime.state import ConversationState
from arcli.tools.mcp.offered import ServerTools

# The run and the id of the tool call that this thread or task is working on.
current_call: ContextVar[tuple[Run | None, str]] = ContextVar("current_call", default=(None, ""))


@frozen
class Spoken:
    """How one agent's part of a turn ended. Its messages are in the transcript."""

    output: Any
    hand_over: HandOver | None
    # `break_with` or `on_fail` gave the reply.
    was_overruled: bool


class Speak(Protocol):
    def __call__(self, agent: AnyAgent, *, final: bool = True) -> Spoken:
        """Let an agent answer the user in this turn. Without `final`, another will follow it."""


@dataclass
class Scope:
    """The runtime's side of a `Context`, which holds only what authors may use."""

    state: ConversationState
    run: Run
    # The state's, with any model or key that was given for this turn.
    host: Host
    # Runs a nested agent. It is handed in, as the turn's module imports those that need it.
    run_turn: Callable[[ConversationState, Run, str], AgentFinished]
    ctx: Context = field(init=False)
    # Set within a turn only.
    speak: Speak = field(init=False)
    # Nothing is known that would follow or replace this agent's reply.
    final: bool = True
    additions: Additions = field(default_factory=Additions)
    repeats: Repeats = field(default_factory=Repeats)
    # What tools add to the prompt: MCP servers' instructions, and the notes of `memory`.
    tool_instructions: list[str] = field(default_factory=list)
    # The MCP servers whose tools are offered, as their lists may change during the turn.
    servers: list[ServerTools] = field(default_factory=list)
    # A tool marked `sensitive` was called.
    sensitive: bool = False

    @property
    def agent(self) -> AnyAgent:
        return self.state.agent

    @property
    def auto_approve(self) -> bool:
        return self.agent.auto_approve or self.host.auto_approve

    def tool_context(self) -> ToolContext:
        return ToolContext(
            self.run,
            workdir=self.host.workdir,
            root=self.host.root,
            env=self.host.env,
            protected=self.host.protected,
            request=self.ctx,
            timeout=self.agent.tool_timeout,
            auto_approve=self.auto_approve,
            resources=self.state.resources,
            hidden=hidden_paths(self.agent),
        )


@frozen
class ScopedTool:
    """An entry of `tools` that is made anew for each request."""

    make: Callable[[Scope], Tool]


def with_tool(agent: AnyAgent, entry: ScopedTool) -> AnyAgent:
    own = agent.tools
    if callable(own):
        return replace(agent, tools=lambda ctx: [*as_tuple(own(ctx)), entry])
    return replace(agent, tools=[*own, entry])
