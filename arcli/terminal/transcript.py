"""Showing stored sessions: one as its turns appeared, or many as a list."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from arcli.core.events import SkillLoaded, ToolFinished, ToolStarted, ToolStatus
from arcli.core.messages import Message, ToolCall
from arcli.core.secrets import redact
from arcli.core.text import keep_ends, plural, printable
from arcli.runtime.history import is_turn_start
from arcli.sessions.session import SessionSummary
from arcli.terminal.render import activity
from arcli.terminal.render.lines import MEASURE, Line, cells, crop, print_lines, split, window
from arcli.terminal.render.markdown import print_markdown

_LONGEST_RECALLED = 1_000
_AGES = ((86_400, "d"), (3_600, "h"), (60, "m"))


def print_transcript(
    messages: Sequence[Message], *, last: int | None = None, full: bool = False
) -> None:
    """Print every turn or the `last` few. Tool results are folded unless `full`."""
    starts = [at for at, message in enumerate(messages) if is_turn_start(message)]
    if last and len(starts) > last:
        _print([[(f"… {plural(len(starts) - last, 'earlier turn')}", "dim")]])
        messages = messages[starts[-last] :]
    calls: dict[str, ToolCall] = {}
    for message in messages:
        calls.update((call.id, call) for call in message.tool_calls)
        if message.role == "tool" and (full or not message.skill):
            print_call(calls.get(message.call_id), message, full=full)
        elif message.skill:
            _print(activity.remark(SkillLoaded(message.skill), MEASURE))
        elif message.role == "user":
            _print(_said(message, shorten=bool(last)))
        elif message.content:
            _print([])
            print_markdown(message.content)


def print_call(call: ToolCall | None, result: Message, *, full: bool) -> None:
    width, arguments = min(window(sys.stdout).columns, MEASURE), call.arguments if call else {}
    if full:
        text = json.dumps(arguments, ensure_ascii=False)
        name = [("● ", "red" if result.is_error else "cyan"), (printable(result.tool), "bold")]
        shown = [*name, (printable(redact(f" {text}\n")), "dim")]
        _print(split([*shown, (printable(redact(result.content)).rstrip("\n"), "")]))
        return
    status: ToolStatus = "error" if result.is_error else "ok"
    finished = ToolFinished(result.call_id, result.tool, arguments, result.content, status, 0)
    lines = activity.call(ToolStarted(result.call_id, result.tool, arguments), width)
    _print(lines + activity.result(finished, None, width))


def print_headings(
    headings: Sequence[SessionSummary], *, numbered: bool = False, projects: bool = False
) -> None:
    """One line for each session, cut to the window where there is one."""
    rows = [["ID", "Updated", "Agent", "Turns", *["Project"] * projects, "Title"]]
    for each in headings:
        project = [Path(each.root).name] * projects
        rows.append(
            [each.id, _age(each.updated), each.agent, f"{each.turns:>5}", *project, each.title]
        )
    if numbered:
        rows = [[f"{number or ''!s:>2}", *row] for number, row in enumerate(rows)]
    rows = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [min(max(map(cells, column)), 20) for column in zip(*rows, strict=True)][:-1]
    room = window(sys.stdout).columns - sum(widths) - 2 * len(widths) - 1
    lines: list[Line] = []
    for *facts, title in rows:
        facts = [crop(fact, 20) for fact in facts]
        left = "".join(f + " " * (w - cells(f) + 2) for f, w in zip(facts, widths, strict=True))
        title = crop(title, max(room, 10)) if sys.stdout.isatty() else title
        lines.append([(left, "dim"), (title, "")] if lines else [(left + title, "bold")])
    print_lines(lines, sys.stdout)


def _said(message: Message, *, shorten: bool) -> list[Line]:
    inputs = json.dumps(message.inputs, ensure_ascii=False) if message.inputs else ""
    text = "\n".join([message.content or inputs, *(f"({i.media_type})" for i in message.images)])
    rows = split([(printable(keep_ends(text, _LONGEST_RECALLED) if shorten else text), "bold")])
    return [[("  " if n else "> ", "bold cyan"), *row] for n, row in enumerate(rows)]


def _age(moment: float) -> str:
    seconds = time.time() - moment
    if seconds > 30 * 86_400:
        return time.strftime("%Y-%m-%d", time.localtime(moment))
    return next((f"{seconds // size:.0f}{u} ago" for size, u in _AGES if seconds >= size), "now")


def _print(lines: list[Line]) -> None:
    """Each block brings the blank line that comes before it."""
    print_lines([[], *lines], sys.stdout)
