"""The values that pass between nodes."""

from collections.abc import Mapping
from typing import Any

from arcli.core.errors import ArcliError
from arcli.core.schema import violations
from arcli.core.text import PLACEHOLDER, as_text
from arcli.teams.flow.graph import Flow, GraphNode, Values
from arcli.tools.contract import Properties
from arcli.tools.conversion import convert, fits

# A cycle that feeds a template its own result would otherwise fill the memory.
MAX_RENDERED_CHARACTERS = 10_000_000


class Variables:
    """What one run of a flow has produced so far. `stored` is plain data."""

    def __init__(self, flow: Flow, stored: Mapping[str, Values]) -> None:
        self._edges = flow.data_edges
        # By the id of the node that will read them. Without data edges, all are under "".
        self.stored = {reader: dict(values) for reader, values in stored.items()}

    def for_node(self, node: GraphNode) -> Values:
        if self._edges is None:
            return self.stored.get("", {})
        return self.stored.get(node.id, {})

    def pass_on(self, node: GraphNode, outputs: Values) -> None:
        if self._edges is None:
            self.stored.setdefault("", {}).update(outputs)
            return
        for edge in self._edges.get(node.id, ()):
            self.stored.setdefault(edge.destination, {})[edge.input] = outputs[edge.output]


def as_declared(values: Values, properties: Properties, role: str) -> dict[str, Any]:
    """Exactly the declared values, converted or at their defaults. `role` is input or output."""
    declared = {}
    for title, schema in properties.items():
        value = values.get(title)
        if value is None and "default" in schema:
            if title not in values or not fits(None, schema):
                value = schema["default"]
        elif title not in values:
            remedy = "Give it a `default`."
            if role == "input":
                remedy = "Give it a `default`, or a value from a node that runs before it."
            raise ArcliError(f"its {role} `{title}` has no value.", remedy)
        value = convert(value, schema)
        if not fits(value, schema):
            raise ArcliError(f"its {role} `{title}` does not fit: {violations(value, schema)[0]}.")
        declared[title] = value
    return declared


def render(template: str, inputs: Values) -> str:
    """Fill the placeholders in one pass, so that a value is never read as a template."""
    text = PLACEHOLDER.sub(lambda match: as_text(inputs[match[1]]), template)
    if len(text) > MAX_RENDERED_CHARACTERS:
        raise ArcliError(f"its text is longer than {MAX_RENDERED_CHARACTERS:,} characters.")
    return text
