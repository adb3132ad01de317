"""An MCP server's tools as the loop's tools."""

import json
import shlex
import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from arcli.core.backoff import retry_delay, should_retry
from arcli.core.errors import InvalidArguments, SetupError, ToolError, describe, missing_extra
from arcli.core.host import Host
from arcli.core.http import shown_url
from arcli.core.schema import Schema, schema_fault, violations
from arcli.core.secrets import declare_secret_value, is_secret
from arcli.core.text import suggest
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.mcp import HttpTransport, McpServer, StdioTransport, ToolChoice
from arcli.tools.names import provider_name
from arcli.tools.variables import expand_variables

if TYPE_CHECKING:
    from mcp import Client, types

MOST_PAGES = 1_000


def open_tools(server: McpServer, host: Host) -> list[Tool]:
    if not find_spec("mcp"):
        raise missing_extra("mcp", "An MCP server")
    live = _LiveServer(server, host)
    offered = {tool.name: tool for tool in live.list_tools()}
    choices = list(map(ToolChoice, offered)) if server.only is None else server.only
    confirmed = () if isinstance(server.confirm, bool) else server.confirm
    for name in (*(choice.name for choice in choices), *confirmed):
        if name not in offered:
            raise SetupError(f"{live.label} has no tool named `{name}`.", suggest(name, offered))
    return [live.tool(offered[choice.name], choice) for choice in choices]


class _LiveServer:
    def __init__(self, server: McpServer, host: Host) -> None:
        self.server = server
        self.label = f"The MCP server `{_shown(server.transport)}`"
        self.transport = self._filled_transport(host)

    def list_tools(self, attempt: int = 1, *, may_restart: bool = True) -> "list[types.Tool]":
        from mcp import MCPError

        from arcli.tools.mcp_connection import ServerLost, request

        timeout, retry = self.server.timeout, self.server.retry
        try:
            return request(self.transport, _every_page, start_timeout=timeout, timeout=timeout)
        except ServerLost as lost:
            if lost.was_running and may_restart:
                return self.list_tools(attempt, may_restart=False)
            may_pass = not lost.status or should_retry(retry, lost.status)
            if may_pass and (delay := retry_delay(retry, attempt)) is not None:
                time.sleep(delay)
                return self.list_tools(attempt + 1, may_restart=False)
            remedy = "Check its `url` and `headers`, and that it is running."
            if isinstance(self.transport, StdioTransport):
                remedy = f"Try its command by hand in {self.transport.cwd}."
            raise SetupError(f"{self.label} is not available: {lost}", remedy) from lost
        except (MCPError, ValueError, RuntimeError) as error:
            raise SetupError(f"{self.label} cannot list its tools: {error}") from error

    def tool(self, offered: "types.Tool", choice: ToolChoice) -> Tool:
        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            return self._call(offered.name, arguments, context.timeout or self.server.timeout)

        schema = {"type": "object", "properties": {}, **offered.input_schema}
        if choice.inputs is not None:
            self._check_inputs(choice.name, choice.inputs, schema["properties"])
        confirm = self.server.confirm
        if not isinstance(confirm, bool):
            confirm = offered.name in confirm
        return Tool(
            provider_name(self.server.prefix + offered.name),
            choice.description or offered.description or offered.title or offered.name,
            schema,
            run,
            validate=lambda arguments: _validated(arguments, schema),
            confirm=confirm if choice.confirm is None else choice.confirm,
        )

    def _call(self, name: str, arguments: Arguments, timeout: float) -> ToolResult:
        from mcp import MCPError

        from arcli.tools.mcp_connection import ServerLost, request

        try:
            result = request(
                self.transport,
                lambda client: client.call_tool(name, dict(arguments)),
                start_timeout=self.server.timeout,
                timeout=timeout,
            )
        except ServerLost as lost:
            remedy = "The call may or may not have taken effect. The next one reconnects."
            raise ToolError(f"{self.label} failed: {lost}", remedy) from lost
        except (MCPError, ValueError, RuntimeError) as error:
            raise ToolError(f"{self.label} answered with an error: {describe(error)}") from error
        return ToolResult(_result_text(result), is_error=result.is_error)

    def _check_inputs(
        self, name: str, expected: Mapping[str, Schema], actual: Mapping[str, Any]
    ) -> None:
        def differs(key: str) -> bool:
            wanted, given = _types(expected[key]), _types(actual[key])
            return bool(wanted and given) and wanted != given

        if expected.keys() != actual.keys() or any(map(differs, expected)):
            raise SetupError(
                f"{self.label} has `{name}({_signature(actual)})`, "
                f"but the agent expects `{name}({_signature(expected)})`.",
                "Change the agent's inputs for this tool, or leave them out.",
            )

    def _filled_transport(self, host: Host) -> StdioTransport | HttpTransport:
        transport = self.server.transport
        if isinstance(transport, HttpTransport):
            headers = self._filled_pairs(transport.headers)
            headers = {name: value.strip() for name, value in headers.items()}
            return replace(transport, url=self._filled(transport.url), headers=headers)
        return replace(
            transport,
            args=tuple(map(self._filled, transport.args)),
            env=self._filled_pairs(transport.env),
            cwd=transport.cwd or host.workdir,
        )

    def _filled_pairs(self, pairs: Mapping[str, str]) -> dict[str, str]:
        filled = {name: self._filled(value) for name, value in sorted(pairs.items())}
        for name, value in filled.items():
            if is_secret(name.replace("-", "_")) and value.strip():
                declare_secret_value(value.split()[-1])  # The token, without `Bearer`.
        return filled

    def _filled(self, text: str) -> str:
        return expand_variables(text, self.label)


def _shown(transport: StdioTransport | HttpTransport) -> str:
    if isinstance(transport, StdioTransport):
        return shlex.join([transport.command, *transport.args])
    return shown_url(transport.url)


async def _every_page(client: "Client") -> "list[types.Tool]":
    tools, cursor = [], None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"the list has more than {MOST_PAGES:,} pages.")


def _validated(arguments: Arguments, schema: Schema) -> Arguments:
    """A schema that Python cannot use is left for its own server to enforce."""
    if not schema_fault(schema) and (problems := violations(arguments, schema)):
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


def _result_text(result: "types.CallToolResult") -> str:
    texts = [_block_text(block) for block in result.content]
    data = result.structured_content
    if data is not None and not _repeats(data, texts):
        texts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(texts) or ("The tool failed." if result.is_error else "Done.")


def _repeats(data: Any, texts: list[str]) -> bool:
    """Most servers send structured content as text too, and a model need not read it twice."""
    if texts and isinstance(data, dict) and data.keys() == {"result"}:
        return True
    try:
        return any(json.loads(text) == data for text in texts if text.lstrip()[:1] in ("{", "["))
    except (ValueError, RecursionError):
        return False


def _block_text(block: "types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[{block.name}: {block.uri}]"
    if block.type == "resource":
        return str(getattr(block.resource, "text", f"[binary resource: {block.resource.uri}]"))
    return f"[{block.type} ({block.mime_type}), not shown]"
