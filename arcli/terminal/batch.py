"""`arcli run --batch`: JSON Lines in and out, several rows at a time."""

import io
import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO, cast

from arcli.agent.shapes import input_shape
from arcli.api.editable import EditableConversation
from arcli.core.errors import AgentFailed, describe
from arcli.core.events import AgentFinished, Event, RunFailed
from arcli.core.questions import ApprovalRequested
from arcli.core.secrets import redact
from arcli.core.text import plural
from arcli.core.threads import map_in_order
from arcli.definitions.batch_file import Row, numbered_lines, read_row
from arcli.runtime.state import ConversationState
from arcli.sessions.batch_journal import Journal
from arcli.terminal.launch import Launch
from arcli.terminal.one_shot import outcome
from arcli.terminal.output import console, say, warn


def run_batch(launch: Launch, path: Path, message: str, *, jobs: int, resume: bool) -> int:
    """Print a result for each row, and give the exit code. `message` goes before each row's."""
    template = _template(launch)
    declared = input_shape(template.agent.inputs).properties
    if not callable(template.agent.model):
        template.host.open_model(template.agent.model)  # A missing key fails once, not per row.
    identity = [launch.definition.reference, path.absolute(), message, template.inputs]
    journal = Journal(json.dumps(identity, default=str), resume=resume)
    counts: Counter[str] = Counter()

    def work(numbered: tuple[int, str]) -> tuple[str, str]:
        if earlier := journal.finished(*numbered):
            return "kept", earlier
        result = _answer(read_row(*numbered, declared), template, message, yes=launch.flags.yes)
        line = redact(json.dumps(result))
        if "error" in result:
            return "failed", line
        journal.record(*numbered, line)
        return "answered", line

    again = "Run the same command with --continue"
    try:
        with (
            _open(path) as file,
            _progress(path, sys.stdout) as advance,
            redirect_stdout(sys.stderr),
            closing(map_in_order(work, numbered_lines(file), jobs)) as results,
        ):
            for status, line in results:
                counts[status] += 1
                advance(line, counts["failed"])
    except KeyboardInterrupt:
        say(f"Interrupted. {again} to go on without repeating finished rows.", stderr=True)
        raise
    finally:
        if journal.failure:
            warn(f"Finished rows could not be noted for --continue: {journal.failure}.")
    summary = [plural(counts.total(), "row")]
    summary += [f"{counts['kept']:,} finished earlier"] if counts["kept"] else []
    if counts["failed"]:
        summary.append(f"{counts['failed']:,} failed. {again} to try only those again")
    else:
        journal.discard()
    say(", ".join(summary) + ".", "red" if counts["failed"] else "dim", stderr=True)
    return 1 if counts["failed"] else 0


def _template(launch: Launch) -> ConversationState:
    """The conversation that each row starts from. Its limit only delays."""
    agent = launch.state.agent
    if agent.limit:
        agent = replace(agent, limit=replace(agent.limit, wait=math.inf))
    return replace(launch.state, agent=agent)


def _answer(row: Row, template: ConversationState, message: str, *, yes: bool) -> dict[str, Any]:
    """Nobody is asked anything."""
    result: dict[str, Any] = {"line": row.line}
    if row.id is not None:
        result["id"] = row.id
    text = "\n\n".join(filter(None, (message, row.message)))
    if row.problem or not (text or row.inputs):
        return {**result, "output": None, "error": row.problem or "The row is empty."}

    def listen(event: Event) -> None:
        if isinstance(event, AgentFinished | RunFailed) and not event.depth:
            result.update(outcome(event))
        elif isinstance(event, ApprovalRequested) and yes:
            event.answer(True)

    inputs = {**template.inputs, **row.inputs}
    state = replace(template, messages=list(template.messages), inputs=inputs)
    try:
        EditableConversation(state, one_turn=True).send(text, [listen])
    except AgentFailed:
        pass  # Its `RunFailed` came first.
    except SystemExit as error:  # The author's code gave up on this row.
        result.update(output=None, error=describe(error))
    return result


def _open(path: Path) -> io.BufferedReader:
    return cast("io.BufferedReader", sys.stdin.buffer) if str(path) == "-" else path.open("rb")


@contextmanager
def _progress(path: Path, stdout: TextIO) -> Iterator[Callable[[str, int], None]]:
    """Gives the function that prints a result, and keeps a bar below the results on a terminal."""
    if not sys.stderr.isatty():
        yield lambda line, failed: print(line, file=stdout, flush=True)
        return
    from rich import progress

    total = None
    if path.is_file():
        with _open(path) as file:
            total = sum(1 for _ in numbered_lines(file))
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    screen = console(stderr=True)
    with progress.Progress(
        *columns, "{task.description}", console=screen, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)

        def advance(line: str, failed: int) -> None:
            if stdout.isatty():
                screen.print(line, soft_wrap=True)
            else:
                print(line, file=stdout, flush=True)
            bar.update(task, advance=1, description=f"{failed:,} failed" if failed else "")

        yield advance
