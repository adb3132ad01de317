"""An MCP server as a toolbox."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from arcli.core.errors import missing_extra
from arcli.core.frozen import frozen
from arcli.core.tool import ToolContext
from arcli.tools.mcp.offered import ServerTools
from arcli.tools.mcp.settings import HttpTransport, ServerSettings

_CONNECTIONS = "arcli.tools.mcp.connection"


@frozen
class McpServer(ServerSettings):
    @property
    def code(self) -> list[Path]:
        """The local files that the server is started from, which a model must not rewrite."""
        files = [self.source] if self.source else []
        if isinstance(self.transport, HttpTransport):
            return files
        folder = self.transport.cwd or Path.cwd()
        named = (folder / word for word in (self.transport.command, *self.transport.args))
        # Unlike pathlib's, this does not fail on an argument that is too long for a file's name.
        return [*files, *filter(os.path.isfile, named)]

    def open_tools(self, context: ToolContext) -> ServerTools:
        require_sdk()
        from arcli.tools.mcp.tools import open_tools

        return open_tools(self, context)


def require_sdk() -> None:
    """Raise `SetupError`, with the install command, unless the `mcp` extra is there."""
    if not find_spec("mcp"):
        raise missing_extra("mcp", "An MCP server")


def has_started_servers() -> bool:
    """False spares a caller the import of the SDK, which takes seconds."""
    return _CONNECTIONS in sys.modules


def close_servers() -> None:
    """Stop every server. This also happens at exit; one that is needed again starts again."""
    if has_started_servers():
        sys.modules[_CONNECTIONS].close_all()
