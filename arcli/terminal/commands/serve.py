"""`arcli serve`."""

from typing import Annotated

import typer

from arcli.terminal import options

group = typer.Typer(
    help="Serve agents and skills to editors, chat UIs and other agents.", rich_markup_mode=None
)

_AgentNames = Annotated[list[str] | None, options.agent_argument("By default, all in agents/.")]
_HostName = Annotated[
    str | None,
    typer.Option(
        "--host", metavar="HOST", help="Any but the default, 127.0.0.1, needs ARCLI_SERVE_TOKEN."
    ),
]
_PortNumber = Annotated[
    int | None,
    typer.Option("--port", min=0, max=65535, metavar="N", help="By default 8000. 0 takes any."),
]


@group.command()
def mcp(
    agents: _AgentNames = None,
    host: _HostName = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Speak HTTP at /mcp, in place of stdio."),
    ] = None,
    auto: options.Auto = False,
    yes: options.Yes = False,
    model: options.ModelName = None,
    tools: options.ToolsFile = None,
    components: options.ComponentsFile = None,
) -> None:
    """Serve agents as MCP tools, with the project's skills.

    \b
    Examples:
      arcli serve mcp
      arcli serve mcp support --port 8000
    """
    from arcli.terminal.launch import Flags
    from arcli.terminal.serve_run import serve_mcp

    flags = Flags(model=model, tools=tools, components=components, yes=yes, auto=auto)
    raise typer.Exit(serve_mcp(agents or (), flags, host, port))


@group.command()
def acp(
    agent: Annotated[
        str | None, options.agent_argument("By default, the one that `arcli chat` opens.")
    ] = None,
    auto: options.Auto = False,
    yes: options.Yes = False,
    model: options.ModelName = None,
    tools: options.ToolsFile = None,
    components: options.ComponentsFile = None,
) -> None:
    """Serve an agent to an editor such as Zed or JetBrains, over stdio."""
    from arcli.terminal.launch import Flags
    from arcli.terminal.serve_run import serve_acp

    flags = Flags(agent, model=model, tools=tools, components=components, yes=yes, auto=auto)
    raise typer.Exit(serve_acp(flags))


@group.command()
def openai(
    agents: _AgentNames = None,
    host: _HostName = None,
    port: _PortNumber = None,
    auto: options.Auto = False,
    yes: options.Yes = False,
    model: options.ModelName = None,
    tools: options.ToolsFile = None,
    components: options.ComponentsFile = None,
) -> None:
    """Serve agents as models under /v1, to Open WebUI or OpenAI clients."""
    from arcli.terminal.launch import Flags
    from arcli.terminal.serve_run import serve_openai

    flags = Flags(model=model, tools=tools, components=components, yes=yes, auto=auto)
    raise typer.Exit(serve_openai(agents or (), flags, host, port))


@group.command()
def a2a(
    agent: Annotated[
        str | None, options.agent_argument("By default, the project's default or only agent.")
    ] = None,
    host: _HostName = None,
    port: _PortNumber = None,
    auto: options.Auto = False,
    yes: options.Yes = False,
    model: options.ModelName = None,
    tools: options.ToolsFile = None,
    components: options.ComponentsFile = None,
) -> None:
    """Serve an agent to other agents, over A2A."""
    from arcli.terminal.launch import Flags
    from arcli.terminal.serve_run import serve_a2a

    flags = Flags(agent, model=model, tools=tools, components=components, yes=yes, auto=auto)
    raise typer.Exit(serve_a2a(flags, host, port))
