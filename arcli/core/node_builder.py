"""From a parser's events to `Node`s, so that limits hold before any time or stack is spent."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from arcli.core.errors import DefinitionError
from arcli.core.frozen import frozen
from arcli.core.misreadings import Misreadings
from arcli.core.node import Node, Source

MAX_DEPTH = 100
MAX_VALUES = 500_000

# YAML 1.2's plain scalars, so that `no`, `12:30` and `2026-01-01` stay text.
_CONSTANTS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,200})")
_FLOAT = re.compile(r"[-+]?(?:[0-9]*\.[0-9]+|[0-9]+\.|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")


def plain_scalar(text: str) -> Any:
    """The value of a scalar that is written without quotes."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return text


@frozen
class _Anchor:
    node: Node
    # What each alias of it counts towards the limits.
    values: int
    height: int


class NodeBuilder:
    def __init__(self, source: Source, misreadings: Misreadings | None) -> None:
        self.source = source
        self._misreadings = misreadings
        self._events: Iterator[Any] = iter(())
        self._anchors: dict[str, _Anchor] = {}
        # The keys that lead to the value which is being built.
        self._keys: list[str] = []
        self._values = 0
        self._deepest = 0

    def document(self, events: Iterator[Any]) -> Node:
        """The one document that the events describe. Raises `DefinitionError`."""
        self._events = events
        roots = [
            self._build(next(events), 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            message = "The file holds a second document."
            raise self._refuse(roots[1], message, "Give it its own file.")
        if roots:
            return roots[0]
        return Node(self.source, None)

    def _build(self, event: Any, depth: int) -> Node:
        node = Node(self.source, None, event.start_mark.line + 1, event.start_mark.column + 1)
        values_before = self._values
        deepest_before = self._deepest
        self._deepest = depth
        self._values += 1
        if isinstance(event, yaml.AliasEvent):
            self._fill_alias(node, event)
        self._check_limits(node)
        if isinstance(event, yaml.ScalarEvent):
            self._fill_scalar(node, event)
        elif isinstance(event, yaml.SequenceStartEvent):
            self._fill_list(node, depth)
        elif isinstance(event, yaml.MappingStartEvent):
            self._fill_mapping(node, depth)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            values = self._values - values_before
            self._anchors[event.anchor] = _Anchor(node, values, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _check_limits(self, node: Node) -> None:
        if self._deepest > MAX_DEPTH:
            raise self._refuse(node, f"Nested more than {MAX_DEPTH} deep.", "Flatten the data.")
        if self._values > MAX_VALUES:
            message = f"The file expands to more than {MAX_VALUES:,} values."
            raise self._refuse(node, message, "Split it, or use fewer aliases.")

    def _fill_alias(self, node: Node, event: yaml.AliasEvent) -> None:
        anchor = self._anchors.get(event.anchor or "")
        if anchor is None:
            message = f"`*{event.anchor}` names no anchor above it."
            raise self._refuse(node, message, "Quote a value that starts with `*`.")
        node.value = anchor.node.value
        node.written = anchor.node.written
        node.children = anchor.node.children
        self._values += anchor.values
        self._deepest += anchor.height

    def _fill_scalar(self, node: Node, event: yaml.ScalarEvent) -> None:
        node.written = event.value
        node.value = event.value
        if not event.style and event.tag != "tag:yaml.org,2002:str":
            node.value = plain_scalar(event.value)
        if self._misreadings:
            self._misreadings.check(node, event, self._keys)

    def _fill_list(self, node: Node, depth: int) -> None:
        for event in self._events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            node.children[len(node.children)] = self._build(event, depth + 1)
        node.value = [child.value for child in node.children.values()]

    def _fill_mapping(self, node: Node, depth: int) -> None:
        merged: dict[str | int, Node] = {}
        for event in self._events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            key = self._build(event, depth + 1)
            self._keys.append(key.written or "")
            child = self._build(next(self._events), depth + 1)
            self._keys.pop()
            child.key = key
            if key.written is None:
                remedy = "Quote a value that starts with `{{`."
                raise self._refuse(key, "A key must be text.", remedy)
            if isinstance(event, yaml.ScalarEvent) and event.value == "<<" and not event.style:
                for parent in child.items():
                    merged = parent.children | merged
                continue
            first = node.children.get(key.written)
            if first:
                message = f"`{key.written}` is already set on line {(first.key or first).line}."
                key.error("duplicate-key", message, "Keep one of them.")
            node.children[key.written] = child
        node.children = merged | node.children
        node.value = {name: child.value for name, child in node.children.items()}

    def _refuse(self, node: Node, message: str, remedy: str) -> DefinitionError:
        node.error("syntax", message, remedy)
        return DefinitionError(self.source.diagnostics)
