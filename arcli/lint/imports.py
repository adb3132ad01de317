"""Finding packages that a skill's scripts import and that none of its files declares."""

import posixpath
import re
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from arcli.skills.document import Document
from arcli.skills.report import FileReport, Place

# These patterns are compiled only for a skill that has scripts which import something.
_PYTHON_IMPORT = r"(?m)^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))"
_NODE_IMPORT = (
    r"(?m)^(?:import (?!type )(?:[^\"';]{0,500}? from )?|(?:const|let|var) [^=]{1,500}= *require\()"
    r"[\"']((?:@[\w.-]+/)?\w[\w.-]*)[\"'/]"
)
_MANIFEST = (
    r"(?i)(?:^|/)(?:[\w.-]*requirements[\w./-]*\.(?:txt|in)|pyproject\.toml|setup\.(?:py|cfg)"
    r"|pipfile|environment\.ya?ml|package\.json|deno\.json)$"
)
# An install command with its continued lines, inline script metadata, or a list of what is needed.
_DECLARATION = (
    r"(?im)(?:\b(?:install|add(?= )|npm i|requires)\b|--with\b)(?:[^\n\\]|\\\n?)*"
    r"|^# /// script\n(?:#[^\n]*\n)*"
    r"|^[#* ]*(?:\w+ )?(?:dependencies|requirements|prerequisites)\b[^\n]*\n"
    r"(?:(?!##? )[^\n]*\n){0,25}"
)
# Where a package's name does not hold the name that it is imported by.
_PACKAGES = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv",
    "fitz": "pymupdf",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "Crypto": "pycryptodome",
    "mpl_toolkits": "matplotlib",
    "googleapiclient": "google-api-python-client",
    "botocore": "boto3",
    "pkg_resources": "setuptools",
    "win32com": "pywin32",
    "pythoncom": "pywin32",
}
# Part of Python in some versions only, so `sys.stdlib_module_names` may lack them.
_OTHER_VERSIONS = "annotationlib cgi compression distutils imghdr imp pipes sndhdr telnetlib"
_NODE_MODULES = (
    "assert async_hooks buffer child_process cluster console constants crypto dgram dns events fs "
    "http http2 https inspector module net os path perf_hooks process punycode querystring "
    "readline repl stream string_decoder timers tls tty url util v8 vm worker_threads zlib bun"
)
_NODE_ENDINGS = (".js", ".mjs", ".cjs", ".ts")
# Code in these folders is for the model to read or copy, and runs in the user's project.
_SAMPLE_FOLDER = r"(?i)(?:^|/)(?:assets|examples?|samples?|templates?|references?|tests?|fixtures)/"


class _Import(NamedTuple):
    module: str
    script: FileReport
    line: int


def check_imports(document: Document, texts: Sequence[FileReport], files: Collection[str]) -> None:
    """Report once for a skill. `texts` are its bundled text files, and `files` all their names."""
    scripts = [
        report
        for report in texts
        if report.path.endswith(_NODE_ENDINGS)
        or (report.path.endswith(".py") and "import " in report.text)
    ]
    if not scripts or not document.file:
        return
    skip = len(document.file.folder) + 1
    own = {posixpath.splitext(part)[0] for name in files for part in name.split("/")}
    imports = [
        found
        for script in scripts
        if not re.search(_SAMPLE_FOLDER, script.path[skip:])
        for found in _imports(script, own)
    ]
    if not imports:
        return
    declared = _declarations(document, texts)
    missing: dict[str, _Import] = {}
    for found in imports:
        package = _PACKAGES.get(found.module, found.module)
        if _normal(package) not in declared:
            missing.setdefault(package, found)
    if not missing:
        return
    first = next(iter(missing.values()))
    names = ", ".join(f"`{package}`" for package in missing)
    remedy = "List the packages in package.json, or say in SKILL.md how to install them."
    if first.script.path.endswith(".py"):
        remedy = "List the packages in requirements.txt or in a `# /// script` block."
    place = Place(first.line, 1, len(first.script.line(first.line)))
    message = f"The skill's scripts import {names}, which none of its files declares."
    first.script.add("warning", "undeclared-import", place, message, remedy)


def _imports(script: FileReport, own: Collection[str]) -> Iterator[_Import]:
    """What a script imports from outside the skill and its language's own library."""
    if not script.path.endswith(".py"):
        for match in re.finditer(_NODE_IMPORT, script.text):
            if match[1] not in _NODE_MODULES.split():
                yield _Import(match[1], script, script.place(*match.span(1)).line)
        return

    def is_foreign(module: str) -> bool:
        is_standard = module in sys.stdlib_module_names or module in _OTHER_VERSIONS.split()
        return not is_standard and module not in own

    # Building a syntax tree is slow, so a search first rules most scripts out.
    named = [
        re.split(r"[. ]", part.strip())[0]
        for match in re.finditer(_PYTHON_IMPORT, script.text)
        for part in (match[1] or match[2]).split(",")
    ]
    if any(map(is_foreign, named)):
        for module, line in sorted(_required_modules(script.text), key=lambda pair: pair[1]):
            if is_foreign(module):
                yield _Import(module, script, line)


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


def _declarations(document: Document, texts: Sequence[FileReport]) -> str:
    """All the text in which a package's name counts as declaring it."""
    parts = [
        str(node.value)
        for key, node in document.fields.items()
        if key in ("compatibility", "dependencies", "metadata")
    ]
    for report in (document.report, *texts):
        if re.search(_MANIFEST, report.path[-100:]):
            parts.append(report.text)
        else:
            parts += re.findall(_DECLARATION, report.text)
    return _normal("\n".join(parts))


def _normal(text: str) -> str:
    return text.lower().replace("_", "-")
