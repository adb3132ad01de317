"""The built-in file tools, confined to the working folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from arcli.core.decoding import Encoding
from arcli.core.errors import InvalidArguments, ToolError
from arcli.core.files import MAX_TEXT_BYTES, read_bytes, write_atomically
from arcli.core.images import SIGNATURE_BYTES, media_type_of
from arcli.core.questions import ApprovalRequest
from arcli.core.secrets import REDACTED, is_env_name, redact
from arcli.core.text import plural
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult, image_result
from arcli.tools.file_path import ConfinedPath
from arcli.tools.file_text import LINE_END, SavedText, encoding_of_file
from arcli.tools.paths import is_protected, project_env, real_path
from arcli.tools.redacted import restore_secrets

PAGE_CHARACTERS = 20_000
PAGE_LINES = 2_000
PAGE_ENTRIES = 300
MOST_MATCHES = 100
SEARCH_SECONDS = 10.0


def _read_file(arguments: Arguments, context: ToolContext) -> ToolResult:
    place = ConfinedPath(arguments["path"], context)
    place.require_readable("read_file")
    if media_type_of(read_bytes(str(place.path), SIGNATURE_BYTES)):
        return image_result(place.path)
    encoding = _chosen_encoding(arguments) or encoding_of_file(place.path)
    page = _page(place.path, encoding.name, arguments)
    if not encoding.note:
        return page
    remark = f"[The file is {encoding.note}. If it looks wrong, give `encoding`, such as utf-8.]"
    bare = page.text if page.bare is None else page.bare
    return ToolResult(f"{page.text}\n{remark}", bare=bare)


def _chosen_encoding(arguments: Arguments) -> Encoding | None:
    name = arguments.get("encoding")
    if not name:
        return None
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InvalidArguments(f"there is no encoding `{name}`.") from None
    return Encoding(name)


def _page(path: Path, encoding: str, arguments: Arguments) -> ToolResult:
    first = max(int(arguments.get("offset", 1)), 1)
    column = max(int(arguments.get("column", 1)), 1)
    most_lines = min(int(arguments.get("limit") or PAGE_LINES), PAGE_LINES)
    text = _text_from(path, encoding, first, column)
    if not text and first == column == 1:
        return _result(remark="The file is empty.")
    if not text:
        return _result(remark="The file ends before that place.")
    lines = text[:PAGE_CHARACTERS].split("\n")
    line_count = len(lines) - (not lines[-1])
    if len(text) <= PAGE_CHARACTERS and line_count <= most_lines:
        return ToolResult(text)
    if len(lines) == 1:
        rest = f"offset={first}, column={column + PAGE_CHARACTERS}"
        return _result(lines, f"[Line {first} goes on. For more, use {rest}.]")
    shown = lines[:-1][:most_lines]
    last = first + len(shown) - 1
    return _result(shown, f"[Lines {first}-{last}. For more, use offset={last + 1}.]")


def _text_from(path: Path, encoding: str, line: int, column: int) -> str:
    """A page of the file and one character more, read in pieces to bound memory."""
    with path.open(encoding=encoding, errors="replace") as file:
        number = 1
        while number < line and (piece := file.readline(PAGE_CHARACTERS)):
            number += piece.endswith("\n")
        to_skip = column - 1
        while to_skip and (piece := file.read(min(to_skip, PAGE_CHARACTERS))):
            to_skip -= len(piece)
        return file.read(PAGE_CHARACTERS + 1)


def _result(lines: Sequence[str] = (), remark: str = "") -> ToolResult:
    """What was found, followed by a remark of arcli's."""
    if not remark:
        return ToolResult("\n".join(lines))
    return ToolResult("\n".join([*lines, remark]), bare="\n".join(lines))


def _list_files(arguments: Arguments, context: ToolContext) -> ToolResult:
    place = ConfinedPath(arguments.get("path", "."), context)
    place.require_existing()
    glob = arguments.get("glob", "")
    first = max(int(arguments.get("offset", 1)), 1)
    found: Iterable[Path]
    if not place.path.is_dir():
        found = [place.path]
    elif glob:
        found = place.files(glob)
    else:
        found = sorted(place.path.iterdir())
    names = [
        path.relative_to(place.workdir).as_posix() + ("/" if path.is_dir() else "")
        for path in islice(found, first - 1, first + PAGE_ENTRIES)
    ]
    if len(names) > PAGE_ENTRIES:
        return _result(names[:-1], f"[For more, use offset={first + PAGE_ENTRIES}.]")
    if not names:
        return _result(remark="No files found.")
    return _result(names)


def _search_files(arguments: Arguments, context: ToolContext) -> ToolResult:
    from arcli.tools.file_search import search

    place = ConfinedPath(arguments.get("path", "."), context)
    pattern = arguments["pattern"]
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
    lines = search(pattern, names, place.workdir, MOST_MATCHES + 1, timeout, context.run)
    if len(lines) > MOST_MATCHES:
        remark = f"[Only the first {MOST_MATCHES} matches. Narrow the pattern, path or glob.]"
        return _result(lines[:-1], remark)
    if not lines:
        return _result(remark=f"No matches in {plural(len(names), 'file')}.")
    return _result(lines)


def _searchable(place: ConfinedPath, glob: str) -> Iterator[str]:
    secrets = project_env(place.context)
    # The length of the working folder's path, with its separator.
    start = len(str(place.workdir / "x")) - 1
    for path in place.files(glob):
        real = real_path(path) if path.is_symlink() else path
        hidden = is_env_name(path.name) or is_env_name(real.name) or real == secrets
        outside = real is not path and not real.is_relative_to(place.workdir)
        if not hidden and not outside and real.is_file():
            yield path.as_posix()[start:]


def _write_file(arguments: Arguments, context: ToolContext) -> ToolResult:
    def rewrite(saved: SavedText) -> str:
        return saved.with_own_line_ends(arguments["content"])

    return _change(ConfinedPath(arguments["path"], context), "write_file", rewrite)


def _edit_file(arguments: Arguments, context: ToolContext) -> ToolResult:
    def edit(saved: SavedText) -> str:
        lines = map(re.escape, LINE_END.split(arguments["old_text"]))
        pieces = re.split(f"(?>{LINE_END.pattern})".join(lines), saved.text)
        if len(pieces) == 1:
            remedy = "Read the file and copy the text exactly, spaces included."
            if REDACTED in arguments["old_text"]:
                remedy = f"{REDACTED} stands for a secret. Change only the text around it."
            raise ToolError(f"old_text is not in {place.name}.", remedy)
        if len(pieces) > 2 and not arguments.get("replace_all"):
            remedy = "Include more of the text around it, or set replace_all."
            raise ToolError(f"old_text is in {place.name} {len(pieces) - 1} times.", remedy)
        return saved.with_own_line_ends(arguments["new_text"]).join(pieces)

    place = ConfinedPath(arguments["path"], context)
    place.require_existing()
    return _change(place, "edit_file", edit)


def _change(place: ConfinedPath, tool: str, change: Callable[[SavedText], str]) -> ToolResult:
    """Show the user the change, and make exactly that one."""
    from arcli.tools.file_diff import unified_diff

    if place.path.exists():
        # Even "not found" and "unchanged" would tell a model what a secret is.
        place.require_readable(tool)
    before = _bytes_to_replace(place)
    saved = SavedText()
    if before is not None:
        saved = SavedText.decode(before, place.path)
    text = restore_secrets(saved.text, change(saved), place.name)
    after = saved.encode(text)
    if after == before:
        return _result(remark=f"{place.name} already has that content.")
    if before is None:
        verb = "Create"
        diff = unified_diff(None, text, place.name)
    else:
        verb = "Change"
        diff = unified_diff(saved.text, text, place.name)
    diff = redact(diff)
    title = f"{verb} {place.name}"
    request = ApprovalRequest(tool, title, diff, "diff", "ordinary files in the working folder")
    if is_protected(place.written, place.context):
        title += ", which decides what agents may do"
        request = ApprovalRequest(tool, title, diff, "diff", place.name, in_person=True)
    place.context.approve(request)
    if real_path(place.written) != place.path or _bytes_to_replace(place) != before:
        raise ToolError(f"{place.name} changed in the meantime.", "Read it and try again.")
    write_atomically(place.path, after)
    if saved.note:
        return _result(remark=f"{verb}d {place.name}, which is {saved.note}.")
    return _result(remark=f"{verb}d {place.name}.")


def _bytes_to_replace(place: ConfinedPath) -> bytes | None:
    if not place.path.exists():
        return None
    if not os.access(place.path, os.W_OK):
        raise ToolError(f"{place.name} is read-only.")
    if place.path.stat().st_size > MAX_TEXT_BYTES:
        raise ToolError(f"{place.name} is over {MAX_TEXT_BYTES >> 20} MiB, too large to change.")
    return place.path.read_bytes()


def _tool(
    work: Callable[[Arguments, ToolContext], ToolResult],
    description: str,
    required: Mapping[str, Any],
    optional: Mapping[str, Any],
) -> Tool:
    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        try:
            return work(arguments, context)
        except OSError as error:
            raise ToolError(f"{arguments.get('path', '.')}: {error.strerror or error}.") from None

    schema = {"type": "object", "properties": {**required, **optional}, "required": [*required]}
    name = work.__name__.lstrip("_")
    only_reads = work not in (_write_file, _edit_file)
    return Tool(name, description, schema, run, parallel=only_reads, kind="built_in")


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _count(description: str) -> dict[str, Any]:
    return {"type": "integer", "minimum": 0, "description": description}


_FILE = _text("Relative to the working folder.")
_FOLDER = _text("Default: the working folder.")
_TOOLS = (
    _tool(
        _read_file,
        "Read a text file, or look at an image or a PDF.",
        {"path": _FILE},
        {
            "offset": _count("First line, from 1."),
            "limit": _count("Number of lines."),
            "column": _count("Only to continue a very long line."),
            "encoding": _text("Only to correct a wrong guess."),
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
