"""The built-in file tools, confined to the working folder."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatch
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

from arcli.core.errors import InvalidArguments, Refused, ToolError
from arcli.core.files import MAX_TEXT_BYTES, expand_home, write_atomically
from arcli.core.host import ApprovalRequest
from arcli.core.secrets import is_env_name
from arcli.core.text import nearest, plural
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.file_text import LINE_END, SavedText, open_text
from arcli.tools.paths import holds_secrets, is_protected, project_env, real_path

PAGE_CHARACTERS = 20_000
PAGE_LINES = 2_000
PAGE_ENTRIES = 300
MOST_MATCHES = 100
MOST_FILES = 200_000
MOST_GLOBS = 100
SEARCH_SECONDS = 10.0

_SKIPPED_FOLDERS = re.compile(r"\.(?:git|hg|svn|tox|\w+_cache)|node_modules|__pycache__")


class _Place:
    """A path from the model that, with its symlinks followed, lies in the working folder."""

    def __init__(self, written: str, context: ToolContext) -> None:
        if "\0" in written:
            raise InvalidArguments("A path cannot hold a NUL character.")
        self.context = context
        self.workdir = real_path(context.host.workdir)
        self.written = self.workdir / expand_home(written)
        self.path = real_path(self.written)
        if not self.path.is_relative_to(self.workdir):
            message = f"{written} is outside the working folder, {self.workdir}."
            raise Refused(message, "Use a path inside it.")
        self.name = self.path.relative_to(self.workdir).as_posix()

    def require_existing(self) -> None:
        if not self.path.exists():
            parent = self.path.parent
            siblings = (each.name for each in parent.iterdir()) if parent.is_dir() else ()
            close = nearest(self.path.name, siblings)
            remedy = f"Did you mean {Path(self.name).with_name(close).as_posix()}?" if close else ""
            raise ToolError(f"{self.name} does not exist.", remedy)

    def require_readable(self, tool: str) -> None:
        self.require_existing()
        if not self.path.is_file():
            kind = "a folder" if self.path.is_dir() else "a pipe or a device"
            raise ToolError(f"{self.name} is {kind}, not a file.")
        if holds_secrets(self.written, self.context.host):
            title = f"Read {self.name}, which may hold secrets"
            self.context.approve(
                ApprovalRequest(tool, title, self.name, "arguments", self.name, in_person=True)
            )

    def files(self, glob: str) -> Iterator[Path]:
        """The files below, without dependencies and caches. Symlinked folders are not entered."""
        globs, seen = _plain_globs(glob or "*"), 0
        for folder, folders, names in os.walk(self.path):
            parent = Path(folder)
            folders[:] = sorted(name for name in folders if not _is_skipped(parent / name))
            if (seen := seen + len(names)) > MOST_FILES:
                raise ToolError(f"There are over {MOST_FILES:,} files.", "Name a smaller folder.")
            starts = {"", _prefix(parent, self.path), _prefix(parent, self.workdir)}
            for name in sorted(names):
                if any(fnmatch(start + name, each) for start in starts for each in globs):
                    yield parent / name


def _plain_globs(glob: str) -> set[str]:
    """Patterns for `fnmatch`, which knows no `{a,b}`, and whose `**/` needs a folder to match."""
    pieces = re.split(r"\{([^{}]*,[^{}]*)\}", glob.removeprefix("./"))
    choices = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
    if prod(map(len, choices)) > MOST_GLOBS:
        raise InvalidArguments(f"The glob has over {MOST_GLOBS} alternatives.", "Use fewer.")
    globs = {"".join(chosen) for chosen in product(*choices)}
    return globs | {each.replace("**/", "") for each in globs}


def _is_skipped(folder: Path) -> bool:
    return bool(_SKIPPED_FOLDERS.fullmatch(folder.name)) or os.path.lexists(folder / "pyvenv.cfg")


def _prefix(folder: Path, base: Path) -> str:
    return "".join(f"{part}/" for part in folder.relative_to(base).parts)


def _read_file(arguments: Arguments, context: ToolContext) -> str:
    place = _Place(arguments["path"], context)
    place.require_readable("read_file")
    first, column = (max(int(arguments.get(key, 1)), 1) for key in ("offset", "column"))
    end = first + min(int(arguments.get("limit") or PAGE_LINES), PAGE_LINES)
    with open_text(place.path) as file:
        number = 1
        while number < first and (piece := file.readline(PAGE_CHARACTERS)):
            number += piece.endswith("\n")
        to_skip = column - 1
        while to_skip and (piece := file.read(min(to_skip, PAGE_CHARACTERS))):
            to_skip -= len(piece)
        text = file.read(PAGE_CHARACTERS + 1)
    if not text:
        return "The file is empty." if first == column == 1 else "The file ends before that place."
    lines = text[:PAGE_CHARACTERS].split("\n")
    if len(text) <= PAGE_CHARACTERS and len(lines) - (not lines[-1]) <= end - first:
        return text
    if len(lines) == 1:
        rest = f"offset={first}, column={column + PAGE_CHARACTERS}"
        return f"{lines[0]}\n[Line {first} goes on. For more, use {rest}.]"
    shown = lines[:-1][: end - first]
    last = first + len(shown) - 1
    return "\n".join([*shown, f"[Lines {first}-{last}. For more, use offset={last + 1}.]"])


def _list_files(arguments: Arguments, context: ToolContext) -> str:
    place = _Place(arguments.get("path", "."), context)
    place.require_existing()
    glob, first = arguments.get("glob", ""), max(int(arguments.get("offset", 1)), 1)
    found = iter([place.path])
    if place.path.is_dir():
        found = place.files(glob) if glob else iter(sorted(place.path.iterdir()))
    names = [
        path.relative_to(place.workdir).as_posix() + ("/" if path.is_dir() else "")
        for path in islice(found, first - 1, first + PAGE_ENTRIES)
    ]
    if len(names) > PAGE_ENTRIES:
        names[-1] = f"[For more, use offset={first + PAGE_ENTRIES}.]"
    return "\n".join(names) or "No files found."


def _search_files(arguments: Arguments, context: ToolContext) -> str:
    from arcli.tools.file_search import search

    place, pattern = _Place(arguments.get("path", "."), context), arguments["pattern"]
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        remedy = "Put a backslash before a symbol to match it as text."
        raise InvalidArguments(f"The pattern is not valid: {error}.", remedy) from None
    names = [place.name]
    if place.path.is_dir():
        names = list(_searchable(place, arguments.get("glob", "")))
    else:
        place.require_readable("search_files")
    if arguments.get("ignore_case"):
        pattern = f"(?i){pattern}"
    timeout = context.timeout or SEARCH_SECONDS
    lines = search(pattern, names, place.workdir, MOST_MATCHES + 1, timeout)
    if len(lines) > MOST_MATCHES:
        lines[-1] = f"[Only the first {MOST_MATCHES} matches. Narrow the pattern, path or glob.]"
    return "\n".join(lines) or f"No matches in {plural(len(names), 'file')}."


def _searchable(place: _Place, glob: str) -> Iterator[str]:
    secrets, start = project_env(place.context.host), len(str(place.workdir / "x")) - 1
    for path in place.files(glob):
        real = real_path(path) if path.is_symlink() else path
        hidden = is_env_name(path.name) or is_env_name(real.name) or real == secrets
        outside = real is not path and not real.is_relative_to(place.workdir)
        if not hidden and not outside and real.is_file():
            yield path.as_posix()[start:]


def _write_file(arguments: Arguments, context: ToolContext) -> str:
    def rewrite(saved: SavedText) -> str:
        return saved.with_own_line_ends(arguments["content"])

    return _change(_Place(arguments["path"], context), "write_file", rewrite)


def _edit_file(arguments: Arguments, context: ToolContext) -> str:
    def edit(saved: SavedText) -> str:
        lines = map(re.escape, LINE_END.split(arguments["old_text"]))
        pieces = re.split(f"(?>{LINE_END.pattern})".join(lines), saved.text)
        if len(pieces) == 1:
            remedy = "Read the file and copy the text exactly, spaces included."
            raise ToolError(f"old_text is not in {place.name}.", remedy)
        if len(pieces) > 2 and not arguments.get("replace_all"):
            remedy = "Include more of the text around it, or set replace_all."
            raise ToolError(f"old_text is in {place.name} {len(pieces) - 1} times.", remedy)
        return saved.with_own_line_ends(arguments["new_text"]).join(pieces)

    place = _Place(arguments["path"], context)
    place.require_existing()
    return _change(place, "edit_file", edit)


def _change(place: _Place, tool: str, change: Callable[[SavedText], str]) -> str:
    """Show the user the change, and make exactly that one."""
    from arcli.tools.file_diff import unified_diff

    if place.path.exists():
        # Even "not found" and "unchanged" would tell a model what a secret is.
        place.require_readable(tool)
    before = _bytes_to_replace(place)
    saved = SavedText() if before is None else SavedText.decode(before, place.path)
    text = change(saved)
    after = saved.encode(text)
    if after == before:
        return f"{place.name} already has that content."
    protected = is_protected(place.written, place.context.host)
    verb = "Create" if before is None else "Change"
    title = f"{verb} {place.name}" + (", which decides what agents may do" if protected else "")
    diff = unified_diff(None if before is None else saved.text, text, place.name)
    scope = place.name if protected else "ordinary files in the working folder"
    place.context.approve(ApprovalRequest(tool, title, diff, "diff", scope, in_person=protected))
    if real_path(place.written) != place.path or _bytes_to_replace(place) != before:
        raise ToolError(f"{place.name} changed in the meantime.", "Read it and try again.")
    write_atomically(place.path, after)
    return f"{verb}d {place.name}."


def _bytes_to_replace(place: _Place) -> bytes | None:
    if not place.path.exists():
        return None
    if not os.access(place.path, os.W_OK):
        raise ToolError(f"{place.name} is read-only.")
    if place.path.stat().st_size > MAX_TEXT_BYTES:
        raise ToolError(f"{place.name} is over {MAX_TEXT_BYTES >> 20} MiB, too large to change.")
    return place.path.read_bytes()


def _tool(
    work: Callable[[Arguments, ToolContext], str],
    description: str,
    required: Mapping[str, Any],
    optional: Mapping[str, Any],
) -> Tool:
    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        try:
            return ToolResult(work(arguments, context))
        except OSError as error:
            raise ToolError(f"{arguments.get('path', '.')}: {error.strerror or error}.") from None

    schema = {"type": "object", "properties": {**required, **optional}, "required": [*required]}
    return Tool(work.__name__.lstrip("_"), description, schema, run)


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _count(description: str) -> dict[str, Any]:
    return {"type": "integer", "minimum": 0, "description": description}


_FILE = _text("Relative to the working folder.")
_FOLDER = _text("Default: the working folder.")
_TOOLS = (
    _tool(
        _read_file,
        "Read a text file.",
        {"path": _FILE},
        {
            "offset": _count("First line, from 1."),
            "limit": _count("Number of lines."),
            "column": _count("Only to continue a very long line."),
        },
    ),
    _tool(
        _list_files,
        "List a folder, or find files by name.",
        {},
        {
            "path": _FOLDER,
            "glob": _text("Find matching files at any depth, such as *.py."),
            "offset": _count("First entry, from 1."),
        },
    ),
    _tool(
        _search_files,
        "Find lines in files.",
        {"pattern": _text("A regular expression.")},
        {
            "path": _FOLDER,
            "glob": _text("Only these files, such as *.py."),
            "ignore_case": {"type": "boolean"},
        },
    ),
    _tool(
        _write_file,
        "Create a text file, or replace all of one.",
        {"path": _FILE, "content": {"type": "string"}},
        {},
    ),
    _tool(
        _edit_file,
        "Replace text in a file.",
        {
            "path": _FILE,
            "old_text": _text("The exact text to replace.") | {"minLength": 1},
            "new_text": {"type": "string"},
        },
        {"replace_all": {"type": "boolean"}},
    ),
)
FILE_TOOLS: Mapping[str, Tool] = {tool.name: tool for tool in _TOOLS}
