"""The components in an agent's `tools`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from arcli.agent.config import AgentTool
from arcli.core.errors import DefinitionError, SetupError
from arcli.core.model import RetryPolicy
from arcli.core.node import Node
from arcli.core.text import nearest, suggest
from arcli.core.tool import Tool
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.kinds import kind_of, own_settings
from arcli.definitions.agentspec.mcp import read_mcp_tool
from arcli.definitions.agentspec.models import read_retry
from arcli.definitions.agentspec.tool_fields import read_contract, read_headers
from arcli.definitions.declared_entries import SPEC_FIELDS, check_http, check_identifier, note_needs
from arcli.definitions.keys import folder_of
from arcli.definitions.python_files import find_function
from arcli.definitions.tool_entries import adjust_built_in, reporting_at
from arcli.runtime.toolset import built_in_tools
from arcli.tools.contract_kinds import ClientTool, ServerTool
from arcli.tools.function import FunctionTool
from arcli.tools.http import HttpTool
from arcli.tools.procedure import ProcedureTool

PROCEDURE_TYPE = "plsql_exec"
AGENT_TYPE = "arcli_agent"

_PROCEDURE_PARTS = ("schema", "package", "procedure")


def read_tool(node: Node, functions: Mapping[str, Any]) -> Any:
    """An entry for `Agent.tools`, or None after reporting why not."""
    match kind_of(node, kinds.TOOLS):
        case "ServerTool":
            return _server_tool(node, functions)
        case "ClientTool":
            return ClientTool(**vars(read_contract(node)))
        case "RemoteTool":
            return read_request(node)
        case "BuiltinTool" if node["tool_type"].text() == PROCEDURE_TYPE:
            return _procedure(node)
        case "BuiltinTool" if node["tool_type"].text() == AGENT_TYPE:
            return _agent_tool(node)
        case "BuiltinTool":
            return _file_tool(node)
        case "MCPTool":
            return read_mcp_tool(node)
    return None


def _common(node: Node) -> dict[str, Any]:
    own = own_settings(node)
    return {
        **vars(read_contract(node)),
        "timeout": own["timeout"].duration() or None,
        "sensitive": own["sensitive"].boolean(),
        "parallel": own["parallel"].boolean(),
    }


def _server_tool(node: Node, functions: Mapping[str, Any]) -> ServerTool:
    tool = ServerTool(**_common(node))
    name = tool.name.replace("-", "_")
    function = functions.get(node["name"].text()) or functions.get(name)
    remedy = f"Define `{name}({', '.join(tool.inputs)})` in a file, and give it with --tools."
    reference = own_settings(node)["function"].text()
    if function is None and reference:
        try:
            function = find_function(reference, folder_of(node))
        except DefinitionError as error:
            node.source.diagnostics += error.diagnostics
        except SetupError as error:  # No error in the file, which may come from another machine.
            remedy = f"Its `metadata` names {reference}: {error.message} {remedy}"
    if function is None:
        meant = nearest(name, functions)
        if meant:
            remedy = f"The --tools file has `{meant}`. The names must be the same."
        node["name"].report("note", "needs-function", f"A run needs a function `{name}`.", remedy)
        return tool
    given = function if isinstance(function, FunctionTool) else FunctionTool(function)
    tool = replace(
        tool,
        function=given.function,
        confirm=tool.confirm or given.confirm,
        sensitive=tool.sensitive or given.sensitive,
        timeout=tool.timeout or given.timeout,
        parallel=tool.parallel or given.parallel,
    )
    with reporting_at(node["name"], "bad-tool"):
        tool.check_signature()
    return tool


def read_request(node: Node) -> HttpTool:
    """A `RemoteTool` or an `ApiNode`."""
    retry, timeout = read_retry(node["retry_policy"], RetryPolicy(retries=0))
    headers, sensitive_headers = read_headers(node)
    tool = HttpTool(
        **_common(node),
        url=node["url"].text().strip(),
        method=node["http_method"].text("GET"),
        query={name: child.value for name, child in node["query_params"].mapping().items()},
        headers=headers,
        sensitive_headers=sensitive_headers,
        body=node["data"].value,
        allow=node["url_allow_list"].texts() if node["url_allow_list"].given else None,
        retry=retry,
    )
    tool = replace(tool, timeout=timeout or tool.timeout)
    if not node["inputs"].given:
        tool = replace(tool, inputs={name: {"type": "string"} for name in tool.slots})
    fields = {**SPEC_FIELDS, "sensitive_headers": "sensitive_headers", "allow": "url_allow_list"}
    check_http(tool, {name: node[field] for name, field in fields.items()})
    return tool


def _procedure(node: Node) -> ProcedureTool:
    settings = node["configuration"]
    settings.mapping(required=["procedure_name"])
    kinds.warn_of_unknown(settings, [f"{part}_name" for part in _PROCEDURE_PARTS], "Remove it.")
    names = {part: settings[f"{part}_name"] for part in _PROCEDURE_PARTS}
    titles = [item["title"] for item in (*node["inputs"].items(), *node["outputs"].items())]
    for each in (*names.values(), *titles):
        check_identifier(each.text(), each)
    tool = ProcedureTool(**_common(node), **{part: each.text() for part, each in names.items()})  # type: ignore[arg-type]
    note_needs(tool, node["tool_type"], "needs-database")
    return tool


def _agent_tool(node: Node) -> AgentTool | None:
    """Another agent, whose inputs are the tool's."""
    node["configuration"].mapping(["agent"], required=["agent"])
    other = node["configuration"]["agent"].text()
    contract = read_contract(node)
    if not other:
        return None
    parallel = own_settings(node)["parallel"].boolean()
    return AgentTool(other, contract.name, contract.description, contract.confirm, parallel)


def _file_tool(node: Node) -> Tool | None:
    """One of arcli's own tools, whose inputs are fixed."""
    kind = node["tool_type"].text()
    contract = read_contract(node)
    tool = built_in_tools().get(kind)
    if tool is None:
        if kind:
            message = f"arcli has no built-in tool of the type `{kind}`."
            known = [PROCEDURE_TYPE, AGENT_TYPE, *built_in_tools()]
            if nearest(kind, known):
                node["tool_type"].error("unknown-tool", message, suggest(kind, known))
            else:
                # Each runtime defines its own types, so the file may well be right.
                node["tool_type"].report("note", "needs-runtime", message, suggest(kind, known))
        return None
    return adjust_built_in(
        kind,
        name=contract.name,
        description=contract.description or tool.description,
        confirm=contract.confirm or tool.confirm,
        sensitive=own_settings(node)["sensitive"].boolean(),
    )
