"""The recording of a test file: for each case, a transcript in which everything appears once.

An entry is a part of a request (`system`, `tools`, `output`, `user`, `assistant`, `tool`), or a
step that a replay plays back (`reply` and `failure` of the model, `ran` of a tool). A step of the
model names the entries that it was sent, unless that is all those before it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from arcli.testing.parts import Entry, image_digests, only_given

FORMAT = 2

SPAN = re.compile(r"(?P<continued>\.\.)?(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?")
# In this order: a `reply` has `calls`, and a `ran` has a `result`, as other kinds do.
KINDS = ("reply", "failure", "ran", "system", "tools", "output", "user", "assistant", "tool")


@dataclass
class RecordedCase:
    # The first model that really answered.
    model: str = ""
    toolboxes: list[Entry] = field(default_factory=list)
    transcript: list[Entry] = field(default_factory=list)
    # A case keeps its format when others in its file are recorded again.
    format: int = FORMAT
    # The models as the project's files chose them, and digests of the code behind the tools.
    models: list[str] = field(default_factory=list)
    code: list[Entry] = field(default_factory=list)

    def sent(self, number: int, known: Mapping[int, Sequence[int]] | None = None) -> list[int]:
        """The entries, counted from 1, that made up the request of the step with this number.

        `known` is what this gave for earlier steps, which spares following them again.
        """
        pieces: list[Sequence[int]] = []
        while number:
            if known and number in known:
                pieces.append(known[number])
                break
            written = self.transcript[number - 1].get("request", f"1-{number - 1}")
            number = 0
            for span in reversed(list(SPAN.finditer(written))):
                if span["continued"]:
                    number = int(span["first"])
                else:
                    pieces.append(span_numbers(span))
        return list(chain.from_iterable(reversed(pieces)))


def kind_of(entry: Mapping[str, Any]) -> str:
    """One of `KINDS`, or "" for what is no entry."""
    return next((kind for kind in KINDS if kind in entry), "")


def as_part(entry: Entry) -> Entry:
    """An entry as later requests repeat it."""
    if "reply" in entry:
        return {"assistant": entry["reply"], **only_given(calls=entry.get("calls"))}
    if "ran" not in entry:
        return entry
    details = only_given(
        status="status" in entry and "error", images=image_digests(entry.get("images", ()))
    )
    return {"tool": entry["ran"], "result": bare_result(entry), **details}


def bare_result(step: Entry) -> str:
    """A tool's result, without the lines that are marked as arcli's `wording`."""
    spans = [span_numbers(span) for span in SPAN.finditer(step.get("wording", ""))]
    lines = enumerate(step["result"].split("\n"), 1)
    return "\n".join(line for number, line in lines if not any(number in span for span in spans))


def wording_of(text: str, bare: str) -> str | None:
    """The numbers of the lines of `text` that `bare` lacks, or None if it differs otherwise."""
    wanted = bare.split("\n") if bare else []
    found = 0
    extra = []
    for number, line in enumerate(text.split("\n"), 1):
        if found < len(wanted) and line == wanted[found]:
            found += 1
        else:
            extra.append(number)
    if found < len(wanted):
        return None
    return write_spans(extra)


def write_spans(numbers: Sequence[int], continued: int = 0) -> str:
    """`..7, 9-11`: what the step that is entry 7 was sent, and then entries 9 to 11."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    spans = [f"{first}-{last}" if first < last else str(first) for first, last in runs]
    if continued:
        spans.insert(0, f"..{continued}")
    return ", ".join(spans)


def span_numbers(span: re.Match[str]) -> range:
    return range(int(span["first"]), int(span["last"] or span["first"]) + 1)
