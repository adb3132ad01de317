"""The files that a project's agents and tests are made of, found without running any of them."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from arcli.core.files import MAX_TEXT_BYTES, absolute, expand_home, read_bytes
from arcli.definitions.discovery import MARKDOWN_FOLDERS
from arcli.tools.mcp.settings import MCP_FILE
from arcli.tools.paths import is_test_file

_DEFINITIONS = (".yaml", ".yml", ".json", ".py", ".md")
# What an agent names and a model could use to widen its rights: code, and other agents.
_NAMED_FILE = r"[\w./~-]+\.(?:py|js|mjs|cjs|ts|sh|rb|ya?ml)\b"
_NAMED_AGENT = r"\bagent:\s*[\"']?([\w./~-]+\.md)\b"
_NAMED_MODULE = r"\b([A-Za-z_][\w.]*):[A-Za-z_]"
_PROMPT_FILE = (
    r"""\bprompt["']?:\s*(?:#.*\n\s*)*(?:\{\s*)?["']?file["']?:[ \t]*["']?([^"'#}\r\n\0]+)"""
)
_FRONTMATTER = r"(?s)\W*?---(.*?)\n---"
_FOLDER_VARIABLE = r"\$\{CLAUDE_\w+\}/"
_MOST_FILES = 5_000


def project_files(root: Path) -> list[Path]:
    """Test files, and all that agents and tests name or import, however indirectly."""
    tests = [path for path in _files_under(root / "tests") if is_test_file(path.name)]
    agents = [path for folder in MARKDOWN_FOLDERS for path in _files_under(root / folder)]
    pending = [path for path in agents if path.suffix in _DEFINITIONS]
    # Also where there is none: an agent may name a server that a new one would then supply.
    pending.append(root / MCP_FILE)
    pending += [path for path in tests if ".recording." not in path.name]
    found = dict.fromkeys([*pending, *tests])
    while pending and len(found) < _MOST_FILES:
        for path in _used_by(pending.pop(), root):
            if path not in found:
                found[path] = None
                pending.append(path)
    return [path for path in found if not path.is_relative_to(root / "agents")]


def prompt_files(file: Path) -> list[Path]:
    """What an agent file gives as `prompt: {file: ...}`, whether or not that exists."""
    return _prompt_files(file, _start_of(file).decode(errors="replace"))


def _prompt_files(file: Path, text: str) -> list[Path]:
    names = (name.strip() for name in re.findall(_PROMPT_FILE, text))
    return [absolute(file.parent / expand_home(name)) for name in names]


def _start_of(file: Path) -> bytes:
    try:
        return read_bytes(str(file), MAX_TEXT_BYTES)
    except OSError:
        return b""


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        yield from (Path(parent, name) for name in names)


def _used_by(file: Path, root: Path) -> Iterator[Path]:
    if file.suffix not in _DEFINITIONS:
        return
    data = _start_of(file)
    text = data.decode(errors="replace")
    if file.suffix == ".md":
        frontmatter = re.match(_FRONTMATTER, text)
        text = frontmatter[1] if frontmatter else ""
    yield from _prompt_files(file, text)
    text = re.sub(_FOLDER_VARIABLE, "", text)
    modules = re.findall(_NAMED_MODULE, text)
    if file.suffix == ".py":
        modules += _imports(data)
        names = re.findall(rf"""["']({_NAMED_FILE})""", text)
    else:
        names = re.findall(_NAMED_FILE, _without_prose(text))
        names += re.findall(_NAMED_AGENT, text)
    names += [name for module in modules for name in _module_files(module)]
    for name in set(names):
        for base in (file.parent, root):
            path = Path(os.path.normpath(base / expand_home(name)))
            if os.path.isfile(path):  # noqa: PTH113 - unlike pathlib's, it takes any text
                yield path


def _without_prose(text: str) -> str:
    """A prompt or a test's message that mentions `app.py` does not make it the agent's code."""
    keys = "prompt|system_prompt|description|instructions|say|contains|result"
    return re.sub(rf"""(?m)^( *)(?:- )?"?(?:{keys})"?:.*(?:\n(?:\1 +.*|[ \t]*$))*""", "", text)


def _imports(source: bytes) -> list[str]:
    """Dotted names. A relative one starts with its dots."""
    modules = []
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                package = "." * node.level + (f"{node.module}." if node.module else "")
                modules += [package + alias.name for alias in node.names]
    return modules


def _module_files(module: str) -> Iterator[str]:
    """The relative path of each file that importing the module could run."""
    name = module.lstrip(".")
    stem = "../" * max(len(module) - len(name) - 1, 0)
    for part in name.split("."):
        stem += part
        yield f"{stem}.py"
        yield f"{stem}/__init__.py"
        stem += "/"
