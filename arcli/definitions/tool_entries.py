"""The entries of an agent's `tools`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from arcli.agent.config import AgentTool
from arcli.core.errors import DefinitionError, SetupError
from arcli.core.node import Node
from arcli.core.text import suggest
from arcli.core.tool import Tool
from arcli.definitions import keys
from arcli.definitions.declared_entries import (
    HTTP_KEYS,
    PROCEDURE_KEYS,
    read_http_entry,
    read_procedure_entry,
)
from arcli.definitions.mcp_file import UnknownServer, is_in_user_config, named_server
from arcli.definitions.python_files import find_function
from arcli.runtime.toolset import built_in_tools
from arcli.tools.function import checked_name, tool
from arcli.tools.mcp.entry import MCP_SCHEMA, read_mcp, with_choices
from arcli.tools.mcp.server import McpServer

_COMMON = {
    "name": keys.text("The name that the model sees."),
    "description": keys.text("What the model is told about it."),
    "confirm": keys.switch("Ask the user before each call."),
    "parallel": keys.switch("Run calls that the model makes together side by side."),
}
_FUNCTION_KEYS = {
    "function": keys.text("FILE.py:function, package.module:function, or a built-in tool."),
    **_COMMON,
    "timeout": keys.duration("How long a call may take."),
    "sensitive": keys.switch("Flag the answer of any request that calls it."),
}
_AGENT_KEYS = {"agent": keys.text("Another agent's name or file."), **_COMMON}


@contextmanager
def reporting_at(node: Node, code: str) -> Iterator[None]:
    """Turn a failure into a problem at this node, so that reading can go on."""
    try:
        yield
    except DefinitionError as error:
        node.source.diagnostics += error.diagnostics
    except SetupError as error:
        node.error(code, error.message, error.remedy)


def read_function(node: Node) -> Any:
    """The function that a node names, or None after reporting why not."""
    with reporting_at(node, "function-not-found"):
        if node.text():
            return find_function(node.text(), keys.folder_of(node))
        return None
    return None


def read_tool(node: Node) -> Any:
    """An entry as `Agent.tools` takes it, or None after reporting why not."""
    if not isinstance(node.value, dict):
        return _function_tool(node, {})
    for kind, read in _READERS.items():
        if kind in node.children:
            return read(node)
    remedy = next(filter(None, (_misspelt(str(name)) for name in node.children)), None)
    first = str(next(iter(node.children), ""))
    if len(node.children) == 1 and first.endswith(".py"):
        remedy = f"Leave out the space after the colon: {first}:{node[first].text()}"
    message = f"A tool needs one of the keys {', '.join(_READERS)}."
    node.error("unknown-key", message, remedy or "Add one, or write FILE.py:function.")
    return None


def _misspelt(key: str) -> str | None:
    remedy = suggest(key, _READERS)
    if remedy.startswith("Did"):
        return remedy
    return None


def _read_function_entry(node: Node) -> Any:
    options = keys.read_keys(node, _FUNCTION_KEYS, "function")
    options.pop("function", None)
    return _function_tool(node["function"], options)


def _function_tool(node: Node, options: dict[str, Any]) -> Any:
    name = node.text()
    if not name or (name == "bash" and not options):
        return name or None
    if ":" not in name:
        return _built_in_tool(node, options)
    function = read_function(node)
    if function:
        with reporting_at(node, "bad-tool"):
            found = tool(function, **options)
            checked_name(found)  # Reads the signature now, to report on it here.
            return found
    return None


def _built_in_tool(node: Node, options: dict[str, Any]) -> Tool | str | None:
    name = node.text()
    if name not in built_in_tools():
        remedy = f"{suggest(name, built_in_tools())} A function of yours is FILE.py:{name}."
        node.error("unknown-tool", f"There is no built-in tool `{name}`.", remedy)
        return None
    options.pop("timeout", None)
    if not options:
        return name
    return adjust_built_in(name, **options)


def adjust_built_in(original: str, **changes: Any) -> Tool:
    """A built-in tool, with the name, the description or other fields that an author gave it."""
    built_in = built_in_tools()[original]
    adjusted = replace(built_in, **changes)
    settings = {}
    if adjusted.name != built_in.name:
        settings["tool"] = built_in.name
    if adjusted.description != built_in.description:
        settings["description"] = adjusted.description
    return replace(adjusted, settings=settings)


def _read_agent_entry(node: Node) -> AgentTool | None:
    options = keys.read_keys(node, _AGENT_KEYS, "agent")
    if options.get("agent"):
        return AgentTool(**options)
    return None


def _read_mcp_entry(node: Node) -> McpServer | None:
    written = node["mcp"]
    if not isinstance(written.value, str):
        return read_mcp(node, keys.folder_of(node))
    with reporting_at(written, "unknown-server"):
        try:
            return with_choices(named_server(written.value, written), node)
        except UnknownServer as error:
            if not is_in_user_config(node):
                raise
            # The assistant runs in every folder, and only some of them have the server.
            written.report("note", "unknown-server", error.message, error.remedy)
    return None


_READERS: dict[str, Callable[[Node], Any]] = {
    "function": _read_function_entry,
    "agent": _read_agent_entry,
    "mcp": _read_mcp_entry,
    "http": read_http_entry,
    "procedure": read_procedure_entry,
}

TOOL_SCHEMA = keys.text_or(
    keys.mapping_of(_FUNCTION_KEYS, ["function"]),
    keys.mapping_of(_AGENT_KEYS, ["agent"]),
    MCP_SCHEMA,
    keys.mapping_of(HTTP_KEYS, ["http", "name"]),
    keys.mapping_of(PROCEDURE_KEYS, ["procedure"]),
)
