"""An entry of `Agent.tools`, as a tool or toolbox component."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentConfig, AgentTool
from arcli.core.frozen import frozen
from arcli.core.tool import Tool
from arcli.definitions.agentspec.model_writer import Json, component, write_retry
from arcli.definitions.agentspec.properties import fields_of, write_properties
from arcli.definitions.agentspec.tools import AGENT_TYPE, PROCEDURE_TYPE
from arcli.definitions.discovery import agents_in
from arcli.definitions.python_files import user_code
from arcli.runtime.delegation import tool_name
from arcli.runtime.toolset import built_in_tools
from arcli.tools.contract import DeclaredTool
from arcli.tools.function import FunctionTool
from arcli.tools.http import HttpTool, is_secret_header
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import HttpTransport, StdioTransport
from arcli.tools.procedure import ProcedureTool
from arcli.tools.variables import VARIABLE


@frozen
class ToolWriter:
    # Where the document will lie, which is where its relative paths start.
    folder: Path
    lost: list[str]

    def write(self, entry: Any) -> Json | None:
        if isinstance(entry, str):
            entry = built_in_tools().get(entry, entry)
        if isinstance(entry, HttpTool):
            return self._remote(entry)
        if isinstance(entry, ProcedureTool):
            names = {f"{k}_name": getattr(entry, k) for k in ("schema", "package", "procedure")}
            settings = {key: name for key, name in names.items() if name}
            return _declared("BuiltinTool", entry, tool_type=PROCEDURE_TYPE, configuration=settings)
        if isinstance(entry, McpServer):
            return self._toolbox(entry)
        if isinstance(entry, AgentConfig | AgentTool):
            return self._agent(entry if isinstance(entry, AgentTool) else AgentTool(entry))
        if isinstance(entry, Tool):
            for kind, built_in in built_in_tools().items():
                if built_in.run is entry.run:
                    self.lost.append(f"tool {entry.name}: only arcli has this built-in tool")
                    return _plain("BuiltinTool", entry, {}, tool_type=kind, executor_name="arcli")
        elif callable(entry):
            return self._function(entry if isinstance(entry, FunctionTool) else FunctionTool(entry))
        name = getattr(entry, "name", entry)
        self.lost.append(f"tool {name}: left out, as no file can say it")
        return None

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.folder.resolve())).as_posix()

    def reference(self, function: Any) -> str | None:
        """Only a function at the top of its module can be found again by name."""
        if not inspect.isfunction(function) or "<" in function.__qualname__:
            return None
        file = Path(inspect.getfile(inspect.unwrap(function))).resolve()
        place = self.relative(file) if file in user_code() else function.__module__
        return f"{place}:{function.__qualname__}"

    def _function(self, given: FunctionTool[..., Any]) -> Json:
        tool = given.as_tool
        reference = self.reference(inspect.unwrap(given.function))
        found = f"arcli finds {reference} again" if reference else "give it with --tools"
        self.lost.append(f"tool {tool.name}: its code is not included; {found}")
        own = {"function": reference, "timeout": given.timeout, "parallel": given.parallel}
        return _plain("ServerTool", tool, own)

    def _agent(self, entry: AgentTool) -> Json | None:
        other = entry.agent
        name = entry.name or (other if isinstance(other, str) else tool_name(other))
        if isinstance(other, str) or not other.path:
            found = []
        else:
            found = [each for each in agents_in(other.path) if each.name == other.name]
        if len(found) != 1:
            self.lost.append(f"tool {name}: left out, as its agent cannot be named by a file")
            return None
        place = self.relative(found[0].path.resolve())
        if found[0].member:
            place += f":{found[0].member}"
        self.lost.append(f"tool {name}: only arcli runs the agent in {place} as a tool")
        return component(
            "BuiltinTool",
            name,
            {"parallel": entry.parallel},
            description=entry.description or None,
            requires_confirmation=entry.confirm or None,
            tool_type=AGENT_TYPE,
            executor_name="arcli",
            configuration={"agent": place},
        )

    def _remote(self, tool: HttpTool) -> Json:
        written = _declared(
            "RemoteTool",
            tool,
            url=tool.url,
            http_method=tool.method.upper(),
            query_params=dict(tool.query) or None,
            **_headers({**tool.headers, **tool.sensitive_headers}),
            data=tool.body,
            url_allow_list=None if tool.allow is None else list(tool.allow),
            retry_policy=write_retry(tool.retry, tool.timeout) if tool.retry.retries else None,
        )
        self._note_variables(f"tool {tool.name}", written)
        return written

    def _toolbox(self, server: McpServer) -> Json:
        chosen = None if server.only is None else [each.name for each in server.only]
        asked = [] if isinstance(server.confirm, bool) else list(server.confirm)
        own: Json = {"prefix": server.prefix, "confirm": asked if chosen is None else None}
        if own["prefix"]:
            self.lost.append(f"MCP server: only arcli applies the prefix {server.prefix}")
        if own["confirm"]:
            self.lost.append(f"MCP server: only arcli asks before {', '.join(asked)}; add `only`")
        transport = self._transport(server.transport)
        transport["session_parameters"] = {"read_timeout_seconds": server.timeout}
        self._note_variables("MCP server", transport)
        return component(
            "MCPToolBox",
            "mcp",
            own,
            client_transport=transport,
            tool_filter=chosen
            and [
                component("MCPToolSpec", name, requires_confirmation=True)
                if name in asked
                else name
                for name in chosen
            ],
            requires_confirmation=server.confirm is True or None,
        )

    def _transport(self, transport: StdioTransport | HttpTransport) -> Json:
        if isinstance(transport, StdioTransport):
            return component(
                "StdioTransport",
                "transport",
                command=transport.command,
                args=list(transport.args),
                env=dict(transport.env) or None,
                cwd=transport.cwd and self.relative(transport.cwd),
            )
        paths = {name: getattr(transport, name) for name in ("cert_file", "key_file", "ca_file")}
        files = {name: str(path) for name, path in paths.items() if path}
        if files and len(files) < len(paths):
            self.lost.append(f"MCP server: {', '.join(files)}; Agent Spec takes all three or none")
            files = {}
        kind = f"{'SSE' if transport.sse else 'StreamableHTTP'}{'mTLS' if files else ''}Transport"
        return component(
            kind, "transport", url=transport.url, **_headers(transport.headers), **files
        )

    def _note_variables(self, subject: str, written: Json) -> None:
        names = sorted({name for name, _ in VARIABLE.findall(str(written))})
        if names:
            self.lost.append(f"{subject}: only arcli reads {', '.join(names)} from the environment")


def _headers(headers: Mapping[str, str]) -> Json:
    sensitive = {name: value for name, value in headers.items() if is_secret_header(name, value)}
    plain = {name: value for name, value in headers.items() if name not in sensitive}
    return {"headers": plain or None, "sensitive_headers": sensitive or None}


def _declared(kind: str, tool: DeclaredTool, **fields: Any) -> Json:
    return component(
        kind,
        tool.name,
        {"timeout": tool.timeout, "sensitive": tool.sensitive, "parallel": tool.parallel},
        description=tool.description or None,
        inputs=write_properties(tool.inputs),
        outputs=write_properties(tool.outputs),
        requires_confirmation=tool.confirm or None,
        **fields,
    )


def _plain(kind: str, tool: Tool, own: Json, **fields: Any) -> Json:
    return component(
        kind,
        tool.name,
        {**own, "sensitive": tool.sensitive},
        description=tool.description or None,
        inputs=write_properties(fields_of(tool.parameters)),
        outputs=[],
        requires_confirmation=tool.confirm or None,
        **fields,
    )
