"""An MCP server as a toolbox."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from arcli.core.tool import ToolContext
from arcli.tools.mcp.offered import ServerTools
from arcli.tools.mcp.settings import HttpTransport, ServerSettings


@dataclass(frozen=True)
class McpServer(ServerSettings):
    @property
    def code(self) -> list[Path]:
        """The local files that the server is started from, which a model must not rewrite."""
        if isinstance(self.transport, HttpTransport):
            return []
        folder = self.transport.cwd or Path.cwd()
        named = (folder / word for word in (self.transport.command, *self.transport.args))
        # Unlike pathlib's, this does not fail on an argument that is too long for a file's name.
        return list(filter(os.path.isfile, named))

    def open_tools(self, context: ToolContext) -> ServerTools:
        from arcli.tools.mcp.tools import open_tools

        return open_tools(self, context)


def close_servers() -> None:
    """Stop every server. This also happens at exit; one that is needed again starts again."""
    connections = sys.modules.get("arcli.tools.mcp.connection")
    if connections:
        connections.close_all()
