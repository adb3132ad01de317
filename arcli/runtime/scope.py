"""What the runtime holds during one try at one request."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from arcli.agent.config import AnyAgent
from arcli.agent.context import Additions, Context
from arcli.core.events import AgentFinished
from arcli.core.host import Host
from arcli.core.run import Run
from arcli.core.tool import ToolContext
from arcli.runtime.repeats import Repeats
from arcli.runtime.shell_policy import hidden_paths
from arcli.runtime.state import ConversationState
from arcli.tools.mcp.offered import ServerTools

# The run and the id of the tool call that this thread or task is working on.
current_call: ContextVar[tuple[Run | None, str]] = ContextVar("current_call", default=(None, ""))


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
    additions: Additions = field(default_factory=Additions)
    repeats: Repeats = field(default_factory=Repeats)
    # What MCP servers say about using their tools, for the prompt.
    server_instructions: list[str] = field(default_factory=list)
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
