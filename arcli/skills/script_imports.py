"""What a skill's scripts import from outside the skill and their language's own library."""

import posixpath
import re
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator

NODE_ENDINGS = (".js", ".mjs", ".cjs", ".ts")

# These patterns are compiled only for a skill that has scripts which import something.
_PYTHON_IMPORT = r"(?m)^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))"
_NODE_IMPORT = (
    r"(?m)^(?:import (?!type )(?:[^\"';]{0,500}? from )?|(?:const|let|var) [^=]{1,500}= *require\()"
    r"[\"']((?:@[\w.-]+/)?\w[\w.-]*)[\"'/]"
)
# Part of Python in some versions only, so `sys.stdlib_module_names` may lack them.
_OTHER_VERSIONS = "annotationlib cgi compression distutils imghdr imp pipes sndhdr telnetlib"
_NODE_MODULES = (
    "assert async_hooks buffer child_process cluster console constants crypto dgram dns events fs "
    "http http2 https inspector module net os path perf_hooks process punycode querystring "
    "readline repl stream string_decoder timers tls tty url util v8 vm worker_threads zlib bun"
)
_SAMPLE_FOLDER = r"(?i)(?:^|/)(?:assets|examples?|samples?|templates?|references?|tests?|fixtures)/"


def is_sample(name: str) -> bool:
    """Whether a bundled file is for the model to read or copy, and runs in the user's project."""
    return bool(re.search(_SAMPLE_FOLDER, name))


def own_modules(files: Iterable[str]) -> set[str]:
    """The names by which a skill's scripts could import its own files and folders."""
    return {posixpath.splitext(part)[0] for name in files for part in name.split("/")}


def foreign_imports(name: str, text: str, own: Collection[str]) -> Iterator[tuple[str, int]]:
    """Each top-level module or npm package that the script `name` needs, and its line."""
    if name.endswith(".py"):
        return _python_imports(text, own)
    return _node_imports(text)


def _node_imports(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    position = 0
    for match in re.finditer(_NODE_IMPORT, text):
        line += text.count("\n", position, match.start(1))
        position = match.start(1)
        if match[1] not in _NODE_MODULES.split():
            yield match[1], line


def _python_imports(text: str, own: Collection[str]) -> Iterator[tuple[str, int]]:
    def is_foreign(module: str) -> bool:
        is_standard = module in sys.stdlib_module_names or module in _OTHER_VERSIONS.split()
        return not is_standard and module not in own

    # Building a syntax tree is slow, so a search first rules most scripts out.
    named = [
        re.split(r"[. ]", part.strip())[0]
        for match in re.finditer(_PYTHON_IMPORT, text)
        for part in (match[1] or match[2]).split(",")
    ]
    if any(map(is_foreign, named)):
        for module, line in sorted(_required_modules(text), key=lambda pair: pair[1]):
            if is_foreign(module):
                yield module, line


def _required_modules(source: str) -> Iterator[tuple[str, int]]:
    """Each top-level module and its line. One imported under `try` or `if` is optional."""
    import ast

    try:
        with warnings.catch_warnings(action="ignore"):
            pending = list(ast.parse(source).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name.partition(".")[0], node.lineno
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0], node.lineno
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            pending += node.body
