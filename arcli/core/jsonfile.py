"""Reading JSON with the place of each value, and saying why a text is not JSON."""

import json
import re
from collections.abc import Iterator

import yaml

from arcli.core.frozen import frozen

# The closing quote is optional, so that a string which lacks it is not scanned again and again.
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_TOKEN = re.compile(rf'{_STRING}|[\[\]{{}}]|[^\s,:"\[\]{{}}]+', re.DOTALL)
# A `"` inside YAML's single quotes or comments starts no string.
_STRING_OR_YAML = re.compile(rf"{_STRING}|(?<![^\s\[{{,:])'[^']*+'?|(?<!\S)#[^\n]*", re.DOTALL)
# `\U0001F600` and a backslash before a line break are not JSON, but are plainly meant as escapes.
_ESCAPE = re.compile(r'\\(?:["\\/bfnrt\n]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|(?P<unknown>))')
_DRIVE = re.compile(r"[A-Za-z]:\\")
# A path may hold spaces, so it lasts until its clause or paragraph ends.
_PATH_END = re.compile(r'(?<=\w)[.,;:!?](?=[\s\\])|\\n\\n|\\"|\Z')
_CURLY_QUOTES = tuple("\u201c\u201d\u201e\u2018\u2019")


@frozen
class JsonFault:
    """The first place at which a text is not JSON."""

    index: int
    cause: str
    remedy: str
    # YAML would read the text too, but as nothing that its author meant.
    is_fatal: bool = False


def find_fault(text: str) -> JsonFault | None:
    """None for valid JSON."""
    try:
        # As text, since Python refuses to convert very long numbers.
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return _explained(error)
    except RecursionError:
        return JsonFault(0, "it is nested too deeply", "Flatten the data.")
    return None


def _explained(error: json.JSONDecodeError) -> JsonFault:
    index = error.pos
    before = error.doc[:index].rstrip()
    rest = error.doc[index:]
    if rest.startswith(("//", "/*", "#")):
        return JsonFault(index, "it has a comment, which JSON does not allow", "Remove it.")
    if rest.startswith(_CURLY_QUOTES):
        is_first_key = before.endswith("{") and '"' not in before
        return JsonFault(index, "it has curly quotes", 'Type straight ones: "', is_first_key)
    if rest.startswith("'"):
        return JsonFault(index, "it has single quotes", 'Use double quotes: "')
    if rest.startswith("```"):
        return JsonFault(index, "it is wrapped in a Markdown fence", "Remove the ``` lines.")
    if rest.startswith("\u00a0"):
        return JsonFault(index, "it has a no-break space", "Type a plain space.")
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        comma = error.doc.rindex(",", 0, index + 1)
        return JsonFault(comma, "a comma follows the last item", "Remove it.")
    if error.msg.startswith("Invalid \\"):
        return JsonFault(index, "a backslash starts no escape", r"Write each backslash as \\.")
    if error.msg.startswith("Invalid control"):
        remedy = r"Close the quotes, or write a line break as \n and a tab as \t."
        return JsonFault(index, "a string holds a line break or a tab", remedy)
    cause = error.msg.removesuffix(" starting at").lower()
    return JsonFault(index, cause, "Check the commas, quotes and brackets just before this place.")


def escape_backslashes(text: str) -> str:
    r"""Double the backslashes of each path that JSON cannot read, such as `"D:\archive\new"`."""

    def repaired(token: re.Match[str]) -> str:
        if not token[0].startswith('"'):
            return token[0]
        return _escape_paths(token[0])

    return _STRING_OR_YAML.sub(repaired, text)


def _escape_paths(string: str) -> str:
    pieces = []
    done = 0
    for escape in _ESCAPE.finditer(string):
        if escape["unknown"] is None or escape.start() < done:
            continue
        start = _path_start(string, done, escape.start())
        ending = _PATH_END.search(string, escape.end())
        assert ending
        # The path's `\n` and `\t` are no escapes either. A pair is already right.
        path = re.sub(r"\\\\?", r"\\\\", string[start : ending.start()])
        pieces += [string[done:start], path]
        done = ending.start()
    return "".join([*pieces, string[done:]])


def _path_start(string: str, earliest: int, backslash: int) -> int:
    """The drive letter before the backslash, or else the start of its word."""
    word = max(string.rfind(" ", earliest, backslash), earliest)
    drive = _DRIVE.search(string, word, backslash + 1)
    if drive:
        return drive.start()
    quote = string.rfind('"', word, backslash)
    return max(word, quote)


def json_events(text: str) -> Iterator[yaml.Event]:
    """Valid JSON as a YAML parser's events, so that one builder serves both."""
    yield yaml.DocumentStartEvent()
    line = 0
    line_start = 0
    scanned = 0
    for token in _TOKEN.finditer(text):
        breaks = text.count("\n", scanned, token.start())
        if breaks:
            line += breaks
            line_start = text.rindex("\n", scanned, token.start()) + 1
        scanned = token.end()
        mark = yaml.Mark("", token.start(), line, token.start() - line_start, None, 0)
        yield _event(token[0], mark)


def _event(token: str, mark: yaml.Mark) -> yaml.Event:
    match token:
        case "{":
            return yaml.MappingStartEvent(None, None, True, mark, mark)
        case "}":
            return yaml.MappingEndEvent(mark, mark)
        case "[":
            return yaml.SequenceStartEvent(None, None, True, mark, mark)
        case "]":
            return yaml.SequenceEndEvent(mark, mark)
    if token.startswith('"'):
        return yaml.ScalarEvent(None, None, (False, True), json.loads(token), mark, mark, '"')
    return yaml.ScalarEvent(None, None, (True, False), token, mark, mark)
