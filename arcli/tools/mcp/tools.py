"""An MCP server's tools as the loop's tools."""

import math
from collections.abc import Collection, Mapping
from functools import partial
from html import escape
from itertools import count
from typing import Any

from mcp import MCPError, types
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from arcli.core.errors import InvalidArguments, SetupError
from arcli.core.events import Notice, Progress
from arcli.core.schema import Schema, schema_fault, violations
from arcli.core.secrets import redact
from arcli.core.text import keep_ends, nearest, suggest
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.mcp.connection import Connection
from arcli.tools.mcp.exchange import current_exchange
from arcli.tools.mcp.listings import ServerListing, read_listing
from arcli.tools.mcp.live import LiveServer
from arcli.tools.mcp.offered import ServerTools
from arcli.tools.mcp.resources import has_resources, resource_tool
from arcli.tools.mcp.results import tool_result
from arcli.tools.mcp.settings import HttpTransport, ServerSettings, ToolChoice
from arcli.tools.names import provider_name

MAX_INSTRUCTIONS = 20_000

_MOST_TOOLS_NAMED = 10
_LONGEST_PROGRESS = 200


def open_tools(settings: ServerSettings, context: ToolContext) -> ServerTools:
    """Start the server if need be, and give the tools that the agent gets."""
    return _ToolList(settings, context).open()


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


class _ToolList:
    """One server's tools during one request."""

    # The connection that they were last listed over.
    _connection: Connection

    def __init__(self, settings: ServerSettings, context: ToolContext) -> None:
        self._settings = settings
        self._context = context
        self._live = LiveServer(settings, context)
        self._instructions = ""
        self._server_name = settings.server_name
        self._has_resources = False
        # The server has declared that its list can change.
        self._can_change = False
        # Its notice of a change arrives before the result of the call that caused it.
        self._notices_in_order = False
        self._changes_seen = 0
        self._was_called = False
        self._listed: list[types.Tool] = []
        self._warned: set[str] = set()

    def open(self) -> ServerTools:
        listing = self._live.look_up(self._list, self._context, "list its tools")
        self._listed = listing.items
        offered = {tool.name: tool for tool in listing.items}
        problems = listing.problems + self._missing_tools(offered)
        # Each turn lists the tools, and the user need not read the same warnings each time.
        if not getattr(self._context.request, "messages", ()):
            self._warn(problems)
        tools = self._tools(offered)
        return ServerTools(tools, _marked(self._instructions, tools), self._list_again)

    def _list_again(self) -> list[Tool] | None:
        has_notice = self._connection.tool_changes != self._changes_seen
        may_have_missed = self._was_called and self._can_change and not self._notices_in_order
        if not (has_notice or may_have_missed):
            return None
        self._changes_seen = self._connection.tool_changes
        self._was_called = False
        try:
            listing = self._live.look_up(self._list, self._context, "list its tools again")
            self._warn(listing.problems)
            if listing.items == self._listed:
                return None
            self._listed = listing.items
            return self._tools({tool.name: tool for tool in listing.items})
        except SetupError as error:
            self._context.run.emit(Notice(redact(error.message)))
            return None

    async def _list(self, connection: Connection) -> ServerListing:
        client = connection.client
        declared = client.server_capabilities.tools
        is_http = isinstance(connection.transport, HttpTransport)
        self._connection = connection
        self._changes_seen = connection.tool_changes
        self._instructions = client.instructions or ""
        self._can_change = bool(declared and declared.list_changed)
        # Otherwise it comes on another stream, or only to a subscriber.
        self._notices_in_order = not (
            is_http or client.protocol_version in MODERN_PROTOCOL_VERSIONS
        )
        if not self._server_name:
            self._server_name = client.server_info.name if client.server_info else "mcp"
        try:
            listing = await read_listing(client.list_tools, "tools")
        except MCPError as error:
            if declared or error.code != types.METHOD_NOT_FOUND:
                raise
            listing = ServerListing()  # It has only resources or prompts.
        wants_resources = self._settings.resources
        if wants_resources is None:
            wants_resources = self._settings.only is None
        self._has_resources = wants_resources and await has_resources(connection)
        return listing

    def _missing_tools(self, offered: Collection[str]) -> list[str]:
        """Raise for a name in `only` or `confirm` that is wrong. Warn of one that may yet come."""
        settings = self._settings
        named = [choice.name for choice in settings.only or ()]
        if not isinstance(settings.confirm, bool):
            named += settings.confirm
        missing = [name for name in dict.fromkeys(named) if name not in offered]
        for name in missing:
            is_misspelt = nearest(name, set(offered) - set(named))
            if is_misspelt or not (self._can_change and settings.allows_later_tools):
                message = f"{self._live.label} has no tool named `{name}`."
                raise SetupError(message, suggest(name, offered))
        return [f"has no tool named `{name}` so far." for name in missing]

    def _warn(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._warned:
                self._warned.add(problem)
                self._context.run.emit(Notice(redact(f"{self._live.label} {problem}")))

    def _tools(self, offered: Mapping[str, types.Tool]) -> list[Tool]:
        choices = self._settings.only
        if choices is None:
            choices = [ToolChoice(name) for name in offered]
        choices = [choice for choice in choices if choice.name in offered]
        names = _distinct_names([self._settings.prefix + choice.name for choice in choices])
        tools = [
            self._tool(name, offered[choice.name], choice)
            for name, choice in zip(names, choices, strict=True)
        ]
        if self._has_resources:
            tools.append(resource_tool(self._live, self._server_name, self._context, names))
        return tools

    def _tool(self, name: str, offered: types.Tool, choice: ToolChoice) -> Tool:
        schema = {"type": "object", "properties": {}, **offered.input_schema}
        if choice.inputs is not None:
            self._check_inputs(choice.name, choice.inputs, schema["properties"])
        return Tool(
            name,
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
        if isinstance(self._settings.confirm, bool):
            return self._settings.confirm
        return choice.name in self._settings.confirm

    def _call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        async def call(connection: Connection) -> types.CallToolResult:
            exchange = current_exchange.get()
            assert exchange is not None

            async def report(progress: float, total: float | None, message: str | None) -> None:
                event = _progress(message or name, progress, total)
                await exchange.in_caller(lambda: context.run.emit(event))

            client = connection.client
            return await client.call_tool(name, dict(arguments), progress_callback=report)

        self._was_called = True
        return tool_result(self._live.call(call, context))

    def _check_inputs(
        self, name: str, expected: Mapping[str, Schema], actual: Mapping[str, Any]
    ) -> None:
        def differs(key: str) -> bool:
            wanted = _types(expected[key])
            given = _types(actual[key])
            return bool(wanted and given) and wanted != given

        if expected.keys() != actual.keys() or any(map(differs, expected)):
            raise SetupError(
                f"{self._live.label} has `{name}({_signature(actual)})`, "
                f"but the agent expects `{name}({_signature(expected)})`.",
                "Change the agent's inputs for this tool, or leave them out.",
            )


def _distinct_names(wanted: list[str]) -> list[str]:
    """`a.b` and `a_b` would both become `a_b`. The one that had to change gets a number."""
    taken = {name for name in wanted if provider_name(name) == name}
    names = []
    for name in wanted:
        safe = provider_name(name)
        numbers = count(2)
        while safe != name and safe in taken:
            safe = provider_name(f"{name}_{next(numbers)}")
        taken.add(safe)
        names.append(safe)
    return names


def _progress(task: str, done: float, total: float | None) -> Progress:
    task = redact(task)[:_LONGEST_PROGRESS]
    if not (math.isfinite(done) and math.isfinite(total or 0)):
        return Progress(task)
    if total and 0 < total <= 1:
        return Progress(task, round(100 * done / total), 100)
    return Progress(task, round(done), round(total or 0))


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
