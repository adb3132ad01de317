"""Reading the `mcp` entries of an agent's `tools`."""

from pathlib import Path
from typing import Any

from arcli.core.files import expand_home
from arcli.core.node import Node
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import DEFAULT_TIMEOUT, HttpTransport, StdioTransport, ToolChoice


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
    transport = _read_transport(node["mcp"], base)
    only = None
    if node["only"].given:
        only = tuple(map(ToolChoice, node["only"].texts()))
    confirm = node["confirm"]
    is_list = isinstance(confirm.value, list | tuple)
    return McpServer(
        transport,
        only=only,
        confirm=confirm.texts() if is_list else confirm.boolean(),
        prefix=node["prefix"].text(),
        timeout=node["mcp"]["timeout"].duration(DEFAULT_TIMEOUT) or DEFAULT_TIMEOUT,
    )


def _read_transport(node: Node, base: Path) -> StdioTransport | HttpTransport:
    problems_before = len(node.source.diagnostics)
    node.mapping(_SERVER_KEYS)
    if node["command"].given:
        return _read_stdio(node, base)
    if node["url"].given:
        return _read_http(node, base)
    if len(node.source.diagnostics) == problems_before:
        remedy = "Write `{command: python, args: [server.py]}` or `{url: https://...}`."
        node.error("missing-key", "An MCP server needs a `command` or a `url`.", remedy)
    return StdioTransport("")


def _read_stdio(node: Node, base: Path) -> StdioTransport:
    _refuse_keys(node, _HTTP_KEYS, "command")
    return StdioTransport(
        node["command"].text(),
        args=tuple(item.text() for item in node["args"].items()),
        env=_read_pairs(node["env"]),
        cwd=_read_path(node["cwd"], base) or base,
    )


def _read_http(node: Node, base: Path) -> HttpTransport:
    _refuse_keys(node, _STDIO_KEYS, "url")
    url = node["url"].text()
    if url and not url.lower().startswith(("http://", "https://", "${")):
        node["url"].expected("an address that starts with http:// or https://")
    protocol = "http"
    if url.partition("?")[0].rstrip("/").endswith("/sse"):
        protocol = "sse"
    protocol = node["transport"].choice(("http", "sse"), protocol)
    if node["key_file"].given and not node["cert_file"].given:
        node["key_file"].error("missing-key", "`cert_file` is missing.", "Add `cert_file: ...`.")
    return HttpTransport(
        url,
        headers=_read_pairs(node["headers"]),
        sse=protocol == "sse",
        cert_file=_read_path(node["cert_file"], base),
        key_file=_read_path(node["key_file"], base),
        ca_file=_read_path(node["ca_file"], base),
    )


def _refuse_keys(node: Node, keys: dict[str, Any], kind: str) -> None:
    for name in node.children.keys() & keys.keys():
        message = f"`{name}` does not apply to a server with a `{kind}`."
        (node[name].key or node).error("conflicting-keys", message, f"Remove `{name}`.")


def _read_path(node: Node, base: Path) -> Path | None:
    if not node.text():
        return None
    return base / expand_home(node.text())


def _read_pairs(node: Node) -> dict[str, str]:
    return {name: value.text() for name, value in node.mapping().items()}
