"""The wording of all that is not the answer: calls, results, retries and the closing line."""

import json
import re
from collections.abc import Mapping
from typing import Any

from arcli.core import events
from arcli.core.messages import Usage
from arcli.core.secrets import redact
from arcli.core.text import plural, printable
from arcli.terminal import debugging
from arcli.terminal.render.lines import Line, cells, crop, wrap

_CALL_ROWS = 6
_RESULT_ROWS = 4
_LONGEST_VALUE = 160
_BAR = 20
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SHELL_REPORT = re.compile(r"exit code: (\d+)(?:\nstdout:)?(?=\n|$)")
_ENDINGS = {
    "ok": ("✓", "green"),
    "error": ("✗ failed", "red"),
    "invalid": ("✗ invalid call", "red"),
    "refused": ("⊘ refused", "yellow"),
}


def call(event: events.ToolStarted, width: int) -> list[Line]:
    name = crop(_clean(event.tool).replace("\n", " "), 64)
    command = event.arguments.get("command")
    if event.tool == "bash" and isinstance(command, str):
        detail = [("$ ", "dim"), (_clean(command).strip(), "")]
    else:
        detail = _arguments(event.arguments)
    rows = wrap([(name, "bold"), (" " if detail else "", ""), *detail], width - 2)
    if len(rows) > _CALL_ROWS + 1:
        rows[_CALL_ROWS:] = [_more(len(rows) - _CALL_ROWS)]
    return _marked("●", "cyan", rows)


def _arguments(arguments: Mapping[str, Any]) -> Line:
    line: Line = []
    for key, value in arguments.items():
        shown = crop(_clean(json.dumps(value, ensure_ascii=False, default=str)), _LONGEST_VALUE)
        line += [(f"{' ' if line else ''}{_clean(str(key))}=", "dim"), (shown, "")]
    return line


def result(event: events.ToolFinished, duration: float | None, width: int) -> list[Line]:
    """The start of a result, and how the call ended. A stored one has no duration."""
    text = _clean(event.result)
    hints = ""
    mark, style = _ENDINGS[event.status]
    if event.tool == "bash" and (report := _SHELL_REPORT.match(text)):
        mark = mark if report[1] == "0" else f"✗ exit code {report[1]}"
        text, label, hints = text[report.end() :].partition("\nhint: ")
        hints = label.lstrip() + hints
    text = text.lstrip("\n").rstrip()
    notes = [seconds(duration)] if duration is not None and event.status in ("ok", "error") else []
    if event.status == "ok":
        rows, notes = _folded(text, notes, min(width, _LONGEST_VALUE))
    else:
        # The reason for a failure is worth reading, and often stands last.
        rows = wrap([(text, "")], width - 4) if text else []
        hidden = len(rows) - 2 * _RESULT_ROWS
        if hidden > 1:
            rows[_RESULT_ROWS:-_RESULT_ROWS] = [_more(hidden)]
        notes.insert(0, "")
    if hints:
        rows += wrap([(hints, "yellow")], width - 4)[: 2 * _RESULT_ROWS]
    if event.traceback and debugging.enabled:
        rows += wrap([(_clean(event.traceback), "dim")], width - 4)
    note = (" " * (event.status == "ok") + " · ".join(notes)).rstrip()
    return [*([("  │ ", "dim"), *row] for row in rows), [("  ", ""), (mark, style), (note, "dim")]]


def _folded(text: str, notes: list[str], width: int) -> tuple[list[Line], list[str]]:
    lines = text.split("\n") if text else []
    if len(lines) == 1 and cells(text) <= width - 16:
        return [], [text, *notes]
    if len(lines) > _RESULT_ROWS + 1:
        notes = [*notes, plural(len(lines) - _RESULT_ROWS, "more line")]
        del lines[_RESULT_ROWS:]
    return [[(crop(line, width - 4), "dim")] for line in lines], notes


def _more(count: int) -> Line:
    return [(f"… {plural(count, 'more line')}", "dim")]


def remark(event: events.Event, width: int) -> list[Line]:
    """The lines for an event that stands alone, or none."""

    def noted(mark: str, style: str, text: str) -> list[Line]:
        return _marked(mark, style, wrap([(_clean(text), style)], width - 2, whole_urls=True))

    match event:
        case events.SkillLoaded():
            return [[("◆ skill ", "magenta"), (_clean(event.skill), "bold magenta")]]
        case events.AgentStarted() if event.depth:
            return noted("↳", "blue", f"agent {event.agent}")
        case events.RunFailed() if event.depth:
            return noted("✗", "red", f"{event.agent} failed")
        case events.ModelRetrying():
            again = f"Retry {event.attempt} in {seconds(event.delay)}"
            return noted("↻", "yellow", f"{again}: {event.reason}")
        case events.Retrying():
            reason = f": {event.reason}" if event.reason else ""
            return noted("↻", "yellow", f"Starting over (retry {event.attempt}){reason}")
        case events.RateLimited():
            outcome = "gave up waiting" if event.timed_out else f"waiting {seconds(event.wait)}"
            return noted("!", "yellow", f"Rate limit {event.limit}: {outcome}")
        case events.FilterApplied() if event.changed:
            return noted("·", "dim", f"The {event.stage} was changed by the filter {event.filter}")
        case events.Compacted():
            tokens = f"about {event.tokens_before:,} → {event.tokens_after:,} tokens"
            return noted("·", "dim", f"Summarised {plural(event.messages, 'message')}: {tokens}")
        case events.Notice(severity="note"):
            return noted("·", "dim", event.text)
        case events.Notice():
            return noted("!", "yellow", event.text)
    return []


def progress(event: events.Progress, width: int, *, bar: bool) -> Line:
    task = _clean(event.task).replace("\n", " ")
    if not event.total:
        return [(f"{task} {_amount(event.done, event.unit)}" if event.done else task, "dim")]
    share = min(event.done / event.total, 1)
    amounts = f" {share:.0%} of {_amount(event.total, event.unit)}"
    if not bar:
        return [(task + amounts, "dim")]
    length = min(_BAR, width // 5)
    full = round(share * length)
    task = crop(task, width - length - len(amounts) - 1)
    return [(f"{task} ", "dim"), ("━" * full, "cyan"), ("─" * (length - full) + amounts, "dim")]


def waiting(label: str, task: events.Progress | None, elapsed: float, width: int) -> Line:
    spinner = (f"{_SPINNER[int(elapsed * 10) % len(_SPINNER)]} ", "cyan")
    if task:
        return [spinner, *progress(task, width - 2, bar=True)]
    clock = f"{int(elapsed)}s" if elapsed >= 1 else ""
    return [spinner, (f"{crop(printable(label), width - 10)} {clock}".strip(), "dim")]


def summary(usage: Usage, duration: float) -> Line:
    parts = [seconds(duration)]
    if usage.input_tokens or usage.output_tokens:
        parts.insert(0, _tokens(usage))
    if usage.cost:
        parts.append(_cost(usage.cost))
    return [(" · ".join(parts), "dim")]


def usage_text(usage: Usage) -> str:
    """The tokens and, where it is known, the cost."""
    if usage.cost is None:
        return _tokens(usage)
    return f"{_tokens(usage)}, {_cost(usage.cost)}"


def _tokens(usage: Usage) -> str:
    read = f"{plural(usage.input_tokens, 'token')} in"
    if usage.cache_read_tokens:
        read += f" ({usage.cache_read_tokens:,} cached)"
    return f"{read}, {usage.output_tokens:,} out"


def _cost(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "<$0.0001"
    places = 2 if cost >= 1 else 4
    return f"${cost:,.{places}f}"


def seconds(duration: float) -> str:
    if duration < 0.1:
        return f"{duration * 1000:.0f}ms"
    minutes, rest = divmod(round(duration), 60)
    if minutes:
        return f"{minutes}m {rest:02}s"
    return f"{duration:.1f}s"


def _amount(count: int, unit: str) -> str:
    if unit != "bytes":
        return f"{count:,}"
    for size, name in ((1e9, "GB"), (1e6, "MB")):
        if count >= size:
            return f"{count / size:.1f} {name}"
    return f"{count / 1e3:.1f} kB"


def _marked(mark: str, style: str, rows: list[Line]) -> list[Line]:
    return [[(f"{mark} ", style) if n == 0 else ("  ", ""), *row] for n, row in enumerate(rows)]


def _clean(text: str) -> str:
    return printable(redact(text)).expandtabs(4)
