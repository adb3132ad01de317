"""The MCP server: agents and skills, over stdio or HTTP, in every revision that the SDK has."""

from collections.abc import Sequence
from typing import Any, cast

import mcp_types as types
from mcp.extensions.skills.server import Skills
from mcp.server import Server, apply_extensions
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.exceptions import MCPError
from starlette.applications import Starlette

from arcli.core.errors import ArcliError, SetupError
from arcli.core.secrets import redact
from arcli.core.text import suggest, well_formed
from arcli.core.version import __version__
from arcli.serving import limits
from arcli.serving.mcp_agents import AgentTools, McpContext, McpResult
from arcli.serving.mcp_skills import LOAD_SKILL, SkillLoader, skill_catalog
from arcli.serving.served import ServedAgent
from arcli.serving.service import Service
from arcli.serving.stdio import StdioChannel
from arcli.skills.skill import Skill


def mcp_server(
    service: Service, agents: Sequence[ServedAgent], skills: Sequence[Skill]
) -> Server[Any]:
    agent_tools = AgentTools(service, agents)
    described = agent_tools.describe()
    loadable = [skill for skill in skills if skill.model_invocable]
    loader = SkillLoader(loadable)
    if loadable:
        described.append(loader.describe())
    tools = {tool.name: tool for tool in described}
    if len(tools) < len(agents) + bool(loadable):
        raise SetupError(
            f"Two tools would have the same name, among: {', '.join(tools)}.",
            "Give the agent another `name`.",
        )

    async def list_tools(ctx: McpContext, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=described)

    async def call_tool(ctx: McpContext, params: types.CallToolRequestParams) -> McpResult:
        if params.name not in tools:
            name = params.name[:100]
            message = f"There is no tool named `{name}`. {suggest(name, tools)}"
            raise MCPError(types.INVALID_PARAMS, message)
        try:
            if params.name == LOAD_SKILL and loadable:
                return loader.load(params.arguments or {})
            return await agent_tools.call(ctx, params)
        except ArcliError as error:
            content = types.TextContent(text=redact(well_formed(str(error))))
            return types.CallToolResult(content=[content], is_error=True)

    async def list_prompts(ctx: McpContext, params: object) -> types.ListPromptsResult:
        """There are none, but hosts ask for them whatever a server declares."""
        return types.ListPromptsResult(prompts=[])

    def input_schema(name: str) -> dict[str, Any] | None:
        """Spares the SDK a listing of all tools for each call."""
        if name not in tools:
            return None
        return tools[name].input_schema

    server: Server[Any] = Server(
        "arcli",
        version=__version__,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        get_tool_input_schema=input_schema,
    )
    apply_extensions(server, [Skills(skill_catalog(skills))])
    return server


async def mcp_over_stdio(server: Server[Any], channel: StdioChannel) -> None:
    # The SDK's own reader cannot be cancelled, so a signal would not end the process.
    async with stdio_server(cast("Any", channel.lines()), cast("Any", channel)) as (read, write):
        await server.run(read, write, server.create_initialization_options())


def mcp_app(server: Server[Any]) -> Starlette:
    return server.streamable_http_app(
        # `Guard` checks Host and Origin, more strictly and for every protocol.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        max_request_body_size=limits.MAX_BODY_BYTES,
        max_sessions=limits.MAX_MCP_SESSIONS,
        session_idle_timeout=limits.MAX_IDLE_SECONDS,
    )
