"""Which rules a project wants, from `lint` in its arcli.yaml."""

from arcli.core.node import Node
from arcli.core.text import suggest
from arcli.lint.rules import RULES


def selected_rules(lint: Node) -> frozenset[str]:
    """Every rule, or those in `select`, without those in `ignore`."""
    lint.mapping(("select", "ignore"))
    select, ignore = _codes(lint["select"]), _codes(lint["ignore"])
    lint.source.raise_errors()
    return frozenset(select or RULES) - ignore


def _codes(node: Node) -> set[str]:
    for item in node.items():
        if (code := item.text()) and code not in RULES:
            item.error("unknown-rule", f"There is no lint rule `{code}`.", suggest(code, RULES))
    return set(node.texts())
