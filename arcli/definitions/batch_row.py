"""From the cells of a table's row, or the keys of a JSON object, to a request."""

import json
import re
from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

from arcli.agent.shapes import Shape, json_types
from arcli.core.errors import SetupError
from arcli.core.frozen import frozen
from arcli.core.text import as_text

OWN_COLUMNS = ("message", "inputs", "id")

_THOUSANDS_OR_FRACTION = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@frozen
class Row:
    line: int
    message: str = ""
    inputs: dict[str, Any] = field(default_factory=dict)
    id: Any = None
    # The columns that are neither an input nor the batch's own.
    spare: tuple[str, ...] = ()
    # Why the row cannot be used.
    problem: str = ""
    # A line of JSON as it was written, by which a journal of format 1 knows it.
    text: str = ""

    @property
    def content(self) -> str:
        """Equal for two rows that ask the same, wherever they stand and however they are spelt."""
        return json.dumps([self.id, self.message, self.inputs], sort_keys=True)


class Columns:
    """What each column means to one agent. Its inputs win over the batch's own columns."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._loosely = {_loose(name): name for name in (*OWN_COLUMNS, *shape.properties)}

    def meaning(self, column: str) -> str | None:
        """The input or own column that this names, in any letter case: `Order ID` is `order_id`."""
        if column in self.shape.properties:
            return column
        if column in OWN_COLUMNS:
            return column
        return self._loosely.get(_loose(column))

    def row(self, line: int, cells: Mapping[str, Any], *, separator: str = "") -> Row:
        """An empty cell is None. `separator` is that of CSV, whose other cells are all text."""
        own: dict[str, Any] = {}
        given: dict[str, Any] = {}
        spare = []
        for column, value in cells.items():
            name = self.meaning(column)
            if name is None or (name != column and name in cells):
                spare.append(column)
            elif name in self.shape.properties:
                given[name] = value
            else:
                own[name] = value
        row = Row(line, id=given.get("id", own.get("id")), spare=tuple(spare))
        message = own.get("message")
        nested = own.get("inputs")
        if isinstance(message, dict | list) or not isinstance(nested, dict | None):
            return replace(row, problem="`message` must be text, and `inputs` an object.")
        try:
            inputs = self._typed({**(nested or {}), **given}, separator)
        except SetupError as error:
            return replace(row, problem=str(error))
        if message is not None:
            return replace(row, message=as_text(message), inputs=inputs)
        # Where the inputs are the request, a message is only an addition.
        has_required_input = len(self.shape.missing(inputs)) < len(self.shape.missing({}))
        if "message" in own and not has_required_input:
            return replace(row, problem="The row's `message` is empty.")
        if spare and not inputs:
            return replace(row, problem="The row has no `message` and no input.")
        return replace(row, inputs=inputs)

    def _typed(self, values: Mapping[str, Any], separator: str) -> dict[str, Any]:
        """As their declared types, without the empty ones, so that those take their defaults."""
        typed = {}
        for name, value in values.items():
            kinds = json_types(self.shape.properties.get(name, {}), self.shape.schema)
            if isinstance(value, str) and kinds and "string" not in kinds:
                if not value.strip():
                    continue
                # Semicolons are used where a comma is the decimal sign.
                if "number" not in kinds or separator == ";":
                    _refuse_if_ambiguous(name, value)
                value = self.shape.convert_input(name, value)
            if value is None:
                is_required = name in self.shape.missing({})
                if "null" not in kinds or (separator and not is_required):
                    continue
            typed[name] = _as_number_or_text(value, set(kinds) - {"null"})
        return typed


def _refuse_if_ambiguous(name: str, text: str) -> None:
    if _THOUSANDS_OR_FRACTION.fullmatch(text.strip()):
        message = f"The input `{name}` is {text}, whose point may separate thousands or a fraction."
        raise SetupError(
            message, "Write thousands without one, and a fraction with a fourth digit."
        )


def _as_number_or_text(value: Any, kinds: set[str]) -> Any:
    """Tables export 3 as 3.0 where a column has gaps, and a postcode as a number."""
    if type(value) is float and value.is_integer() and kinds == {"integer"}:
        return int(value)
    if type(value) in (int, float) and kinds == {"string"}:
        return str(value)
    return value


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())
