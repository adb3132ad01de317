"""Reading a function's signature and docstring into a schema, and calling it by that."""

import inspect
import re
import sys
from collections.abc import AsyncIterable, Callable, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

from arcli.core.errors import InvalidArguments, SetupError, describe
from arcli.core.frozen import frozen
from arcli.core.run import WaitTimeout
from arcli.core.schema import located
from arcli.core.tool import Arguments, RequestContext, ToolContext
from arcli.tools.time_limit import within

_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)+)", re.MULTILINE)
_GOOGLE_ENTRY = re.compile(r"^(\w+)(?: \(.*?\))?:\s*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_SPHINX_ENTRY = re.compile(r"^:param (?:\S+ )?(\w+):\s*(.*(?:\n[ \t]+.*)*)\n?", re.MULTILINE)


@frozen
class Signature:
    """What a function takes, as a schema for the model and a validator for its calls."""

    function: Callable[..., Any]
    name: str
    description: str
    schema: Mapping[str, Any]
    # A pydantic model with a field for each parameter, under that parameter's name as an alias.
    fields: Any
    context_parameters: tuple[str, ...]

    def validate(self, arguments: Arguments) -> Arguments:
        from pydantic import ValidationError

        try:
            checked = self.fields.model_validate(arguments)
        except ValidationError as error:
            raise InvalidArguments("; ".join(pydantic_problems(error))) from None
        aliases = {key: field.alias for key, field in self.fields.model_fields.items()}
        return {aliases[key]: value for key, value in checked}

    def call(self, arguments: Arguments, context: ToolContext, timeout: float | None) -> Any:
        values = {**arguments, **dict.fromkeys(self.context_parameters, context.request)}
        parameters = inspect.signature(self.function).parameters.values()
        positional = [values.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY]

        def work() -> Any:
            value = self.function(*positional, **values)
            if inspect.isgenerator(value):
                return list(value)
            return value

        try:
            value = within(timeout, work, self.function, context.run) if timeout else work()
            if inspect.isasyncgen(value):
                value = _gathered(value)
            if inspect.iscoroutine(value):
                value = context.run.wait_async(value, timeout)
        except WaitTimeout:
            raise TimeoutError(f"The tool gave no result within {timeout:g} s.") from None
        return value


def read_signature(function: Callable[..., Any]) -> Signature:
    try:
        hash(function)
    except TypeError:
        return _read_signature.__wrapped__(function)
    return _read_signature(function)


@lru_cache(maxsize=512)
def _read_signature(function: Callable[..., Any]) -> Signature:
    from pydantic import ConfigDict, PydanticUserError, create_model

    inner = getattr(function, "func", function)  # A `functools.partial` has no name of its own.
    name = getattr(inner, "__name__", type(inner).__name__)
    code = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner).__call__
    description, notes = _read_docstring(inspect.getdoc(inner) or inspect.getdoc(code) or "")
    fields: dict[str, Any] = {}
    contexts = []
    try:
        for parameter in inspect.signature(function).parameters.values():
            bound = parameter.name in getattr(function, "keywords", ())
            if bound or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            hint = _hint(parameter, code)
            if _is_context(hint):
                contexts.append(parameter.name)
            else:
                # Numbered fields, as a parameter may be called `json`, `schema` or `_id`.
                fields[f"field_{len(fields)}"] = _field(parameter, hint, notes.get(parameter.name))
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = json_schema(model)
    except (NameError, AttributeError, SyntaxError) as error:
        raise SetupError(
            f"`{name}` cannot be a tool, as an annotation cannot be read: {describe(error)}.",
            "Define or import its types at the top level of the file, outside `TYPE_CHECKING`.",
        ) from None
    except (TypeError, ValueError, PydanticUserError) as error:
        raise SetupError(
            f"`{name}` cannot be a tool: {first_sentence(error)}.",
            "Annotate its parameters with types that JSON can hold: str, int, float, bool, "
            "list, dict, Literal, an enum, a dataclass or a pydantic model.",
        ) from None
    return Signature(function, name, description, schema, model, tuple(contexts))


def _hint(parameter: inspect.Parameter, code: Any) -> Any:
    """Read alone, so that annotations that do not matter here need not resolve."""
    if parameter.annotation is parameter.empty:
        if parameter.name == "self":
            message = f"`{code.__qualname__}` is a method with no object."
            raise SetupError(message, "Take it from an instance of the class.")
        if parameter.name == "ctx":
            return RequestContext
        return Any
    module = vars(sys.modules.get(code.__module__, sys)) if inspect.isclass(code) else {}
    # `Context` is often imported only for type checkers.
    names = {"Context": RequestContext, **getattr(inspect.unwrap(code), "__globals__", module)}
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    return get_type_hints(holder, names, include_extras=True)["hint"]


def _field(parameter: inspect.Parameter, hint: Any, note: str | None) -> Any:
    """A parameter as `create_model` takes it."""
    from pydantic import Field
    from pydantic.fields import FieldInfo

    note = next((each for each in getattr(hint, "__metadata__", ()) if isinstance(each, str)), note)
    options: dict[str, Any] = {"alias": parameter.name, **({"description": note} if note else {})}
    if isinstance(parameter.default, FieldInfo):
        hint = Annotated[hint, parameter.default]
    elif parameter.default is not parameter.empty:
        options["default"] = parameter.default
    return hint, Field(**options)


def json_schema(kind: Any) -> Any:
    """A Python type's schema, with its own fields at the top even where it refers to itself."""
    from pydantic import TypeAdapter
    from pydantic.json_schema import GenerateJsonSchema

    class Quiet(GenerateJsonSchema):
        # A default that JSON cannot hold is left out, and still applies.
        ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    schema = plain_schema(TypeAdapter(kind).json_schema(schema_generator=Quiet))
    reference = schema.pop("$ref", None)
    if reference:
        schema |= schema["$defs"][reference.rpartition("/")[2]]
    return schema


def first_sentence(error: Exception) -> str:
    """pydantic goes on with advice for those who configure it."""
    return describe(error).splitlines()[0].partition(". ")[0].rstrip(".")


def plain_schema(schema: Any) -> Any:
    """Drop the titles that pydantic makes up, which cost tokens and say nothing."""
    if isinstance(schema, list):
        return [plain_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            plain[key] = {name: plain_schema(each) for name, each in value.items()}
        elif key != "title":
            plain[key] = value if key in ("default", "const", "enum") else plain_schema(value)
    return plain


def pydantic_problems(error: Any) -> list[str]:
    return [located(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:10]]


def _is_context(hint: Any) -> bool:
    kinds = (hint, *get_args(hint))
    return any(isinstance(kind, type) and RequestContext in kind.__mro__ for kind in kinds)


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and the notes on parameters in Google's or Sphinx's style."""
    from textwrap import dedent

    entries = _SPHINX_ENTRY.findall(text)
    for section in _SECTION.findall(text):
        entries += _GOOGLE_ENTRY.findall(dedent(section))
    description = _SECTION.sub("", _SPHINX_ENTRY.sub("", text)).strip()
    return description, {name: " ".join(note.split()) for name, note in entries}


async def _gathered(items: AsyncIterable[Any]) -> list[Any]:
    return [item async for item in items]
