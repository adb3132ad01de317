"""Contracts that a Python function, the user or an MCP server fulfils."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.core.errors import Refused, SetupError, ToolError
from arcli.core.frozen import frozen
from arcli.core.questions import ClientToolCalled
from arcli.core.schema import Schema, violations
from arcli.core.text import as_text
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.contract import Contract, DeclaredTool, object_schema
from arcli.tools.mcp.offered import ServerTools
from arcli.tools.mcp.server import McpServer
from arcli.tools.signature import read_signature

MOST_ANSWERS = 3

_SWITCHES = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


@frozen(kw_only=True)
class ServerTool(DeclaredTool):
    # None until one is bound.
    function: Callable[..., Any] | None = None

    def check_ready(self, env: Mapping[str, str]) -> None:
        if self.function is None:
            remedy = f"Define `{self.name}` in a Python file, and give that with --tools FILE.py."
            raise SetupError("No function is bound to it.", remedy)

    def check_signature(self) -> None:
        """Raise `SetupError` unless the function can be called with the declared inputs."""
        assert self.function
        schema = read_signature(self.function).schema
        kinds = [each.kind for each in inspect.signature(self.function).parameters.values()]
        unknown = [name for name in self.inputs if name not in schema["properties"]]
        unfilled = [name for name in schema.get("required", ()) if name not in self.inputs]
        if unfilled or (unknown and inspect.Parameter.VAR_KEYWORD not in kinds):
            raise SetupError(
                f"The function for `{self.name}` takes ({', '.join(schema['properties'])}), "
                f"but the tool's inputs are ({', '.join(self.inputs)}).",
                "Name each parameter exactly as its input is titled.",
            )

    def call(self, arguments: Arguments, context: ToolContext) -> Any:
        assert self.function
        signature = read_signature(self.function)
        # The annotations turn JSON into dates, enums and models.
        named = {k: v for k, v in arguments.items() if k in signature.schema["properties"]}
        for name in named.keys() - set(signature.schema.get("required", ())):
            # A null default stands for leaving the argument out.
            if named[name] is None and self.inputs[name].get("default") is None:
                del named[name]
        values = {**arguments, **signature.validate(named)}
        value = signature.call(values, context, self.timeout or context.timeout)
        return _checked(self, value)


@frozen(kw_only=True)
class ClientTool(DeclaredTool):
    """The calling program gives the result. If it does not, the user is asked for each output."""

    def call(self, arguments: Arguments, context: ToolContext) -> Any:
        value = context.run.request(ClientToolCalled(context.call.id, self.name, arguments))
        if isinstance(value, Exception):
            raise value
        if value is not None:
            return _checked(self, value)
        shown = ", ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in arguments.items())
        heading = f"The agent calls {self.name}({shown}). {self.description}".strip()
        answers = {}
        for name, schema in (self.outputs or {"result": {"type": "string"}}).items():
            answers[name] = self._ask(heading, name, schema, context)
            heading = ""
        if len(answers) == 1:
            return answers.popitem()[1]
        return answers

    def _ask(self, heading: str, name: str, schema: Schema, context: ToolContext) -> Any:
        question = f"What is `{name}` ({_hint(schema)})? {schema.get('description', '')}"
        for _ in range(MOST_ANSWERS):
            answer = context.ask(f"{heading}\n{question}".strip())
            if answer is None:
                raise Refused(f"Only the user can answer {self.name}, and nobody answered.")
            if not answer.strip() and "default" in schema:
                return schema["default"]
            for value in _readings(answer):
                problems = violations(value, schema)
                if not problems:
                    return value
            heading = f"That does not fit: {'; '.join(problems)}."
        raise ToolError(f"The user gave no `{name}` that fits {json.dumps(schema)}.")


def _checked(contract: Contract, value: Any) -> Any:
    """What Python code returned, as plain data that fits the declared outputs."""
    from pydantic_core import to_jsonable_python

    if type(value) is tuple and len(value) == len(contract.outputs) > 1:
        value = dict(zip(contract.outputs, value, strict=True))
    return contract.check_result(to_jsonable_python(value, fallback=str, bytes_mode="base64"))


def _hint(schema: Schema) -> str:
    kind = schema.get("type", "JSON")
    choices = schema.get("enum") or (kind if isinstance(kind, list) else [kind])
    hint = " or ".join(map(as_text, choices))
    if "default" in schema:
        hint += f"; default {json.dumps(schema['default'])}"
    return hint


def _readings(answer: str) -> list[Any]:
    """What typed text may mean, the plainest first."""
    word = answer.strip().lower()
    if word in _SWITCHES:
        return [answer, _SWITCHES[word]]
    try:
        return [answer, json.loads(answer)]
    except (ValueError, RecursionError):
        return [answer]


@frozen
class ContractedServer:
    """An MCP server, some of whose tools are held to a contract of the agent's."""

    server: McpServer
    # One for each of `server.only`, in its order.
    contracts: Sequence[Contract]

    @property
    def code(self) -> list[Path]:
        return self.server.code

    def open_tools(self, context: ToolContext) -> Sequence[Tool]:
        tools = self.server.open_tools(context)
        held = [_held_to(each, tool) for each, tool in zip(self.contracts, tools, strict=True)]
        return ServerTools(held, tools.instructions)


def _held_to(contract: Contract, tool: Tool) -> Tool:
    def validate(arguments: Arguments) -> Arguments:
        complete = contract.check_arguments(arguments)
        # A null default stands for leaving the argument out.
        complete = {k: v for k, v in complete.items() if v is not None or k in arguments}
        if tool.validate:
            return tool.validate(complete)
        return complete

    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        result = tool.run(arguments, context)
        if result.is_error or not contract.outputs:
            return result
        try:
            return contract.as_result(contract.check_text(result.text))
        except ToolError:
            # Structured content follows any text, on a line of its own.
            return contract.as_result(contract.check_text(result.text.rpartition("\n")[2]))

    if not contract.inputs:
        return replace(tool, run=run)
    offered = tool.parameters["properties"]
    inputs = {name: {**offered[name], **schema} for name, schema in contract.inputs.items()}
    parameters = {**tool.parameters, **object_schema(inputs)}
    return replace(tool, parameters=parameters, validate=validate, run=run)
