"""A node's inputs and outputs: inferred from what it does, and refined by what it declares."""

from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.text import suggest
from arcli.definitions.agentspec.properties import read_properties
from arcli.tools.contract import Properties
from arcli.tools.conversion import can_convert, describe_type


def declared(node: Node) -> dict[str, Schema]:
    return read_properties(node, typed=False)


def title_node(properties: Node, title: str) -> Node:
    """Where a title is declared, or else the list or the component that would hold it."""
    for item in properties.items():
        if item["title"].written == title:
            return item["title"]
    return properties.key or properties


def refined(node: Node, inferred: Properties, owner: str) -> dict[str, Schema]:
    """`node` is a list of inputs or outputs. `owner` words where the inferred ones come from."""
    properties = dict(inferred)
    is_input = node.key is not None and node.key.written == "inputs"
    role = "input" if is_input else "output"
    own = declared(node)
    for title, schema in own.items():
        if title not in inferred:
            remedy = suggest(title, inferred) or "Remove it."
            message = f"There is no {role} `{title}` in {owner}."
            title_node(node, title).error("unknown-property", message, remedy)
            continue
        source = schema if is_input else inferred[title]
        target = inferred[title] if is_input else schema
        if not can_convert(source, target):
            message = (
                f"The {role} `{title}` is {describe_type(schema)} here, "
                f"but {describe_type(inferred[title])} in {owner}."
            )
            title_node(node, title).error("type-mismatch", message, "Give both the same type.")
        properties[title] = schema
        if "default" in inferred[title] and "default" not in schema:
            properties[title] = {**schema, "default": inferred[title]["default"]}
    return properties
