"""Claude Code's names for tools, as entries of ours. None of them lets a change go unasked."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from arcli.core.errors import DefinitionError
from arcli.core.node import Node
from arcli.definitions.keys import folder_of
from arcli.definitions.mcp_file import UnknownServer, named_server
from arcli.runtime.toolset import built_in_tools
from arcli.tools.mcp.entry import read_server
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import ToolChoice
from arcli.tools.shell.policy import ANY_LINE

_BUILT_IN = {
    "read": "read_file",
    "glob": "list_files",
    "ls": "list_files",
    "grep": "search_files",
    "write": "write_file",
    "edit": "edit_file",
    "multiedit": "edit_file",
    "webfetch": "fetch_url",
    "askuserquestion": "ask_user",
}
_NAME = re.compile(r"([A-Za-z][\w-]*\*?)(?:\((.*)\))?", re.DOTALL)
# A comma inside `Bash(a, b)` separates nothing.
_LISTED = re.compile(r"(?:\([^()]*\)|[^,\s])+")
_COMMAND_PREFIX = re.compile(r"([\w./@=+ -]+?)(?::\*| \*)?")


def split_names(node: Node) -> list[Node]:
    """The items of a list, or of `Read, Grep` written as one text."""
    if not isinstance(node.value, str):
        return node.items()
    return [
        Node(node.source, word[0], node.line, node.column + word.start(), word[0])
        for word in _LISTED.finditer(node.value)
    ]


def is_claude_name(node: Node) -> bool:
    """Ours are mappings, `FILE.py:function`, or names in lower case."""
    name = node.value
    if not isinstance(name, str) or name == "bash" or name in built_in_tools():
        return False
    if name == "*" or name.startswith("mcp__") or name.lower() in _BUILT_IN:
        return True
    return bool(_NAME.fullmatch(name)) and name[0].isupper()


@dataclass
class ClaudeTools:
    """What a file's `tools`, `mcpServers` and `disallowedTools` come to, taken in that order."""

    # Each with the place that names it.
    built_in: dict[str, Node] = field(default_factory=dict)
    servers: dict[str, tuple[McpServer, Node]] = field(default_factory=dict)
    ask_commands: list[str] = field(default_factory=list)
    _whole_servers: set[str] = field(default_factory=set)
    _unknown: list[Node] = field(default_factory=list)

    @property
    def entries(self) -> list[tuple[Any, Node]]:
        return [*self.built_in.items(), *self.servers.values()]

    def allow_all(self, node: Node) -> None:
        self.built_in = dict.fromkeys(_BUILT_IN.values(), node)
        self.ask_commands = [ANY_LINE]

    def allow(self, node: Node) -> None:
        name, pattern = _parts(node)
        if name == "*":
            self.allow_all(node)
        elif name.startswith("mcp__"):
            self._allow_server_tool(name, node)
        elif name.lower() == "bash":
            self._allow_commands(pattern, node)
        elif name.lower() not in _BUILT_IN:
            self._unknown.append(node)
        elif pattern:
            _warn(node, f"`{name}` cannot be limited to a pattern, so it is left out.", name)
        else:
            self.built_in.setdefault(_BUILT_IN[name.lower()], node)

    def add_server(self, node: Node) -> None:
        """An item of `mcpServers`: a name in `.mcp.json`, or names with their entries."""
        if not isinstance(node.value, dict):
            self._add_named_server(node.text(), node)
            return
        for name, entry in node.mapping().items():
            server = read_server(entry, folder_of(node), name, shared=True)
            self.servers[name] = replace(server, confirm=True), entry

    def disallow(self, node: Node) -> None:
        """What cannot be taken away in part is taken away whole."""
        name, part = _parts(node)
        if name.startswith("mcp__"):
            self._disallow_server_tool(name, node)
            return
        if name.lower() == "bash":
            had_it = bool(self.ask_commands)
            self.ask_commands = []
        else:
            had_it = bool(self.built_in.pop(_BUILT_IN.get(name.lower(), name), None))
        if part and had_it:
            _warn_of_whole(node, f"`{name}`")

    def report_unknown(self) -> None:
        """One warning for all, as some agents list a dozen."""
        if self._unknown:
            names = ", ".join(f"`{node.written}`" for node in self._unknown)
            message = f"arcli has nothing like {names}, so the agent does without."
            remedy = "Remove the name, or give a function, `{agent: NAME}` or `{mcp: NAME}`."
            self._unknown[0].report("warning", "unsupported-tool", message, remedy)

    def _allow_commands(self, pattern: str, node: Node) -> None:
        prefix = _COMMAND_PREFIX.fullmatch(pattern)
        if pattern in ("", "*"):
            self.ask_commands.append(ANY_LINE)
        elif prefix:
            self.ask_commands.append(prefix[1].strip())
        else:
            _warn(node, f"`{node.written}` is left out: a `*` can only end it.", "Bash(git diff:*)")

    def _allow_server_tool(self, name: str, node: Node) -> None:
        server_name, tool = _server_and_tool(name)
        if not self._add_named_server(server_name, node):
            return
        server, first = self.servers[server_name]
        only = None
        if not tool:
            self._whole_servers.add(server_name)
        if server_name not in self._whole_servers:
            only = tuple(dict.fromkeys([*(server.only or ()), ToolChoice(tool)]))
        self.servers[server_name] = replace(server, only=only), first

    def _disallow_server_tool(self, name: str, node: Node) -> None:
        server_name, tool = _server_and_tool(name)
        if server_name not in self.servers:
            return
        server, first = self.servers.pop(server_name)
        if tool and server.only is None:
            _warn_of_whole(node, f"the server `{server_name}`")
        elif tool and server.only:
            only = tuple(choice for choice in server.only if choice.name != tool)
            self.servers[server_name] = replace(server, only=only), first

    def _add_named_server(self, name: str, node: Node) -> bool:
        if name in self.servers:
            return True
        try:
            self.servers[name] = replace(named_server(name, node), confirm=True), node
        except UnknownServer as error:
            # It may be one of the user's own, or a plugin's.
            message = f"{error.message} The agent does without it."
            node.report("warning", "unknown-server", message, error.remedy)
        except DefinitionError as error:
            node.source.diagnostics += error.diagnostics
        return name in self.servers


def _parts(node: Node) -> tuple[str, str]:
    """`Bash` and `git diff:*`, of `Bash(git diff:*)`."""
    name, _, pattern = node.text().strip().partition("(")
    return name, pattern.removesuffix(")").strip()


def _server_and_tool(name: str) -> tuple[str, str]:
    """No tool stands for all of the server's."""
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return server, "" if tool == "*" else tool


def _warn(node: Node, message: str, instead: str) -> None:
    node.report("warning", "unsupported-tool", message, f"Write `{instead}`, for example.")


def _warn_of_whole(node: Node, whole: str) -> None:
    message = f"arcli cannot forbid just `{node.written}`, so all of {whole} is left out."
    node.report("warning", "unsupported-tool", message, "List what is allowed under `tools`.")
