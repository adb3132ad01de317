"""A server's prompts, which the user sends as commands."""

from collections.abc import Mapping

import anyio
from mcp import types

from arcli.core.events import Notice
from arcli.core.frozen import frozen
from arcli.core.tool import ToolContext
from arcli.tools.mcp.connection import Connection
from arcli.tools.mcp.listings import ServerListing, read_listing
from arcli.tools.mcp.live import LiveServer
from arcli.tools.mcp.results import text_of
from arcli.tools.names import provider_name

_QUICK_SECONDS = 1


@frozen
class ServerPrompt:
    server: LiveServer
    listed: types.Prompt

    @property
    def name(self) -> str:
        """With the server's `prefix`, and fit to be typed after a slash."""
        return provider_name(self.server.settings.prefix + self.listed.name)

    @property
    def description(self) -> str:
        return self.listed.description or self.listed.title or ""

    @property
    def arguments(self) -> list[types.PromptArgument]:
        return self.listed.arguments or []

    def text(self, arguments: Mapping[str, str], context: ToolContext) -> str:
        """Its messages as one. Where some are not the user's, each is headed by its role."""
        name = self.listed.name
        result = self.server.look_up(
            lambda connection: connection.client.get_prompt(name, dict(arguments)),
            context,
            f"give the prompt `{name}`",
        )
        messages = result.messages
        if all(message.role == "user" for message in messages):
            return "\n\n".join(text_of(message.content) for message in messages)
        return "\n\n".join(f"{each.role.title()}: {text_of(each.content)}" for each in messages)


def list_prompts(server: LiveServer, context: ToolContext) -> list[ServerPrompt]:
    """Start the server if need be. Raises `SetupError`."""
    listing = server.look_up(_list, context, "list its prompts")
    for problem in listing.problems:
        context.run.emit(Notice(f"{server.label} {problem}"))
    return [ServerPrompt(server, listed) for listed in listing.items]


def prompts_at_hand(server: LiveServer, context: ToolContext) -> list[ServerPrompt]:
    """The prompts of a server that is running and answers at once. Otherwise, none."""

    async def list_quickly(connection: Connection) -> ServerListing:
        with anyio.move_on_after(_QUICK_SECONDS):
            return await _list(connection)
        return ServerListing()

    if not server.is_running:
        return []
    listing = server.look_up(list_quickly, context, "list its prompts")
    return [ServerPrompt(server, listed) for listed in listing.items]


async def _list(connection: Connection) -> ServerListing:
    if not connection.client.server_capabilities.prompts:
        return ServerListing()
    return await read_listing(connection.client.list_prompts, "prompts")
