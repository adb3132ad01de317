"""A second reading of the rebuilt line, by a parser that shares no code with the first.

tree-sitter-bash misreads some lines as people write them, but not the rebuilt form: one line,
quoted words, redirects first and no here-documents.
"""

from collections.abc import Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_STRUCTURE = {"program", "list", "pipeline", "command", "command_name", "variable_assignment"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "file_descriptor"}
_WORDS = {"word", "number", "concatenation", "brace_expression"}
_QUOTES = {"raw_string", "string", "string_content"}
_VARIABLES = {"expansion", "variable_name", "special_variable_name"}
_PLAIN = frozenset(_STRUCTURE | _REDIRECTS | _WORDS | _QUOTES | _VARIABLES)


def starts_only(text: str, programs: Sequence[str]) -> bool:
    """Whether `text` is plain syntax that starts just these programs, as quoted, in this order."""
    tree = Parser(Language(tree_sitter_bash.language())).parse(text.encode(errors="replace"))
    found = []
    pending = [tree.root_node]
    while pending:
        node = pending.pop()
        if not _is_plain(node):
            return False
        if node.type == "command_name":
            found.append(node.text)
        pending += reversed(node.named_children)
    return found == [program.encode(errors="replace") for program in programs]


def _is_plain(node: Node) -> bool:
    # `${`, a name and `}`: any more is an operator or a subscript.
    has_operator = node.type == "expansion" and node.child_count != 3
    return node.type in _PLAIN and not node.has_error and not has_operator
