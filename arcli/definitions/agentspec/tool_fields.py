"""The fields that several kinds of tool have in common."""

from arcli.core.node import Node
from arcli.core.text import as_text
from arcli.definitions.agentspec.kinds import REFERENCE
from arcli.definitions.agentspec.properties import read_properties
from arcli.tools.contract import Contract
from arcli.tools.names import provider_name


def read_contract(node: Node, *, safe_name: bool = True) -> Contract:
    """With `safe_name`, a name such as "Get weather" becomes one that providers accept."""
    name = node["name"].text("tool")
    typed = node["component_type"].written != "ApiNode"
    return Contract(
        name=provider_name(name) if safe_name else name,
        description=node["description"].text(),
        inputs=read_properties(node["inputs"], typed=typed),
        outputs=read_properties(node["outputs"], typed=typed),
        confirm=node["requires_confirmation"].boolean(),
    )


def read_pairs(node: Node) -> dict[str, str]:
    if REFERENCE in node.children:
        return {}
    if node.given and not isinstance(node.value, dict):
        # Not `expected`, which would quote what may be a key.
        node.error("wrong-type", "This must be a mapping of names to values.", "Add the names.")
        return {}
    entries = node.mapping().items()
    return {name: item.written or as_text(item.value) for name, item in entries if item.given}


def read_headers(node: Node) -> tuple[dict[str, str], dict[str, str]]:
    """The plain headers and the sensitive ones."""
    plain = read_pairs(node["headers"])
    sensitive = read_pairs(node["sensitive_headers"])
    taken = {name.lower() for name in sensitive}
    for name in plain:
        if name.lower() in taken:
            message = f"`{name}` is in both `headers` and `sensitive_headers`."
            (node["headers"][name].key or node).error("conflicting-keys", message, "Keep one.")
    return plain, sensitive
