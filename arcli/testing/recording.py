"""The recording of a test file: for each case, a transcript in which everything appears once.

An entry is a part of a request (`system`, `tools`, `output`, `user`, `assistant`, `tool`), or a
step that a replay plays back (`reply` and `failure` of the model, `ran` of a tool). A step of the
model names the entries that it was sent, unless that is all those before it.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from arcli.core.errors import ArcliError, DefinitionError
from arcli.core.files import read_text, shown_path, write_atomically
from arcli.core.messages import Message, to_json
from arcli.core.model import Request, ToolSpec
from arcli.core.node import Node
from arcli.core.tool import Toolbox
from arcli.core.yamlfile import ReadableDumper, parse_yaml

FORMAT = 1
MAX_BYTES = 64 * 2**20

Entry = dict[str, Any]

_HEADER = "# Written by arcli. Do not edit: `arcli test --record` makes it again.\n"
_SPAN = re.compile(r"(\.\.)?(\d{1,9})(?:-(\d{1,9}))?")
_WORTH_SHARING = 160
_SELECTING = ("only", "confirm", "prefix", "contracts")

_SPEC = {"name": str, "description": str, "parameters": dict, "confirm?": bool}
_CALLS = {"calls?": [{"tool": str, "arguments": dict, "error?": str}]}
_STEP = {"request?": str, "window?": int, "tokens?": int}
# The shape of each kind of entry. A key that ends in `?` may be left out.
_ENTRIES: dict[str, dict[str, Any]] = {
    "reply": {"reply": str, **_CALLS, **_STEP},
    "failure": {"failure": str, "raised": [str], **_STEP},
    "ran": {
        **{"ran": str, "result": str, "status?": str, "approval?": str, "tokens?": int},
        **{"raised?": [str], "details?": dict},
    },
    "system": {"system": str},
    "tools": {"tools": [_SPEC]},
    "output": {"output": dict},
    "user": {"user": str},
    "assistant": {"assistant": str, **_CALLS},
    "tool": {"tool": str, "result": str, "status?": str},
}
_CASE = {
    **{"name": str, "model?": str, "transcript": list},
    "toolboxes?": [{"selection?": dict, "tools": [_SPEC]}],
}


@dataclass
class Take:
    """One case as it was recorded."""

    # Only for readers: a replay does not depend on it.
    model: str = ""
    toolboxes: list[Entry] = field(default_factory=list)
    transcript: list[Entry] = field(default_factory=list)

    def sent(self, number: int) -> list[int]:
        """The entries, counted from 1, that made up the request of the step with this number."""
        pieces: list[range] = []
        while number:
            written = self.transcript[number - 1].get("request", f"1-{number - 1}")
            number = 0
            for span in reversed(list(_SPAN.finditer(written))):
                if span[1]:
                    number = int(span[2])
                else:
                    pieces.append(range(int(span[2]), int(span[3] or span[2]) + 1))
        return [each for piece in reversed(pieces) for each in piece]


def kind_of(entry: Mapping[str, Any]) -> str:
    return next((kind for kind in _ENTRIES if kind in entry), "")


def as_part(entry: Entry) -> Entry:
    """An entry as later requests repeat it."""
    if "reply" in entry:
        return {"assistant": entry["reply"], **_given(calls=entry.get("calls"))}
    if "ran" in entry:
        status = _given(status="status" in entry and "error")
        return {"tool": entry["ran"], "result": entry["result"], **status}
    return entry


def parts_of(request: Request) -> list[Entry]:
    """A request without what differs from run to run: ids, reasoning and providers' own fields."""
    system = [message_part(each) for each in request.messages if each.role == "system"]
    rest = [message_part(each) for each in request.messages if each.role != "system"]
    offer = _given(tools=[spec_entry(tool) for tool in request.tools], output=request.output_schema)
    return [*system, *({key: value} for key, value in offer.items()), *rest]


def message_part(message: Message) -> Entry:
    if message.role == "tool":
        status = _given(status=message.is_error and "error")
        return {"tool": message.tool, "result": message.content, **status}
    calls = [
        {"tool": call.name, "arguments": call.arguments, **_given(error=call.error)}
        for call in message.tool_calls
    ]
    return {message.role: message.content, **_given(calls=calls)}


def spec_entry(tool: ToolSpec) -> Entry:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def selection_of(toolbox: Toolbox) -> Entry:
    """What an agent's own file says about a toolbox's tools, which a replay can check unopened."""
    chosen = {key: getattr(toolbox, key, None) for key in _SELECTING}
    return dict(to_json(_given(**chosen)))


def _given(**values: Any) -> Entry:
    return {name: value for name, value in values.items() if value}


class _SharingDumper(ReadableDumper):
    """Writes an entry that occurs again as an alias, named after its kind."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.anchored: Counter[str] = Counter()

    def ignore_aliases(self, data: Any) -> bool:
        return not (isinstance(data, dict) and data)

    def generate_anchor(self, node: yaml.Node) -> str:
        kind = node.value[0][0].value
        self.anchored[kind] += 1
        return f"{kind}-{self.anchored[kind]}"


def write_recording(path: Path, takes: Mapping[str, Take]) -> None:
    shared: dict[str, Entry] = {}

    def once(entry: Entry) -> Entry:
        """Cases repeat the prompt, the tools and skills. A change to one should be read once."""
        written = json.dumps(entry)
        copy: Entry = json.loads(written)
        return shared.setdefault(written, copy) if len(written) > _WORTH_SHARING else copy

    cases = [
        {"name": name, **_given(model=take.model, toolboxes=list(map(once, take.toolboxes)))}
        | {"transcript": list(map(once, take.transcript))}
        for name, take in takes.items()
    ]
    data = {"format": FORMAT, "cases": cases}
    text = _HEADER + yaml.dump(
        data, None, _SharingDumper, sort_keys=False, allow_unicode=True, width=100
    )
    try:
        if len(text.encode()) > MAX_BYTES:
            raise DefinitionError([])
        parse_yaml(text, str(path))
    except DefinitionError:
        message = f"{shown_path(path)} was not written, as it would be too large to read again."
        raise ArcliError(message, "Split the test file.") from None
    write_atomically(path, text)


def read_recording(path: Path) -> dict[str, Take]:
    """Each case's take by its name, or none if there is no file. Raises `DefinitionError`."""
    if not path.exists():
        return {}
    root = parse_yaml(read_text(path, limit=MAX_BYTES), str(path))
    if root["format"].integer() > FORMAT:
        message = f"The recording is in format {root['format'].value}; this arcli reads {FORMAT}."
        root["format"].error("newer-format", message, "Upgrade arcli.")
    elif fault := next(_faults(root), None):
        remedy = "Restore it from version control, or record all its cases: `arcli test --record`."
        fault.error("bad-recording", "The recording is damaged here.", remedy)
    root.source.raise_errors()
    return {
        case["name"]: Take(case.get("model", ""), case.get("toolboxes", []), case["transcript"])
        for case in root.value["cases"]
    }


def _faults(root: Node) -> Iterator[Node]:
    yield from _misshapen(root, {"format": int, "cases": [_CASE]})
    for case in root["cases"].items():
        for number, entry in enumerate(case["transcript"].items(), 1):
            kind = kind_of(entry.value) if isinstance(entry.value, dict) else ""
            yield from _misshapen(entry, _ENTRIES[kind]) if kind else [entry]
            if entry["request"].given and not _looks_back(entry["request"].value, number):
                yield entry["request"]


def _misshapen(node: Node, shape: Any) -> Iterator[Node]:
    if type(node.value) is not (shape if isinstance(shape, type) else type(shape)):
        yield node
    elif isinstance(shape, list):
        for item in node.items():
            yield from _misshapen(item, shape[0])
    elif isinstance(shape, dict):
        for name, child in node.children.items():
            if name not in shape and f"{name}?" not in shape:
                yield child.key or child
        for key, inner in shape.items():
            if not key.endswith("?") or key[:-1] in node.children:
                yield from _misshapen(node[key.removesuffix("?")], inner)


def _looks_back(written: str, number: int) -> bool:
    spans = [_SPAN.fullmatch(piece.strip()) for piece in written.split(",")]
    return all(span and 0 < int(span[2]) <= int(span[3] or span[2]) < number for span in spans)


def write_spans(numbers: Sequence[int], continued: int = 0) -> str:
    """`..7, 9-11`: what the step that is entry 7 was sent, and then entries 9 to 11."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    spans = [f"{first}-{last}" if first < last else str(first) for first, last in runs]
    return ", ".join([f"..{continued}", *spans] if continued else spans)
