"""An MCP server as a definition: how to reach it, and which of its tools an agent gets."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from arcli.core.host import Host
from arcli.core.model import RetryPolicy
from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.tool import Tool

DEFAULT_TIMEOUT = 60.0

_NO_RETRIES = RetryPolicy(retries=0)


@dataclass(frozen=True)
class StdioTransport:
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # None is the working folder.
    cwd: Path | None = None


@dataclass(frozen=True)
class HttpTransport:
    """Streamable HTTP or, with `sse`, the older protocol."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    sse: bool = False
    cert_file: Path | None = None
    key_file: Path | None = None
    ca_file: Path | None = None


@dataclass(frozen=True)
class ToolChoice:
    """A tool that the server must have. What is given here overrides what the server says."""

    name: str
    description: str | None = None
    confirm: bool | None = None
    # Each input's schema, by name. The server's inputs must have these names and types.
    inputs: Mapping[str, Schema] | None = None


@dataclass(frozen=True)
class McpServer:
    """A toolbox. `${NAME}` in arguments, environment, URL and headers is read when it opens."""

    transport: StdioTransport | HttpTransport
    # None is every tool.
    only: Sequence[ToolChoice] | None = None
    # True for every tool, or the server's names for those that need approval.
    confirm: bool | Sequence[str] = False
    prefix: str = ""
    # Seconds to wait for the server to start, and for each answer.
    timeout: float = DEFAULT_TIMEOUT
    # Only for connecting and listing the tools, as a call may have had effects.
    retry: RetryPolicy = _NO_RETRIES

    @property
    def code(self) -> list[Path]:
        """The local files that the server is started from, which a model must not rewrite."""
        if isinstance(self.transport, HttpTransport):
            return []
        folder = self.transport.cwd or Path.cwd()
        named = (folder / word for word in (self.transport.command, *self.transport.args))
        # Unlike pathlib's, this does not fail on an argument that is too long for a file's name.
        return list(filter(os.path.isfile, named))

    def open_tools(self, host: Host) -> Sequence[Tool]:
        from arcli.tools.mcp_tools import open_tools

        return open_tools(self, host)


def close_servers() -> None:
    """Stop every server. This also happens at exit; one that is needed again starts again."""
    if connections := sys.modules.get("arcli.tools.mcp_connection"):
        connections.close_all()


def _described(description: str, **schema: Any) -> dict[str, Any]:
    return {"description": description, **schema}


_TEXTS = {"type": "array", "items": {"type": "string"}}
_SCALAR = {"type": ["string", "number", "boolean"]}
_STDIO_KEYS = {
    "command": _described("The program that starts the server.", type="string"),
    "args": _described("Its arguments.", type="array", items=_SCALAR),
    "env": _described("Variables to set for it.", type="object", additionalProperties=_SCALAR),
    "cwd": _described("Where it runs. By default, this file's folder.", type="string"),
}
_HTTP_KEYS = {
    "url": _described("The address of a running server.", type="string"),
    "transport": _described("By default, sse if the URL ends in /sse.", enum=["http", "sse"]),
    "headers": _described("Headers to send.", type="object", additionalProperties=_SCALAR),
    "cert_file": _described("A client certificate, in PEM form.", type="string"),
    "key_file": _described("The certificate's private key.", type="string"),
    "ca_file": _described("The authority that signed the server's certificate.", type="string"),
}
_SERVER_KEYS = {
    **_STDIO_KEYS,
    **_HTTP_KEYS,
    "timeout": _described("How long to wait for an answer.", type=["string", "number"]),
}
MCP_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "mcp": {
            "description": "An MCP server: a `command` to start, or a `url`.",
            "type": "object",
            "properties": _SERVER_KEYS,
            "additionalProperties": False,
            "oneOf": [{"required": ["command"]}, {"required": ["url"]}],
        },
        "only": _described("The tools to offer. By default, all.", **_TEXTS),
        "confirm": _described(
            "Ask before every call, or before calls to the listed tools.",
            anyOf=[{"type": "boolean"}, _TEXTS],
        ),
        "prefix": _described("Put before each tool's name, to avoid a clash.", type="string"),
    },
    "required": ["mcp"],
    "additionalProperties": False,
}


def read_mcp(node: Node, base: Path) -> McpServer:
    """Read a `{mcp: ..., only: ..., confirm: ..., prefix: ...}` entry, reporting its problems."""
    node.mapping(MCP_SCHEMA["properties"])
    only, confirm = node["only"], node["confirm"]
    return McpServer(
        _read_transport(node["mcp"], base),
        tuple(map(ToolChoice, only.texts())) if only.given else None,
        confirm.texts() if isinstance(confirm.value, list | tuple) else confirm.boolean(),
        node["prefix"].text(),
        node["mcp"]["timeout"].duration(DEFAULT_TIMEOUT) or DEFAULT_TIMEOUT,
    )


def _read_transport(node: Node, base: Path) -> StdioTransport | HttpTransport:
    def path(key: str) -> Path | None:
        text = os.path.expanduser(node[key].text())  # noqa: PTH111 - never raises
        return base / text if text else None

    def pairs(key: str) -> dict[str, str]:
        return {name: value.text() for name, value in node[key].mapping().items()}

    problems_before = len(node.source.diagnostics)
    entries = node.mapping(_SERVER_KEYS)
    kind, other_keys = ("command", _HTTP_KEYS) if node["command"].given else ("url", _STDIO_KEYS)
    if not node[kind].given:
        if len(node.source.diagnostics) == problems_before:
            remedy = "Write `{command: python, args: [server.py]}` or `{url: https://...}`."
            node.error("missing-key", "An MCP server needs a `command` or a `url`.", remedy)
        return StdioTransport("")
    for name in entries.keys() & other_keys.keys():
        message = f"`{name}` does not apply to a server with a `{kind}`."
        (node[name].key or node).error("conflicting-keys", message, f"Remove `{name}`.")
    if kind == "command":
        arguments = tuple(item.text() for item in node["args"].items())
        return StdioTransport(node["command"].text(), arguments, pairs("env"), path("cwd") or base)
    url = node["url"].text()
    if url and not url.lower().startswith(("http://", "https://", "${")):
        node["url"].expected("an address that starts with http:// or https://")
    implied = "sse" if url.partition("?")[0].rstrip("/").endswith("/sse") else "http"
    sse = node["transport"].choice(("http", "sse"), implied) == "sse"
    if node["key_file"].given and not node["cert_file"].given:
        node["key_file"].error("missing-key", "`cert_file` is missing.", "Add `cert_file: ...`.")
    files = path("cert_file"), path("key_file"), path("ca_file")
    return HttpTransport(url, pairs("headers"), sse, *files)
