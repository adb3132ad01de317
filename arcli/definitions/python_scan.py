"""Finding the agents that a Python file makes, from its syntax tree alone."""

import ast
from collections.abc import Iterator


def constructed_agents(tree: ast.Module) -> Iterator[tuple[str, dict[str | None, str]]]:
    """Each agent's variable, if it has one, and those of its arguments that are constants."""
    nodes = list(ast.walk(tree))
    makers: set[str | None] = {"Agent"}
    makers.update(n.asname for n in nodes if isinstance(n, ast.alias) and n.name == "Agent")
    # An agent made inside a function may be only that function's helper, unless it is returned.
    local = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body = list(ast.walk(node))
            local.update(body)
            returned = (each.value for each in body if isinstance(each, ast.Return))
            if any(_called_name(value) in makers for value in returned):
                makers.add(node.name)
    variables = _variables(tree)
    for node in nodes:
        if isinstance(node, ast.Call) and _called_name(node) in makers and node not in local:
            constants = {
                keyword.arg: str(keyword.value.value)
                for keyword in node.keywords
                if isinstance(keyword.value, ast.Constant)
            }
            yield variables.get(node, ""), constants


def _called_name(node: ast.AST | None) -> str:
    """`Agent`, for `Agent(...)`, `arcli.Agent(...)` and `Agent[In, Out](...)`."""
    if not isinstance(node, ast.Call):
        return ""
    called = node.func
    if isinstance(called, ast.Subscript):
        called = called.value
    return getattr(called, "id", getattr(called, "attr", ""))


def _variables(tree: ast.Module) -> dict[ast.expr | None, str]:
    """The name that each top-level value is assigned to."""
    variables: dict[ast.expr | None, str] = {}
    for node in tree.body:
        if isinstance(node, ast.Assign):
            variables[node.value] = ast.unparse(node.targets[0])
        elif isinstance(node, ast.AnnAssign):
            variables[node.value] = ast.unparse(node.target)
    return variables
