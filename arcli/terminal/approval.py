"""Asking the user whether a call may run, and any other question that comes up in a turn."""

import os
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from arcli.core.events import Event
from arcli.core.questions import ApprovalRequest, ApprovalRequested, Decision, InputRequested
from arcli.core.text import printable
from arcli.terminal.render import keyboard
from arcli.terminal.render.code import diff_lines
from arcli.terminal.render.lines import (
    MEASURE,
    Line,
    crop,
    fold,
    is_styled,
    paint,
    print_lines,
    split,
    window,
    wrap,
    write,
)

if TYPE_CHECKING:
    from arcli.terminal.render.turn import TurnView

_BAR = ("┃ ", "yellow")
_CONTINUED = ("┃↪", "yellow")
_LONGEST_SCOPE = 120
# Unicode calls these printable, but they draw nothing.
_BLANKS = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0")


class Prompter:
    """Answers a turn's questions at the terminal. It remembers "always" for as long as it lives."""

    def __init__(self, *, yes: bool) -> None:
        self._view: TurnView | None = None
        self._yes = yes
        self._always: set[tuple[str, str]] = set()
        self._typed_ahead = ""

    @contextmanager
    def showing(self, view: "TurnView") -> Iterator[None]:
        """Within the block, a question pauses this view."""
        self._view = view
        try:
            yield
        finally:
            self._view = None

    def answer(self, event: Event) -> None:
        """A listener. A question that nobody is there to answer is left to be refused."""
        if isinstance(event, ApprovalRequested) and not event.answered:
            decision = self.approve(event)
            if decision:
                event.answer(decision)
        elif isinstance(event, InputRequested) and not event.answered:
            event.answer(self.ask(event.question))

    def approve(self, request: ApprovalRequest) -> Decision | None:
        """None where there is nobody to ask."""
        if not request.in_person and (self._yes or (request.tool, request.scope) in self._always):
            return Decision(True)
        with self._attention() as keys:
            if keys is None:
                return None
            print_lines(_describe(request, window(sys.stderr)), sys.stderr)
            return self._decide(request, keys)

    def ask(self, question: str) -> str | None:
        """The user's answer, or None where there is nobody or they press Ctrl-D."""
        with self._attention() as keys:
            if keys is None:
                return None
            lines = split([(printable(question), "bold")])
            print_lines(([_BAR, *line] for line in lines), sys.stderr)
            return self._read_text(keys, [("Your answer: ", "")])

    def take_typed_ahead(self) -> str:
        """The keys and pastes that were not taken as answers, as the terminal sent them."""
        typed = self._typed_ahead
        self._typed_ahead = ""
        return typed

    @contextmanager
    def _attention(self) -> Iterator[int | None]:
        with ExitStack() as undo:
            keys = undo.enter_context(keyboard.open_keyboard())
            if keys is None or not keyboard.in_foreground(keys):
                yield None
                return
            self._typed_ahead += keyboard.read_waiting(keys)
            if self._view:
                undo.enter_context(self._view.paused())
            undo.enter_context(keyboard.input_mode(keys, typing=True))
            if is_styled(sys.stderr):
                write(sys.stderr, keyboard.MARK_PASTES)
                undo.callback(write, sys.stderr, keyboard.UNMARK_PASTES)
            yield keys

    def _decide(self, request: ApprovalRequest, keys: int) -> Decision:
        while True:
            line = _read(keys, [("Allow? ", "bold"), (f"{_choices(request)}: ", "")])
            if line is None:
                return Decision(False)
            typed, pasted = keyboard.separate(line)
            self._typed_ahead += pasted
            answer, _, reason = typed.strip().partition(" ")
            answer = answer.lower().rstrip(",.:")
            if answer in ("n", "no"):
                prompt = [("Tell the model why (or press Enter): ", "")]
                reason = reason.strip() or self._read_text(keys, prompt) or ""
                return Decision(False, f"the user said no: {reason}" if reason else "")
            if reason:
                continue
            if answer in ("y", "yes"):
                return Decision(True, in_person=request.in_person)
            if answer in ("a", "always") and request.offers_chat:
                return Decision(True, in_person=True, for_chat=True)
            if answer in ("a", "always") and not request.in_person:
                self._always.add((request.tool, request.scope))
                return Decision(True)

    def _read_text(self, keys: int, prompt: Line) -> str | None:
        line = _read(keys, prompt)
        if line is None:
            return None
        return keyboard.as_text(line)


def _choices(request: ApprovalRequest) -> str:
    if request.offers_chat:
        return "[y]es this once, [n]o, [a]lways in this chat"
    if request.in_person:
        return "[y]es, [n]o"
    return "[y]es, [n]o, [a]lways"


def _read(keys: int, prompt: Line) -> str | None:
    write(sys.stderr, paint([[_BAR, *prompt]], styled=is_styled(sys.stderr))[:-1])
    line = None
    try:
        line = keyboard.read_line(keys)
    finally:
        if line is None or "\n" not in line:
            write(sys.stderr, "\n")
    return line


def _describe(request: ApprovalRequest, size: os.terminal_size) -> list[Line]:
    width = min(size.columns - 2, MEASURE)
    text = request.detail.removesuffix("\n")
    detail = diff_lines(text) if request.kind == "diff" else split([(text, "")])
    # Every row has the bar, and one that carries on a line says so: no text can pose as another.
    body = [
        [_CONTINUED if number else _BAR, *row]
        for line in detail
        for number, row in enumerate(fold(_revealed(line), size.columns - 2))
    ]
    above = [*wrap(_revealed([(request.title, "bold")]), width), []]
    below: list[Line] = [[]]
    if request.offers_chat or not request.in_person:
        scope = crop(request.scope.replace("\n", " "), _LONGEST_SCOPE)
        below += wrap(_revealed([(f"[a]lways covers, in this chat: {scope}", "dim")]), width)
    if len(above) + len(body) + len(below) >= size.lines:
        below += wrap(
            [(f"This is {len(body):,} lines long: scroll up for its start.", "yellow")], width
        )
    return [[], *([_BAR, *row] for row in above), *body, *([_BAR, *row] for row in below)]


def _revealed(line: Line) -> Line:
    """Spell out each character that would draw nothing, move the cursor or reorder the line."""
    spans: Line = []
    for text, style in line:
        start = 0
        for index, char in enumerate("" if text.isascii() and text.isprintable() else text):
            if _is_hidden(char):
                name = {"\t": "⇥   ", "\r": "␍"}.get(char, f"<U+{ord(char):04X}>")
                spans += [(text[start:index], style), (name, "dim" if char == "\t" else "reverse")]
                start = index + 1
        spans.append((text[start:], style))
    return spans


def _is_hidden(char: str) -> bool:
    selector = "VARIATION SELECTOR" in unicodedata.name(char, "")
    return not char.isprintable() or char in _BLANKS or selector
