"""Plain typed functions as tools."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from arcli.core.frozen import frozen
from arcli.core.images import Image, image_label, media_type_of
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.signature import read_signature

P = ParamSpec("P")
R = TypeVar("R")

_PLAIN = (str, int, float, bool, "str", "int", "float", "bool")


@frozen
class FunctionTool(Generic[P, R]):
    """A function with its options as a tool. It can still be called as the function."""

    function: Callable[P, R]
    name: str | None = None
    description: str | None = None
    confirm: bool = False
    timeout: float | None = None
    sensitive: bool = False
    parallel: bool = False

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "FunctionTool[..., R]":
        """A decorated method is bound to its object, as a plain one is."""
        if instance is None or not inspect.isfunction(self.function):
            return self
        return replace(self, function=MethodType(self.function, instance))

    @cached_property
    def as_tool(self) -> Tool:
        signature = read_signature(self.function)

        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            value = signature.call(arguments, context, self.timeout or context.timeout)
            return _as_result(value)

        return Tool(
            self.name or signature.name,
            self.description or signature.description,
            signature.schema,
            run,
            validate=signature.validate,
            confirm=self.confirm,
            sensitive=self.sensitive,
            parallel=self.parallel,
        )


@overload
def tool(
    function: Callable[P, R],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    confirm: bool = False,
    timeout: float | None = None,
    sensitive: bool = False,
    parallel: bool = False,
) -> FunctionTool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    confirm: bool = False,
    timeout: float | None = None,
    sensitive: bool = False,
    parallel: bool = False,
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Give a function options as a tool, directly or as a decorator.

    `confirm` asks the user before each call, `timeout` is in seconds, and `sensitive` flags the
    answer of any request that calls it. With `parallel`, calls that the model makes together run
    side by side, each on a thread.
    """
    if function is None:
        return lambda decorated: tool(decorated, **options)
    if isinstance(function, FunctionTool):
        return replace(function, **options)
    return FunctionTool(function, **options)


def checked_name(entry: FunctionTool[..., Any]) -> str:
    """The tool's name, or `SetupError` if it cannot be one. Plain functions need no pydantic."""
    if inspect.isfunction(entry.function) and all(
        each.annotation in _PLAIN
        and (each.default is each.empty or isinstance(each.default, str | int | float | None))
        for each in inspect.signature(entry.function).parameters.values()
    ):
        return entry.name or entry.function.__name__
    return entry.as_tool.name


def _as_result(value: Any) -> ToolResult:
    """A function may return an image, or a list that holds images among its text."""
    items = value if isinstance(value, list | tuple) else [value]
    if not any(map(_is_image, items)):
        return ToolResult(result_text(value))
    texts = []
    images = []
    for item in items:
        if isinstance(item, Image):
            images.append(item)
        elif _is_image(item):
            images.append(Image.from_bytes(item))
        else:
            texts.append(result_text(item))
    texts = texts or [f"[{image_label(image)}]" for image in images]
    return ToolResult("\n".join(texts), images=tuple(images))


def _is_image(value: Any) -> bool:
    return isinstance(value, Image) or (isinstance(value, bytes) and bool(media_type_of(value)))


def result_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return "Done."
    from pydantic_core import to_json

    return to_json(value, fallback=str, bytes_mode="base64").decode()
