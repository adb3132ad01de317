"""Whether a request is still the recorded one and, if not, what changed."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from itertools import zip_longest

from arcli.agent.config import SKILL_TOOLS
from arcli.core.yamlfile import dump_yaml
from arcli.testing.parts import Entry
from arcli.testing.placeholders import PLACEHOLDER, map_text
from arcli.testing.recording import kind_of

_STAND_IN = re.compile(rf"({PLACEHOLDER.pattern}|\[redacted\])")
_MOST_LINES = 20
_WIDEST_LINE = 160

_SUBJECTS = {
    "system": "the prompt or the skill catalog",
    "tools": "the tools",
    "toolbox": "the tools",
    "output": "the declared output",
    "user": "the user's message",
    "assistant": "an earlier answer",
}


class Stale(BaseException):
    """Not an `Exception`, so that neither `on_fail` nor a tool can swallow it."""

    def __init__(self, reason: str, diff: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.diff = diff


def compare(
    recorded: Sequence[Entry], actual: Sequence[Entry], ignore: Sequence[re.Pattern[str]] = ()
) -> None:
    """Raise `Stale` unless the parts are the same."""

    def masked(text: str) -> str:
        for pattern in ignore:
            text = pattern.sub(lambda found: found[0] and "<ignored>", text)
        return text

    def without_ignored(parts: Sequence[Entry]) -> list[Entry]:
        # A part's own keys say what kind it is, so no pattern may touch them.
        return [{key: map_text(value, masked) for key, value in part.items()} for part in parts]

    if recorded == actual:
        return
    pairs = _paired(without_ignored(recorded), without_ignored(actual))
    changes = [(was, now) for was, now in pairs if not _is_equivalent(was, now)]
    if not changes:
        return
    subjects = dict.fromkeys(_subject(was, now) for was, now in changes)
    lines = [line for was, now in changes for line in _diff(_lines(was), _lines(now))]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"@@ and {len(lines) - _MOST_LINES:,} more lines @@"]
    raise Stale(f"{' and '.join(list(subjects)[:3])} changed", "\n".join(lines))


def _paired(old: list[Entry], new: list[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Each part with its counterpart, or with an empty one where it was added or removed."""
    kinds = SequenceMatcher(None, list(map(kind_of, old)), list(map(kind_of, new)), autojunk=False)
    for _, old_start, old_end, new_start, new_end in kinds.get_opcodes():
        yield from zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue={})


def _is_equivalent(was: Entry, now: Entry) -> bool:
    if was == now:
        return True
    # What an author wrote out may have been a special folder, or a key, where it was recorded.
    first, *pieces = map(re.escape, _STAND_IN.split(json.dumps(was, sort_keys=True)))
    # Where the same placeholder stands now, it stands for itself alone.
    pattern = first + "".join(
        rf"(?>(?:{stand_in}|(?!{stand_in})\S*?){rest})"
        for stand_in, rest in zip(pieces[::2], pieces[1::2], strict=True)
    )
    return bool(pieces) and re.fullmatch(pattern, json.dumps(now, sort_keys=True)) is not None


def _subject(was: Entry, now: Entry) -> str:
    if was.get("instructions") != now.get("instructions"):
        return "the `instructions` files"
    part = was or now
    # Format 1 marks a skill that the user loaded only by its first words.
    is_loaded = "skill" in part or part.get("user", "").startswith("Follow the skill `")
    if is_loaded or part.get("tool") in SKILL_TOOLS:
        return "a skill"
    if "tool" in part:
        return f"the result of {part['tool']}"
    return _SUBJECTS[next(iter(part))]


def _lines(part: Entry) -> list[str]:
    lines = []
    for key, value in part.items():
        if key in ("tools", "skills"):
            # Every line names its tool or skill, as a diff shows little of what surrounds a change.
            for tool in value:
                (_, name), *details = tool.items()
                lines += [f"{name}: {line}" for line in dump_yaml(dict(details)).splitlines()]
        elif key in ("system", "user", "assistant", "result"):
            lines += value.split("\n")
        elif key == "instructions":
            lines += "\n".join(value).split("\n")
        elif key != "tool":
            lines += dump_yaml({key: value}).splitlines()
    return lines


def _diff(old: list[str], new: list[str]) -> Iterator[str]:
    # Without the two lines that name files, and the first `@@`.
    lines = list(unified_diff(old, new, n=1, lineterm=""))[3:]
    for index, line in enumerate(lines):
        if line.startswith("@@"):
            yield " ..."
            continue
        neighbours = lines[max(index - 1, 0) : index + 2]
        counterparts = [each[1:] for each in neighbours if each[0] != line[0]]
        yield line[0] + _cut_around_change(line[1:], counterparts)


def _cut_around_change(text: str, counterparts: Sequence[str]) -> str:
    """A long line is shown from just before it differs from the line that it replaces."""
    if len(text) <= _WIDEST_LINE:
        return text
    same = max((_shared_start(text, each) for each in counterparts), default=0)
    start = max(same - 40, 0)
    shown = text[start : start + _WIDEST_LINE]
    if start:
        shown = f"…{shown}"
    if len(text) > start + _WIDEST_LINE:
        shown += "…"
    return shown


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    differing = (index for index, (left, right) in pairs if left != right)
    return next(differing, min(len(one), len(other)))
