"""Reading the `mcp` entries of an agent's `tools`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.core.files import expand_home
from arcli.core.node import Node
from arcli.core.text import suggest
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import (
    DEFAULT_TIMEOUT,
    HttpTransport,
    OAuthSettings,
    StdioTransport,
    ToolChoice,
    Transport,
)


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
_OAUTH_KEYS = {
    "clientId": _described("The id of a client that you registered.", type="string"),
    "callbackPort": _described("The port of its redirect address on localhost.", type="integer"),
    "scopes": _described("The scopes to ask for.", anyOf=[{"type": "string"}, _TEXTS]),
}
_HTTP_KEYS = {
    "url": _described("The address of a running server.", type="string"),
    "transport": _described("By default, sse if the URL ends in /sse.", enum=["http", "sse"]),
    "headers": _described("Headers to send.", type="object", additionalProperties=_SCALAR),
    "cert_file": _described("A client certificate, in PEM form.", type="string"),
    "key_file": _described("The certificate's private key.", type="string"),
    "ca_file": _described("The authority that signed the server's certificate.", type="string"),
    "oauth": _described("How to sign in.", type="object", properties=_OAUTH_KEYS),
}
_TYPES = ("stdio", "http", "sse", "streamable-http", "streamableHttp")
# Other programs keep these in `.mcp.json`. They grant nothing here, and withhold nothing.
_IGNORED_KEYS = ("description", "autoApprove", "alwaysAllow", "alwaysLoad", "disabled")
_SERVER_KEYS = {
    **_STDIO_KEYS,
    **_HTTP_KEYS,
    "timeout": _described("How long to wait for an answer.", type=["string", "number"]),
    "type": _described("As in .mcp.json.", enum=list(_TYPES)),
    **{key: _described("Ignored, so that an entry can be pasted.") for key in _IGNORED_KEYS},
}
# Claude Code gives a `timeout` in milliseconds, and other programs in seconds.
_LEAST_MILLISECONDS = 1_000
_HIGHEST_PORT = 65_535

_SERVER_SCHEMA = {
    "type": "object",
    "properties": _SERVER_KEYS,
    "additionalProperties": False,
    "oneOf": [{"required": ["command"]}, {"required": ["url"]}],
}
_NAMED_SCHEMA = {
    "type": "object",
    "additionalProperties": _SERVER_SCHEMA,
    "minProperties": 1,
    "maxProperties": 1,
}
MCP_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "mcp": _described(
            "An MCP server: its name in .mcp.json, a `command` to start, or a `url`.",
            anyOf=[{"type": "string"}, _SERVER_SCHEMA, _NAMED_SCHEMA],
        ),
        "only": _described("The tools to offer. By default, all.", **_TEXTS),
        "confirm": _described(
            "Ask before every call, or before calls to the listed tools.",
            anyOf=[{"type": "boolean"}, _TEXTS],
        ),
        "prefix": _described("Put before each tool's name, to avoid a clash.", type="string"),
        "resources": _described(
            "Whether the model may read the server's resources. By default, unless `only` is set.",
            type="boolean",
        ),
    },
    "required": ["mcp"],
    "additionalProperties": False,
}


def read_mcp(node: Node, base: Path) -> McpServer:
    """Read an entry that spells its server out, reporting its problems."""
    written = node["mcp"]
    name = ""
    if len(written.children) == 1:
        key, inner = next(iter(written.children.items()))
        if key not in _SERVER_KEYS and {"command", "url"} & inner.children.keys():
            # It was pasted from `.mcp.json` together with its name.
            name = str(key)
            written = inner
    return with_choices(read_server(written, base, name), node)


def with_choices(server: McpServer, node: Node) -> McpServer:
    """The server with what the entry says beside `mcp`: `only`, `confirm` and so on."""
    node.mapping(MCP_SCHEMA["properties"])
    if node["only"].given:
        server = replace(server, only=tuple(map(ToolChoice, node["only"].texts())))
    if isinstance(node["confirm"].value, list | tuple):
        server = replace(server, confirm=node["confirm"].texts())
    else:
        server = replace(server, confirm=node["confirm"].boolean())
    if node["resources"].given:
        server = replace(server, resources=node["resources"].boolean())
    return replace(server, prefix=node["prefix"].text())


def read_server(node: Node, base: Path, name: str = "", *, shared: bool = False) -> McpServer:
    """How to reach a server. A `shared` file is other programs' too, and may hold their keys."""
    transport = _read_transport(node, base, None if shared else _SERVER_KEYS)
    timeout = node["timeout"].duration(DEFAULT_TIMEOUT) or DEFAULT_TIMEOUT
    is_pasted = shared or bool(name) or node["type"].given
    has_unit = (node["timeout"].written or "").strip()[-1:].isalpha()
    if is_pasted and not has_unit and timeout >= _LEAST_MILLISECONDS:
        timeout /= 1_000
    return McpServer(transport, timeout=timeout, server_name=name, allows_later_tools=True)


def _read_transport(node: Node, base: Path, keys: Collection[str] | None) -> Transport:
    problems_before = len(node.source.diagnostics)
    node.mapping(keys)
    if node["command"].given:
        node["type"].choice(("stdio",), "stdio")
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
    protocol = node["type"].choice(_TYPES[1:], protocol)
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
        oauth=_read_oauth(node["oauth"]),
    )


def _read_oauth(node: Node) -> OAuthSettings:
    for name, child in node.mapping().items():
        if name not in _OAUTH_KEYS:
            remedy = suggest(name, _OAUTH_KEYS)
            (child.key or child).report("warning", "ignored-key", f"`{name}` is ignored.", remedy)
    port = node["callbackPort"].integer(least=1)
    if port > _HIGHEST_PORT:
        node["callbackPort"].expected(f"a port up to {_HIGHEST_PORT}")
    scopes = None
    if node["scopes"].given:
        scopes = tuple(" ".join(node["scopes"].texts()).split())
    return OAuthSettings(node["clientId"].text(), port, scopes)


def _refuse_keys(node: Node, keys: dict[str, Any], kind: str) -> None:
    for name in node.children.keys() & keys.keys():
        if node[name].value in ({}, []) and node["type"].given:
            continue  # Programs that write these entries leave empty keys in them.
        message = f"`{name}` does not apply to a server with a `{kind}`."
        (node[name].key or node).error("conflicting-keys", message, f"Remove `{name}`.")


def _read_path(node: Node, base: Path) -> Path | None:
    if not node.text():
        return None
    return base / expand_home(node.text())


def _read_pairs(node: Node) -> dict[str, str]:
    return {name: value.text() for name, value in node.mapping().items()}
