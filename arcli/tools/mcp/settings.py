"""An MCP server as a definition: how to reach it, and which of its tools an agent gets."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.core.model import RetryPolicy
from arcli.core.schema import Schema

DEFAULT_TIMEOUT = 60.0
# Where other programs keep a project's servers.
MCP_FILE = ".mcp.json"

_NO_RETRIES = RetryPolicy(retries=0)


@frozen
class StdioTransport:
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # None is the working folder.
    cwd: Path | None = None


@frozen
class OAuthSettings:
    """Needed only where a server does not let clients register themselves."""

    client_id: str = ""
    # 0 is any free port.
    callback_port: int = 0
    # None is those that the server suggests.
    scopes: Sequence[str] | None = None


@frozen
class HttpTransport:
    """Streamable HTTP or, with `sse`, the older protocol."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    sse: bool = False
    cert_file: Path | None = None
    key_file: Path | None = None
    ca_file: Path | None = None
    oauth: OAuthSettings = OAuthSettings()


Transport = StdioTransport | HttpTransport


@frozen
class ToolChoice:
    """A tool that the server must have. What is given here overrides what the server says."""

    name: str
    description: str | None = None
    confirm: bool | None = None
    # Each input's schema, by name. The server's inputs must have these names and types.
    inputs: Mapping[str, Schema] | None = None


@frozen
class ServerSettings:
    """`${NAME}` in the command, arguments, environment, URL and headers is read when it opens."""

    transport: Transport
    # None is every tool.
    only: Sequence[ToolChoice] | None = None
    # True for every tool, or the server's names for those that need approval.
    confirm: bool | Sequence[str] = False
    prefix: str = ""
    # Seconds to wait for the server to start, and for each answer.
    timeout: float = DEFAULT_TIMEOUT
    # Only for connecting and listing the tools, as a call may have had effects.
    retry: RetryPolicy = _NO_RETRIES
    # Whether the model may read its resources. None means yes, unless `only` is given.
    resources: bool | None = None
    # Its name in a `.mcp.json`, and that file.
    server_name: str = ""
    source: Path | None = None
    # `only` and `confirm` may name a tool that comes later, if the server says its list changes.
    allows_later_tools: bool = field(default=False, compare=False)
