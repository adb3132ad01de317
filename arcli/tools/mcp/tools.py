"""An MCP server's tools as the loop's tools."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcli.core.backoff import retry_delay, should_retry
from arcli.core.errors import InvalidArguments, SetupError, ToolError, describe, missing_extra
from arcli.core.http import shown_url
from arcli.core.run import Run
from arcli.core.schema import Schema, schema_fault, violations
from arcli.core.secrets import declare_secret_value, is_secret, redact
from arcli.core.text import keep_ends, suggest
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.mcp.offered import ServerTools
from arcli.tools.mcp.results import tool_result
from arcli.tools.mcp.settings import HttpTransport, ServerSettings, StdioTransport, ToolChoice
from arcli.tools.names import provider_name
from arcli.tools.variables import expand_variables

if TYPE_CHECKING:
    from mcp import Client, types

MOST_PAGES = 1_000
MAX_INSTRUCTIONS = 20_000

_MOST_TOOLS_NAMED = 10


def open_tools(server: ServerSettings, context: ToolContext) -> ServerTools:
    """Start the server if need be, and give the tools that the agent gets."""
    if not find_spec("mcp"):
        raise missing_extra("mcp", "An MCP server")
    live = _LiveServer(server, context)
    offered = {tool.name: tool for tool in live.list_tools(context.run)}
    choices = server.only
    if choices is None:
        choices = [ToolChoice(name) for name in offered]
    named = [choice.name for choice in choices]
    if not isinstance(server.confirm, bool):
        named += server.confirm
    for name in named:
        if name not in offered:
            raise SetupError(f"{live.label} has no tool named `{name}`.", suggest(name, offered))
    tools = [live.tool(offered[choice.name], choice) for choice in choices]
    return ServerTools(tools, _marked(live.instructions, tools))


def _marked(instructions: str, tools: list[Tool]) -> str:
    """The model should know that these words are a server's, and not the author's."""
    if not instructions.strip() or not tools:
        return ""
    names = ", ".join(tool.name for tool in tools[:_MOST_TOOLS_NAMED])
    text = escape(keep_ends(redact(instructions.strip()), MAX_INSTRUCTIONS), quote=False)
    return (
        f"The MCP server that provides {names} says this about its tools:\n"
        f"<server_instructions>\n{text}\n</server_instructions>"
    )


class _LiveServer:
    def __init__(self, server: ServerSettings, context: ToolContext) -> None:
        self.server = server
        self.env = context.env
        # From its handshake, once the tools are listed.
        self.instructions = ""
        self.label = f"The MCP server `{_shown(server.transport)}`"
        self.transport = self._filled_transport(context.workdir)

    def list_tools(
        self, run: Run, attempt: int = 1, *, may_restart: bool = True
    ) -> "list[types.Tool]":
        from mcp import MCPError

        from arcli.tools.mcp.connection import ServerLost, request

        timeout = self.server.timeout
        retry = self.server.retry
        try:
            return request(
                self.transport, self._read_offer, run, start_timeout=timeout, timeout=timeout
            )
        except ServerLost as lost:
            if lost.was_running and may_restart:
                return self.list_tools(run, attempt, may_restart=False)
            is_temporary = not lost.status or should_retry(retry, lost.status)
            delay = retry_delay(retry, attempt)
            if is_temporary and delay is not None:
                run.sleep(delay)
                return self.list_tools(run, attempt + 1, may_restart=False)
            remedy = "Check its `url` and `headers`, and that it is running."
            if isinstance(self.transport, StdioTransport):
                remedy = f"Try its command by hand in {self.transport.cwd}."
            raise SetupError(f"{self.label} is not available: {lost}", remedy) from lost
        except (MCPError, ValueError, RuntimeError) as error:
            raise SetupError(f"{self.label} cannot list its tools: {error}") from error

    async def _read_offer(self, client: "Client") -> "list[types.Tool]":
        self.instructions = client.instructions or ""
        return await _every_page(client)

    def tool(self, offered: "types.Tool", choice: ToolChoice) -> Tool:
        schema = {"type": "object", "properties": {}, **offered.input_schema}
        if choice.inputs is not None:
            self._check_inputs(choice.name, choice.inputs, schema["properties"])
        return Tool(
            provider_name(self.server.prefix + offered.name),
            choice.description or offered.description or offered.title or offered.name,
            schema,
            partial(self._call, offered.name),
            validate=lambda arguments: _validated(arguments, schema),
            confirm=self._needs_approval(choice),
            parallel=bool(offered.annotations and offered.annotations.read_only_hint),
        )

    def _needs_approval(self, choice: ToolChoice) -> bool:
        if choice.confirm is not None:
            return choice.confirm
        if isinstance(self.server.confirm, bool):
            return self.server.confirm
        return choice.name in self.server.confirm

    def _call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        from mcp import MCPError

        from arcli.tools.mcp.connection import ServerLost, request

        try:
            result = request(
                self.transport,
                lambda client: client.call_tool(name, dict(arguments)),
                context.run,
                start_timeout=self.server.timeout,
                timeout=context.timeout or self.server.timeout,
            )
        except ServerLost as lost:
            remedy = "The call may or may not have taken effect. The next one reconnects."
            raise ToolError(f"{self.label} failed: {lost}", remedy) from lost
        except (MCPError, ValueError, RuntimeError) as error:
            raise ToolError(f"{self.label} answered with an error: {describe(error)}") from error
        return tool_result(result)

    def _check_inputs(
        self, name: str, expected: Mapping[str, Schema], actual: Mapping[str, Any]
    ) -> None:
        def differs(key: str) -> bool:
            wanted = _types(expected[key])
            given = _types(actual[key])
            return bool(wanted and given) and wanted != given

        if expected.keys() != actual.keys() or any(map(differs, expected)):
            raise SetupError(
                f"{self.label} has `{name}({_signature(actual)})`, "
                f"but the agent expects `{name}({_signature(expected)})`.",
                "Change the agent's inputs for this tool, or leave them out.",
            )

    def _filled_transport(self, workdir: Path) -> StdioTransport | HttpTransport:
        transport = self.server.transport
        if isinstance(transport, HttpTransport):
            headers = self._filled_pairs(transport.headers)
            headers = {name: value.strip() for name, value in headers.items()}
            return replace(transport, url=self._filled(transport.url), headers=headers)
        return replace(
            transport,
            args=tuple(map(self._filled, transport.args)),
            env=self._filled_pairs(transport.env),
            cwd=transport.cwd or workdir,
        )

    def _filled_pairs(self, pairs: Mapping[str, str]) -> dict[str, str]:
        filled = {name: self._filled(value) for name, value in sorted(pairs.items())}
        for name, value in filled.items():
            if is_secret(name.replace("-", "_")) and value.strip():
                declare_secret_value(value.split()[-1])  # The token, without `Bearer`.
        return filled

    def _filled(self, text: str) -> str:
        return expand_variables(text, self.label, self.env)


def _shown(transport: StdioTransport | HttpTransport) -> str:
    if isinstance(transport, StdioTransport):
        return shlex.join([transport.command, *transport.args])
    return shown_url(transport.url)


async def _every_page(client: "Client") -> "list[types.Tool]":
    tools = []
    cursor = None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        cursor = page.next_cursor
        if not cursor:
            return tools
    raise ValueError(f"the list has more than {MOST_PAGES:,} pages.")


def _validated(arguments: Arguments, schema: Schema) -> Arguments:
    """A schema that Python cannot use is left for its own server to enforce."""
    if schema_fault(schema):
        return arguments
    problems = violations(arguments, schema)
    if problems:
        raise InvalidArguments("; ".join(problems))
    return arguments


def _types(schema: Any) -> set[str]:
    if not isinstance(schema, Mapping):
        return set()
    named = schema.get("type", [])
    own = {named} if isinstance(named, str) else set(named)
    return own.union(*map(_types, schema.get("anyOf", ()))) - {"null"}


def _signature(inputs: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}: {'|'.join(sorted(_types(inputs[key]))) or 'any'}" for key in inputs)
