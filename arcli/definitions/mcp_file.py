"""`.mcp.json`, where other programs keep a project's MCP servers. Reading it starts nothing."""

from dataclasses import replace
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import shown_path
from arcli.core.node import Node
from arcli.core.text import suggest
from arcli.core.yamlfile import read_yaml
from arcli.definitions import keys
from arcli.definitions.config import user_config_file
from arcli.definitions.project import find_root
from arcli.definitions.trust import is_trusted
from arcli.tools.mcp.entry import read_server
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import MCP_FILE, StdioTransport

# Claude Code sets these itself.
_FOLDER_VARIABLES = ("${CLAUDE_PROJECT_DIR}", "${CLAUDE_PLUGIN_ROOT}")


class UnknownServer(SetupError):
    """No `.mcp.json` that the agent may use has a server of that name."""


def server_entries(path: Path) -> dict[str, Node]:
    """Each server in the file, by name. Raises `DefinitionError`."""
    root = read_yaml(path)
    # VS Code calls the key `servers`, and a plugin's file may have none.
    servers = root.children.get("mcpServers") or root.children.get("servers") or root
    entries = servers.mapping()
    root.source.raise_errors()
    return {name: node for name, node in entries.items() if isinstance(node.value, dict)}


def named_server(name: str, node: Node) -> McpServer:
    """The server that an agent names at `node`. Raises `UnknownServer` or `DefinitionError`."""
    files = _files_for(keys.folder_of(node))
    known: list[str] = []
    for path in files:
        entries = server_entries(path)
        if name in entries:
            return _read_entry(name, entries[name], path, node)
        known += entries
    if not files:
        raise UnknownServer(
            f"There is no {MCP_FILE} to take the server `{name}` from.",
            "Put one in the project's root, or write `{command: ...}` or `{url: ...}` here.",
        )
    message = f"There is no server `{name}` in {' or '.join(map(shown_path, files))}."
    raise UnknownServer(message, suggest(name, known) or "Add it under `mcpServers`.")


def is_in_user_config(node: Node) -> bool:
    return Path(node.source.path) == user_config_file()


def _files_for(folder: Path) -> list[Path]:
    """Those from the agent's folder up to its project's root, the nearest first."""
    root = find_root(folder)
    folders = [each for each in (folder, *folder.parents) if each.is_relative_to(root)]
    if not folders:
        folders = [folder]
        if folder.name == "agents":
            folders.append(folder.parent)
        # The user's own agent must not start a stranger's server because the names agree.
        if is_trusted(root):
            folders.append(root)
    return [each / MCP_FILE for each in folders if (each / MCP_FILE).is_file()]


def _read_entry(name: str, entry: Node, path: Path, named_at: Node) -> McpServer:
    server = read_server(entry, path.parent, name, shared=True)
    if entry["headersHelper"].given:
        remedy = "Give `headers`, with ${NAME} for a key."
        entry["headersHelper"].report("warning", "ignored-key", "This is not run.", remedy)
    entry.source.raise_errors()
    named_at.source.diagnostics += entry.source.diagnostics
    if isinstance(server.transport, StdioTransport):
        server = replace(server, transport=_with_folder(server.transport, path.parent))
    return replace(server, source=path)


def _with_folder(transport: StdioTransport, folder: Path) -> StdioTransport:
    def filled(text: str) -> str:
        for variable in _FOLDER_VARIABLES:
            text = text.replace(variable, str(folder))
        return text

    return replace(
        transport,
        command=filled(transport.command),
        args=tuple(map(filled, transport.args)),
        env={name: filled(value) for name, value in transport.env.items()},
    )
