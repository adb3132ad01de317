"""One turn: the answer on stdout, everything else on stderr, and the session saved."""

import json
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext, redirect_stdout
from dataclasses import asdict
from typing import Literal, TextIO

from arcli.core.errors import SetupError
from arcli.core.events import (
    AgentFinished,
    Event,
    ModelStarted,
    RunFailed,
    TextDelta,
    ToolFinished,
    ToolStarted,
)
from arcli.core.files import MAX_TEXT_BYTES, decode
from arcli.core.secrets import redact
from arcli.runtime.turn import run_turn
from arcli.terminal.launch import Launch
from arcli.terminal.render.turn import TurnView

Form = Literal["text", "json", "events"]

# Each comes just after the transcript has grown.
_WORTH_SAVING = (ModelStarted, ToolStarted, ToolFinished, AgentFinished, RunFailed)


def read_message(given: str | None, *, use_stdin: bool) -> str:
    """The argument, followed by whatever is piped in."""
    piped = ""
    if use_stdin and sys.stdin is not None and not sys.stdin.isatty():
        data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise SetupError("More than 10 MiB was piped in.", "Send less, or use --batch.")
        piped = decode(data, "<stdin>").strip("\n")
    return "\n\n".join(part for part in (given, piped) if part and part.strip())


def answer(launch: Launch, message: str, form: Form) -> None:
    present(launch, run_turn(launch.thread, message), form)


def present(launch: Launch, turn: Generator[Event, None, None], form: Form = "text") -> None:
    stdout = sys.stdout
    on_screen = form == "text" and stdout.isatty()
    # What a user's tool prints must not end up in the answer.
    with nullcontext() if on_screen else redirect_stdout(sys.stderr):
        events = _shown(launch, turn, on_screen=on_screen, quiet=form == "events")
        with closing(events):
            if form == "events":
                for event in events:
                    _write_json(event.to_json(), stdout)
            elif form == "json":
                _write_result(launch, events, stdout)
            else:
                _write_answer(launch, events, None if on_screen else stdout)


def _shown(
    launch: Launch, turn: Generator[Event, None, None], *, on_screen: bool, quiet: bool
) -> Generator[Event, None, None]:
    try:
        with TurnView(answer=on_screen) as view, closing(turn) as events:
            launch.prompter.view = view
            for event in events:
                # A store that has failed may be slow to, so it is tried only once a turn.
                if isinstance(event, _WORTH_SAVING) and not (event.depth or launch.unsaved):
                    launch.save()
                if not quiet:
                    view.show(event)
                yield event
    finally:
        launch.prompter.view = None
        launch.save()


def _write_answer(launch: Launch, events: Iterator[Event], stdout: TextIO | None) -> None:
    # Text is held while it may yet introduce a tool call, or be replaced after a failure.
    may_stream, streams, written = not launch.thread.agent.on_fail, False, ""
    for event in events:
        if stdout is None or event.depth:
            continue
        if isinstance(event, ModelStarted):
            streams = may_stream and not event.tools
        elif isinstance(event, TextDelta) and streams:
            written = event.text or written
            stdout.write(event.text)
        elif isinstance(event, AgentFinished):
            if not streams:
                stdout.write(written := event.text)
            stdout.write("" if written.endswith("\n") else "\n")
        stdout.flush()


def _write_result(launch: Launch, events: Iterator[Event], stdout: TextIO) -> None:
    for event in events:
        if isinstance(event, AgentFinished | RunFailed) and not event.depth:
            _write_json({**outcome(event), "session": launch.session_id}, stdout)


def outcome(event: AgentFinished | RunFailed) -> dict[str, object]:
    """How a turn ended, as `--json` and `--batch` print it."""
    if isinstance(event, RunFailed):
        return {"output": None, "error": event.error, "usage": asdict(event.usage)}
    return {"output": event.output, "usage": asdict(event.usage)}


def _write_json(data: object, stdout: TextIO) -> None:
    print(redact(json.dumps(data, default=str)), file=stdout, flush=True)
