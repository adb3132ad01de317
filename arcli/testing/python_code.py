"""A digest of a Python function, with the author's other code that it uses.

It is taken from the syntax tree, so comments, layout and unrelated functions do not count.
"""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from types import CodeType
from typing import Any

from arcli.core.frozen import frozen

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NOT_THE_AUTHORS = (
    Path(sys.prefix, "lib"),
    Path(sys.base_prefix, "lib"),
    Path(__file__).parents[1],
)


def short_digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


def code_of(function: Callable[..., Any]) -> CodeType | None:
    """The code behind partials, decorators and callable objects. None unless it is the author's."""
    inner = inspect.unwrap(getattr(function, "func", function))
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    if not isinstance(code, CodeType):
        return None
    path = Path(code.co_filename)
    is_installed = "site-packages" in path.parts or any(map(path.is_relative_to, _NOT_THE_AUTHORS))
    if is_installed or not path.is_file():
        return None
    return code


@frozen
class _Module:
    path: Path
    statements: list[ast.stmt]
    # The top-level statements that define or change each name.
    setters: dict[str, list[ast.stmt]]


class PythonDigests:
    """Reads each file once. Imports are followed beside a file and from the project's root."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._modules: dict[Path, _Module] = {}

    def digest(self, code: CodeType) -> str:
        module = self._module(Path(code.co_filename))
        # The first that ends on or after the line: the function, or its class or factory.
        holders = (s for s in module.statements if (s.end_lineno or 0) >= code.co_firstlineno)
        waiting = [(module, statement) for statement in holders][:1]
        reached: set[ast.stmt] = set()
        while waiting:
            module, statement = waiting.pop()
            if statement not in reached:
                reached.add(statement)
                waiting += self._used_by(statement, module)
        # An import counts by what it brings, so that adding a name to one changes nothing.
        kept = [each for each in reached if not isinstance(each, ast.Import | ast.ImportFrom)]
        return short_digest("\n".join(sorted(repr(_plain(each)) for each in kept)).encode())

    def _used_by(self, statement: ast.stmt, module: _Module) -> Iterator[tuple[_Module, ast.stmt]]:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                yield from self._setters(node.id, module, set())
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    yield from self._imported(node, alias, module, set())

    def _setters(
        self, name: str, module: _Module, followed: set[tuple[Path, str]]
    ) -> Iterator[tuple[_Module, ast.stmt]]:
        """`followed` ends the search where modules import a name from each other."""
        if (module.path, name) in followed:
            return
        followed.add((module.path, name))
        for statement in (*module.setters.get(name, ()), *module.setters.get("*", ())):
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                yield module, statement
                continue
            for alias in statement.names:
                if alias.name == "*":
                    yield from self._imported(statement, ast.alias(name), module, followed)
                elif _bound_name(alias) == name:
                    yield from self._imported(statement, alias, module, followed)

    def _imported(
        self,
        statement: ast.Import | ast.ImportFrom,
        alias: ast.alias,
        module: _Module,
        followed: set[tuple[Path, str]],
    ) -> Iterator[tuple[_Module, ast.stmt]]:
        package = getattr(statement, "module", None) or ""
        level = getattr(statement, "level", 0)
        whole = self._find(f"{package}.{alias.name}", level, module)
        if whole:
            yield from ((whole, each) for each in whole.statements)
        elif isinstance(statement, ast.ImportFrom):
            source = self._find(package, level, module)
            if source:
                yield from self._setters(alias.name, source, followed)

    def _find(self, dotted: str, level: int, importer: _Module) -> _Module | None:
        folders = [importer.path.parent, self._root]
        if level:
            folders = list(importer.path.parents)[level - 1 : level]
        for folder in folders:
            base = folder.joinpath(*dotted.split("."))
            for path in (base / "__init__.py", Path(f"{base}.py")):
                if path.is_file():
                    return self._module(path)
        return None

    def _module(self, path: Path) -> _Module:
        if path not in self._modules:
            try:
                statements = ast.parse(path.read_bytes()).body
            except (OSError, SyntaxError, ValueError):
                statements = []  # A helper that no longer parses has changed.
            setters = defaultdict(list)
            for statement in statements:
                for name in set(_names_set(statement)):
                    setters[name].append(statement)
            self._modules[path] = _Module(path, statements, setters)
        return self._modules[path]


def _names_set(node: ast.AST) -> Iterator[str]:
    """What a statement defines, or may change: `rates = ...`, `rates[1] = ...`, `rates.add()`."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield _bound_name(node)
    elif isinstance(getattr(node, "ctx", None), ast.Store):
        yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        receiver = getattr(node.value.func, "value", None)
        if isinstance(receiver, ast.Name):
            yield receiver.id
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _names_set(child)


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _plain(node: Any) -> Any:
    """As `ast.dump`, which differs between versions of Python, and without docstrings."""
    if isinstance(node, list):
        return [plain for plain in map(_plain, node) if plain is not None]
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return None
    if isinstance(node, ast.Constant) and node.value == "":
        return None  # Some versions end the format of an f-string with one.
    given = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return [type(node).__name__, *((name, _plain(value)) for name, value in given)]
