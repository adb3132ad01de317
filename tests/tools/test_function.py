import asyncio
import functools
import threading
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import Field

from arcli import SetupError, tool
from arcli.core.run import Run
from arcli.core.tool import ToolContext


def run(function, agent_timeout=None, **arguments):
    made = tool(function).as_tool
    context = ToolContext(Run(), Path(), Path(), {}, timeout=agent_timeout)
    return made.run(made.validate(arguments), context).text


class Size(Enum):
    SMALL = "small"


@dataclass
class Address:
    title: str


def order(
    item: str,
    /,
    count: Annotated[int, Field(ge=1, description="How many.")],
    size: Size,
    to: Address,
    tags: list[str],
    speed: Literal["slow", "fast"] = "slow",
    json: bool = False,
):
    """Place an order.

    Args:
        item: What to buy,
            by name.
    """
    return {"item": item, "size": size.name, "to": to, "count": count, "speed": speed}


def test_the_signature_and_docstring_are_the_schema():
    made = tool(order).as_tool
    properties = made.parameters["properties"]
    assert (made.name, made.description) == ("order", "Place an order.")
    assert made.parameters["required"] == ["item", "count", "size", "to", "tags"]
    assert properties["item"] == {"type": "string", "description": "What to buy, by name."}
    assert properties["count"] == {"type": "integer", "minimum": 1, "description": "How many."}
    assert properties["speed"]["enum"] == ["slow", "fast"]
    assert properties["json"] == {"type": "boolean", "default": False}
    assert made.parameters["$defs"]["Address"]["properties"] == {"title": {"type": "string"}}


def test_arguments_arrive_as_their_types_and_the_result_goes_back_as_json():
    result = run(order, item="tea", count="2", size="small", to={"title": "home"}, tags=[])
    assert result == '{"item":"tea","size":"SMALL","to":{"title":"home"},"count":2,"speed":"slow"}'


def test_a_decorated_function_can_still_be_called():
    @tool(name="twice", confirm=True)
    def double(n: int) -> int:
        """:param n: The number."""
        return 2 * n

    assert double(4) == 8
    assert (double.as_tool.name, double.as_tool.confirm) == ("twice", True)
    assert double.as_tool.parameters["properties"]["n"]["description"] == "The number."


def test_what_a_partial_binds_is_hidden_from_the_model():
    def query(sql: str, database: str):
        return database

    bound = functools.partial(query, database="main")
    assert list(tool(bound).as_tool.parameters["properties"]) == ["sql"]
    assert run(bound, sql="x") == "main"


def test_a_type_that_json_cannot_hold_is_explained():
    def wait(event: threading.Event):
        pass

    with pytest.raises(SetupError, match="`wait` cannot be a tool"):
        _ = tool(wait).as_tool


def test_a_function_that_overruns_is_given_up():
    release = threading.Event()
    with pytest.raises(TimeoutError, match=r"within 0\.05 s"):
        run(lambda: release.wait(30), agent_timeout=0.05)
    release.set()


def test_a_coroutine_that_overruns_is_cancelled():
    cancelled = threading.Event()

    async def forever():
        try:
            await asyncio.sleep(30)
        finally:
            cancelled.set()

    with pytest.raises(TimeoutError, match="no result within"):
        run(tool(forever, timeout=0.5))
    assert cancelled.wait(10)


def test_a_parameter_is_described_by_a_field_as_its_default_or_by_annotated_text():
    def page(query: Annotated[str, "What to find."], size: int = Field(3, ge=1, description="N")):
        return size

    assert tool(page).as_tool.parameters["properties"] == {
        "query": {"type": "string", "description": "What to find."},
        "size": {"type": "integer", "default": 3, "minimum": 1, "description": "N"},
    }
    assert run(page, query="q") == "3"


def test_only_the_annotations_that_the_model_sees_need_resolve():
    def where(size: "Size", context: "Context | None", ctx) -> "Unknown":  # noqa: F821
        return size.name

    def lost(size: "Unknown"): ...  # noqa: F821

    assert list(tool(where).as_tool.parameters["properties"]) == ["size"]
    assert run(where, size="small") == "SMALL"
    with pytest.raises(SetupError, match="outside `TYPE_CHECKING`"):
        run(lost)


def test_methods_callable_objects_and_classes():
    class Shop:
        stock = 7

        @tool(name="stock")
        def count(self, less: int):
            return self.stock - less

        def __call__(self, size: Size):
            """Find a size."""

    assert (run(Shop().count, less=2), Shop().count(1)) == ("5", 6)
    assert tool(Shop()).as_tool.description == "Find a size."
    assert tool(Address).as_tool.parameters["properties"]["title"] == {"type": "string"}
    with pytest.raises(SetupError, match="a method with no object"):
        run(Shop.count)


@pytest.mark.filterwarnings("error")
def test_a_default_that_json_cannot_hold_still_applies():
    unset = object()
    assert run(lambda value=unset: value is unset) == "true"


def test_generators_are_gathered_within_the_timeout():
    async def pages():
        yield "a"
        yield "b"

    def stuck():
        yield released.wait(30)

    released = threading.Event()
    assert run(pages) == '["a","b"]'
    with pytest.raises(TimeoutError):
        run(stuck, 0.01)
    released.set()


def test_an_async_tool_that_exits_leaves_the_loop_running():
    async def leave():
        raise SystemExit(3)

    async def stay():
        return "here"

    with pytest.raises(RuntimeError, match="SystemExit: 3"):
        run(leave, 30)
    assert run(stay, 30) == "here"
