"""The tool with which a model lists and reads a server's resources."""

from collections.abc import Collection
from functools import partial
from itertools import count

import anyio
from mcp import types

from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.mcp.connection import Connection
from arcli.tools.mcp.listings import ServerListing, error_text, is_answer, read_listing
from arcli.tools.mcp.live import LiveServer
from arcli.tools.mcp.results import tool_result
from arcli.tools.names import provider_name

MOST_PAGES = 20

# A server that is slow to list its resources must not hold up its tools.
_LOOKING_SECONDS = 3
_PARAMETERS = {
    "type": "object",
    "properties": {"uri": {"type": "string", "description": "Leave it out to get the list."}},
}


async def has_resources(connection: Connection) -> bool:
    """Most servers declare the capability, whether or not they have any."""
    if not connection.client.server_capabilities.resources:
        return False
    if connection.has_resources is None:
        found = True
        with anyio.move_on_after(_LOOKING_SECONDS):
            found = bool((await _list(connection, most_pages=1)).items)
        connection.has_resources = found
    return connection.has_resources


def resource_tool(
    live: LiveServer, server_name: str, context: ToolContext, taken: Collection[str]
) -> Tool:
    """No author asked for it, so it is `implied`, and gives way to the names that are `taken`."""
    stem = live.settings.prefix or f"{server_name}_"
    names = context.resources.get(_ToolNames, _ToolNames)
    name = names.choose(f"{stem}resources", repr(live.settings), taken)
    return Tool(
        name,
        f"Read a resource (a document or other data) of the server {server_name}, or list them.",
        _PARAMETERS,
        partial(_run, live),
        confirm=live.settings.confirm is True,
        parallel=True,
        implied=True,
    )


class _ToolNames:
    """Two servers of one conversation may well give themselves the same name."""

    def __init__(self) -> None:
        self._owners: dict[str, str] = {}

    def choose(self, wanted: str, owner: str, taken: Collection[str]) -> str:
        name = provider_name(wanted)
        numbers = count(2)
        while name in taken or self._owners.setdefault(name, owner) != owner:
            name = provider_name(f"{wanted}_{next(numbers)}")
        return name

    def close(self) -> None:
        self._owners.clear()


def _run(live: LiveServer, arguments: Arguments, context: ToolContext) -> ToolResult:
    uri = arguments.get("uri")
    if not uri:
        listing = live.call(_list, context)
        lines = list(dict.fromkeys(map(_line, listing.items)))
        lines += [f"The server {problem}" for problem in listing.problems]
        return ToolResult("\n".join(lines) or "There are no resources.")
    result = live.call(lambda connection: connection.client.read_resource(uri), context)
    blocks: list[types.ContentBlock] = [
        types.EmbeddedResource(resource=each) for each in result.contents
    ]
    if not blocks:
        return ToolResult("The resource is empty.")
    return tool_result(types.CallToolResult(content=blocks))


async def _list(connection: Connection, most_pages: int = MOST_PAGES) -> ServerListing:
    """Resources and templates. Many servers implement only one of the two lists."""
    client = connection.client
    lists = {
        "resources": client.list_resources,
        "resource_templates": client.list_resource_templates,
    }
    both = ServerListing()
    for items, fetch in lists.items():
        try:
            listing = await read_listing(fetch, items, most_pages=most_pages)
        except Exception as error:
            if not is_answer(error):
                raise
            if getattr(error, "code", None) != types.METHOD_NOT_FOUND:
                both.problems.append(f"cannot list them all: {error_text(error)}.")
            continue
        both.items += listing.items
        both.problems += listing.problems
    return both


def _line(item: types.Resource | types.ResourceTemplate) -> str:
    uri = item.uri if isinstance(item, types.Resource) else item.uri_template
    about = " ".join((item.description or item.title or item.name).split())
    return f"{uri}: {about}"
