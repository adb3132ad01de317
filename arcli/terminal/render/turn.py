"""One turn on the screen: the answer on stdout, and the activity around it on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

from arcli.core import events
from arcli.core.messages import Usage
from arcli.core.text import plural
from arcli.terminal.render import activity
from arcli.terminal.render.blocks import MarkdownStream
from arcli.terminal.render.call_order import CallOrder
from arcli.terminal.render.lines import Line, restyled
from arcli.terminal.render.surface import Surface
from arcli.terminal.render.team_lines import TeamLines

# A call that loads a skill or hands over is shown as just that, unless it fails.
_SHOWN_BY_OUTCOME = ("load_skill", "activate_skill", "handoff_conversation")
_INDENT = "  "
# A spinner that shows for less than this is only a flash.
_SPINNER_DELAY = 0.2
# It comes back under text that has stood still this long, as when a long call is being written.
_STALL = 1.5

# An aside is text that is not the answer: it came with a tool call.
_Kind = Literal["answer", "reasoning", "aside"]


@dataclass
class _Passage:
    kind: _Kind
    depth: int
    group: str
    markdown: MarkdownStream


@dataclass
class _Call:
    started: events.ToolStarted
    shown: bool = False
    # Time spent waiting for the user, which is not the tool's.
    waited: float = 0.0


class TurnView:
    """Shows one turn's events. With `answer=False` the caller prints the answer itself."""

    def __init__(self, *, answer: bool = True) -> None:
        self._shows_answer = answer
        self._surface = Surface(self._tail, answer=answer)
        self._undo = ExitStack()
        self._passage: _Passage | None = None
        self._passages = 0
        self._answered = False
        # Text that is shown only if a tool call turns out to follow it.
        self._held: list[str] = []
        self._calls: dict[tuple[int, str], _Call] = {}
        self._progress: events.Progress | None = None
        self._logged_progress = ("", 0)
        self._depth = 0
        # What is awaited, and since when. None before the turn and after it.
        self._waiting: tuple[str, float] | None = None
        self._ending: list[Line] = []
        self._usage = Usage()
        self._started = time.monotonic()
        self._team_lines = TeamLines()
        # The node that is running, for the spinner. Empty outside a flow.
        self._node = ""
        self._is_flow = False
        self._order = CallOrder(self._show_now)

    def __enter__(self) -> Self:
        if self._surface.live:
            self._undo.enter_context(self._surface.live.running())
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # With an error already on its way, a closed terminal is not the news.
        with suppress(*([OSError] if kind else [])), self._undo, self._surface.lock:
            self._order.flush()
            self._waiting = None
            self._end_passage()
            if kind:
                self._ending = self._unfinished(kind)
            # Only now, as the caller may have had an answer to print first.
            self._surface.activity(self._ending, "end")

    def _unfinished(self, error: type[BaseException]) -> list[Line]:
        """A turn that fails or is interrupted has been paid for too."""
        lines: list[Line] = []
        if issubclass(error, KeyboardInterrupt):
            lines.append([("■ Interrupted", "yellow")])
        if self._usage != Usage():
            lines.append(activity.summary(self._usage, time.monotonic() - self._started))
        return lines

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clear the tail and give the keyboard back, while a question is asked."""
        with self._surface.lock:
            self._end_passage()
        since = time.monotonic()
        with self._surface.paused():
            yield
            for call in self._calls.values():
                call.waited += time.monotonic() - since
            self._waiting = self._waiting and ("", time.monotonic())

    def show(self, event: events.Event) -> None:
        with self._surface.lock:
            if isinstance(event, events.ModelFinished):
                self._usage += event.usage
            self._order.add(event)

    def _show_now(self, event: events.Event) -> None:
        live = self._surface.live
        if live:
            live.hold()
        self._depth = event.depth
        if isinstance(event, events.TextDelta):
            self._progress = None
            self._show_text(event.text, event.depth)
        elif isinstance(event, events.ReasoningDelta):
            self._progress = None
            self._continue_passage("reasoning", event.text, event.depth)
        elif isinstance(event, events.Progress):
            self._show_progress(event)
        else:
            self._show_step(event)
            if live:
                live.flush()

    def _show_step(self, event: events.Event) -> None:
        self._progress = None
        self._waiting = ("", time.monotonic())
        width = self._width(event.depth)
        match event:
            case events.ModelStarted():
                self._end_passage()
                self._held.clear()
                # A flow's answer is what it has said, whichever models it asks afterwards.
                if not event.depth and not self._is_flow:
                    self._answered = False
                awaited = event.model if event.round else "summarising"
                self._waiting = (" · ".join(filter(None, (self._node, awaited))), time.monotonic())
            case events.AgentSpeaking() | events.HandedOver():
                self._note(self._team_lines.lines(event), event.depth, "speaker")
                if not event.depth:
                    self._is_flow = False
                    self._answered = False
            case events.NodeStarted():
                self._note(self._team_lines.lines(event), event.depth, "nodes")
                self._node = self._team_lines.label(event)
                self._waiting = (self._node, time.monotonic())
                self._is_flow |= not event.depth
            case events.NodeFinished():
                self._node = ""
                self._note(self._team_lines.lines(event), event.depth, "nodes")
            case events.ModelFinished():
                if event.tool_calls and self._held:
                    self._continue_passage("aside", "".join(self._held), event.depth)
                self._held.clear()
                self._end_passage()
            case events.ToolStarted():
                self._end_passage()
                call = _Call(event)
                self._calls[event.depth, event.call_id] = call
                if event.tool not in _SHOWN_BY_OUTCOME:
                    self._show_call(call)
            case events.SkillLoaded():
                self._calls.pop((event.depth, event.call_id), None)
                self._note(activity.remark(event, width), event.depth, "skills")
            case events.ToolFinished():
                self._show_result(event)
            case events.AgentFinished(depth=0):
                if self._shows_answer and not self._answered:
                    self._show_text(event.text, 0)
                self._waiting = None
                self._end_passage()
                self._ending = [activity.summary(event.usage, event.duration)]
            case events.RunFailed(depth=0):
                self._waiting = None
                self._end_passage()
            case _:
                self._note(activity.remark(event, width), event.depth, "remarks")
                if isinstance(event, events.Retrying):
                    self._held.clear()
                    if not event.depth:
                        self._answered = False

    def _show_text(self, text: str, depth: int) -> None:
        if self._shows_answer and not depth:
            self._answered = self._answered or bool(text)
            self._continue_passage("answer", text, 0)
        else:
            self._end_passage()
            self._held.append(text)

    def _continue_passage(self, kind: _Kind, text: str, depth: int) -> None:
        passage = self._passage
        if not text:
            return
        self._waiting = ("", time.monotonic())
        if passage is None or (passage.kind, passage.depth) != (kind, depth):
            self._end_passage()
            self._passages += 1
            width: Callable[[], int] = partial(self._width, depth + 1)
            if kind == "answer":
                width = self._surface.answer_width
            group = self._group(f"passage {self._passages}")
            passage = _Passage(kind, depth, group, MarkdownStream(width))
            self._passage = passage
        if kind == "answer" and not self._surface.draws_markdown:
            self._surface.raw_answer(text, passage.group)
        else:
            self._print(passage, passage.markdown.feed(text))

    def _end_passage(self) -> None:
        passage = self._passage
        self._passage = None
        if passage:
            self._print(passage, passage.markdown.close())
            self._surface.end_raw_answer()

    def _print(self, passage: _Passage, lines: list[Line]) -> None:
        if passage.kind == "answer":
            self._surface.answer(lines, passage.group)
        else:
            self._surface.activity(_styled(passage, lines), passage.group)

    def _show_call(self, call: _Call) -> None:
        started = call.started
        call.shown = True
        lines = activity.call(started, self._width(started.depth))
        self._note(lines, started.depth, f"call {started.call_id}")

    def _show_result(self, event: events.ToolFinished) -> None:
        call = self._calls.get((event.depth, event.call_id))
        if call is None and event.tool in _SHOWN_BY_OUTCOME and event.status == "ok":
            return  # It has been shown as a skill.
        if call and event.tool == "handoff_conversation" and event.status == "ok":
            del self._calls[event.depth, event.call_id]
            return
        started = events.ToolStarted(event.call_id, event.tool, event.arguments, depth=event.depth)
        call = call or _Call(started)
        if not call.shown:
            self._show_call(call)
        took = event.duration
        if call.waited:
            took = max(min(took, event.time - call.started.time - call.waited), 0)
        lines = activity.result(event, took, self._width(event.depth))
        self._note(lines, event.depth, f"call {event.call_id}")
        self._calls.pop((event.depth, event.call_id), None)

    def _show_progress(self, event: events.Progress) -> None:
        self._progress = event
        self._waiting = self._waiting or ("", time.monotonic())
        step = (event.task, 10 * event.done // event.total if event.total else 0)
        if not self._surface.draws_activity and step != self._logged_progress:
            self._logged_progress = step
            line = activity.progress(event, self._width(event.depth), bar=False)
            self._note([line], event.depth, "remarks")

    def _note(self, lines: list[Line], depth: int, group: str) -> None:
        if lines:
            self._end_passage()
            self._surface.activity(_indented(lines, depth), self._group(group))

    def _group(self, own: str) -> str:
        """What happens during a call, a nested agent's work included, stays together with it."""
        return next((f"call {call_id}" for (_, call_id), c in self._calls.items() if c.shown), own)

    def _width(self, depth: int) -> int:
        return max(self._surface.activity_width() - len(_INDENT) * depth, 20)

    def _tail(self) -> list[Line]:
        """What is unfinished. The ticker's thread calls this, holding the lock."""
        surface = self._surface
        passage = self._passage
        lines = []
        if passage and (passage.kind == "answer" or surface.draws_activity):
            lines = _styled(passage, passage.markdown.preview())
        if surface.draws_activity:
            lines += self._spinner(_STALL if passage else _SPINNER_DELAY)
        group = passage.group if passage else self._group("waiting")
        if lines:
            return surface.gap(group) + lines
        return []

    def _spinner(self, patience: float) -> list[Line]:
        if not self._waiting:
            return []
        awaited, since = self._waiting
        elapsed = time.monotonic() - since
        if elapsed < patience:
            return []
        shown = [call.started.depth + 1 for call in self._calls.values() if call.shown]
        depth = max(shown, default=self._depth)
        if self._order.waiting:
            awaited = f"{awaited} (and {plural(self._order.waiting, 'more call')})".lstrip()
        line = activity.waiting(awaited, self._progress, elapsed, self._width(depth))
        return _indented([line], depth)


def _styled(passage: _Passage, lines: list[Line]) -> list[Line]:
    if passage.kind == "reasoning":
        lines = [[("┊ ", "dim"), *restyled(line, "dim italic")] for line in lines]
    return _indented(lines, passage.depth)


def _indented(lines: list[Line], depth: int) -> list[Line]:
    if depth:
        return [[(_INDENT * depth, ""), *line] for line in lines]
    return lines
