"""Tools whose inputs and outputs are declared in a file, and enforced in both directions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from arcli.core.errors import InvalidArguments, SetupError, ToolError
from arcli.core.frozen import frozen
from arcli.core.schema import Schema, violations
from arcli.core.text import as_text
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.conversion import convert, fits

Properties = Mapping[str, Schema]


@frozen(kw_only=True)
class Contract:
    """What a tool is called, takes and gives. Whatever has no `default` is required."""

    name: str
    description: str = ""
    inputs: Properties = field(default_factory=dict)
    outputs: Properties = field(default_factory=dict)
    confirm: bool = False

    def check_arguments(self, arguments: Arguments) -> Arguments:
        """The arguments with their defaults. Raises `InvalidArguments`."""
        if not self._plainly_fit(arguments):
            problems = violations(dict(arguments), object_schema(self.inputs))
            if problems:
                raise InvalidArguments("; ".join(problems))
        return {
            name: _whole(arguments.get(name, schema.get("default")), schema)
            for name, schema in self.inputs.items()
        }

    def _plainly_fit(self, arguments: Arguments) -> bool:
        """The common case, which is quicker to settle one input at a time."""
        if arguments.keys() != self.inputs.keys():
            return False
        return all(fits(value, self.inputs[name]) for name, value in arguments.items())

    def check_result(self, value: Any) -> Any:
        """A lone output's value, or an object of just the declared outputs. Raises `ToolError`."""
        if not self.outputs:
            return value
        if len(self.outputs) == 1:
            ((name, schema),) = self.outputs.items()
            return self.check_output(name, self._unwrapped(value, name, schema))
        if not isinstance(value, dict):
            raise self._breach(f"it must be an object with {', '.join(self.outputs)}")
        return {name: self.check_output(name, value.get(name)) for name in self.outputs}

    def check_text(self, text: str) -> Any:
        """The same for a result that came as text, which may be JSON."""
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            data = text
        if not self.outputs:
            return text
        if len(self.outputs) == 1:
            ((name, schema),) = self.outputs.items()
            is_named = isinstance(data, dict) and name in data
            # To a lone text output, `42` or a whole JSON document is text too.
            if not is_named and violations(data, schema) and not violations(text, schema):
                return text
        return self.check_result(data)

    def as_result(self, value: Any) -> ToolResult:
        if value is None and not self.outputs:
            return ToolResult("Done.")
        return ToolResult(as_text(value))

    def _unwrapped(self, value: Any, name: str, schema: Schema) -> Any:
        """A lone output may come in an object, under its title."""
        if not isinstance(value, dict) or name not in value:
            return value
        if not fits(value, schema) or (len(value) == 1 and fits(value[name], schema)):
            return value[name]
        return value

    def check_output(self, name: str, value: Any) -> Any:
        """One output's value, or its default. Raises `ToolError`."""
        schema = self.outputs[name]
        if fits(value, schema):
            return _whole(value, schema)
        if value is None and "default" in schema:
            return schema["default"]
        # The value is left out, or the error would hand the model what the contract keeps back.
        found = "missing"
        if value is not None:
            found = f"a Python {type(value).__name__} that does not fit"
        raise self._breach(f"`{name}` must fit {json.dumps(schema)}, and is {found}")

    def _breach(self, problem: str) -> ToolError:
        return ToolError(f"The result of {self.name} breaks its declared outputs: {problem}.")


@frozen(kw_only=True)
class DeclaredTool(Contract):
    """A contract with a way to fulfil it. It is a toolbox of one tool."""

    timeout: float | None = None
    sensitive: bool = False
    parallel: bool = False
    # A flow's node calls it. Its outputs are converted to their types, and keep them in the result.
    in_flow: bool = False

    @property
    def gives_plain_text(self) -> bool:
        """Whether its one output is always text. In a flow, any other result is JSON."""
        return [schema.get("type") for schema in self.outputs.values()] == ["string"]

    def check_output(self, name: str, value: Any) -> Any:
        if self.in_flow and value is not None:
            value = convert(value, self.outputs[name])
        return super().check_output(name, value)

    def as_result(self, value: Any) -> ToolResult:
        if self.in_flow and self.outputs and not self.gives_plain_text:
            return ToolResult(json.dumps(value, ensure_ascii=False))
        return super().as_result(value)

    def call(self, arguments: Arguments, context: ToolContext) -> Any:
        """Do the work, and give its result once that has passed `check_result`."""
        raise NotImplementedError

    def check_ready(self, env: Mapping[str, str]) -> None:
        """Raise `SetupError` for what a call would need and lacks. Nothing is contacted."""

    def open_tools(self, context: ToolContext) -> Sequence[Tool]:
        try:
            self.check_ready(context.env)
        except SetupError as error:
            raise SetupError(f"The tool `{self.name}`: {error.message}", error.remedy) from None
        return [
            Tool(
                self.name,
                self.description,
                object_schema(self.inputs),
                lambda arguments, context: self.as_result(self.call(arguments, context)),
                validate=self.check_arguments,
                confirm=self.confirm,
                sensitive=self.sensitive,
                parallel=self.parallel,
            )
        ]


def object_schema(properties: Properties) -> Schema:
    # A `$ref` starts at the root, so the definitions that it names move there.
    definitions = {k: v for each in properties.values() for k, v in each.get("$defs", {}).items()}
    schema = {
        "type": "object",
        "properties": {
            name: {keyword: value for keyword, value in schema.items() if keyword != "$defs"}
            for name, schema in properties.items()
        },
        "required": [name for name, schema in properties.items() if "default" not in schema],
        "additionalProperties": False,
    }
    if definitions:
        schema["$defs"] = definitions
    return schema


def _whole(value: Any, schema: Schema) -> Any:
    """JSON Schema counts 2.0 as an integer. A URL or a database does not."""
    if isinstance(value, float) and schema.get("type") == "integer":
        return int(value)
    return value
