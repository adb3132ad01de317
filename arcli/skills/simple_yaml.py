"""A shortcut for the usual frontmatter: lines of `key: text`, nested one level at most.

It gives what `parse_yaml` would, in a fifth of the time, and declines anything else.
"""

from functools import lru_cache

from arcli.core.node import Node, Source

_NOT_TEXT = ("true", "false", "null")


def parse_simple_yaml(text: str) -> Node | None:
    """The mapping, or None if the text needs a real YAML parser."""
    source = Source("")
    root = None
    # The mapping whose entries are indented, while there is one.
    nested = None
    for number, line in enumerate(text.split("\n"), 1):
        if not line:
            continue
        entry = line.lstrip(" ")
        column = len(line) - len(entry) + 1
        name, colon, rest = entry.partition(":")
        if not (colon and line.isprintable() and _is_simple_key(name)):
            return None
        root = root or Node(source, {}, number, 1)
        if column == 1:
            if nested and not nested.children:
                return None
            parent = root
            nested = None
        elif nested and rest:
            parent = nested
            if not nested.children:
                nested.line = number
                nested.column = column
        else:
            return None
        if name in parent.children or column != parent.column:
            return None
        if rest:
            value = _simple_text(rest)
            if value is None:
                return None
            node = Node(source, value, number, column + len(name) + 2, value)
        else:
            node = nested = Node(source, {})
        node.key = Node(source, name, number, column, name)
        parent.children[name] = node
        parent.value[name] = node.value
    if nested and not nested.children:
        return None
    return root


@lru_cache(maxsize=256)
def _is_simple_key(name: str) -> bool:
    is_word = name.isascii() and name.replace("-", "_").isidentifier() and name[0].isalpha()
    return is_word and len(name) < 100 and name.lower() not in _NOT_TEXT


def _simple_text(rest: str) -> str | None:
    """The text after a key's colon, if it is plain or is quoted without escapes."""
    text = rest[1:]
    if rest[0] != " " or not text:
        return None
    first = text[0]
    if first in "\"'":
        inner = text[1:-1]
        is_whole = len(text) > 1 and text[-1] == first and first not in inner
        if is_whole and "\\" not in inner:
            return inner
        return None
    if not first.isalpha() or text[-1] in ": " or ": " in text or " #" in text:
        return None
    if text.lower() in _NOT_TEXT:
        return None
    return text
