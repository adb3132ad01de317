"""Turning a conversation into a test with its recording, without a model or a tool."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.core.errors import ArcliError, DefinitionError, Refused, SetupError
from arcli.core.events import Event
from arcli.core.files import shown_path, write_atomically
from arcli.core.messages import Message
from arcli.core.model import Model, Reply, Request
from arcli.core.text import plural
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.core.yamlfile import dump_yaml, parse_yaml
from arcli.definitions.config import config_file, read_config
from arcli.definitions.discovery import ASSISTANT, locate, split_path
from arcli.definitions.project import Project
from arcli.definitions.trust import is_trusted
from arcli.runtime.agent import SKILL_TOOLS
from arcli.runtime.inspection import preview
from arcli.runtime.thread import Thread
from arcli.testing.cases import SUFFIX, CaseFile, cases_in, recording_path
from arcli.testing.drafting import Exchange, draft_turn, exchanges_of, was_refused
from arcli.testing.outcomes import Halt
from arcli.testing.portable import Portable
from arcli.testing.recorder import Recorder
from arcli.testing.recording import Take, message_part, write_recording
from arcli.testing.scripted import default_host
from arcli.testing.stage import Stage
from arcli.testing.suite import Suite, open_suite

_NAME = re.compile(r"\w[\w.-]{0,99}")
_LOST = "The agent's code asks a model for more than a conversation keeps."
_BY_HAND = "Write the test yourself, and record it with `arcli test --record`."


def save_test(
    name: str,
    thread: Thread,
    project: Project,
    *,
    reference: str,
    tools: Path | None = None,
    components: Path | None = None,
    started: float | None = None,
) -> list[Path]:
    """Write `tests/NAME.arcli.yaml` and its recording, or raise `ArcliError` and write nothing.

    `started` is when the first of the conversation's turns began.
    """
    path = _free_path(name, project.root)
    portable = Portable(project.root, thread.host.workdir)
    portable.learn_skills(thread.messages)
    exchanges = exchanges_of(thread.messages)
    kept = [exchange for exchange in exchanges if exchange.is_finished]
    _check_exchanges(kept, thread)
    header: dict[str, Any] = {"agent": _written_reference(reference, project.root, path.parent)}
    extras = {"tools": tools, "components": components}
    header |= {key: _relative(each, path.parent) for key, each in extras.items() if each}

    def read(case: dict[str, Any]) -> tuple[str, CaseFile]:
        text = dump_yaml({**header, "cases": [case]})
        return text, cases_in(parse_yaml(text, str(path)), path)

    _check_skills(kept, project.root)
    suite = _open_as_a_test(read({"say": name})[1], project.root, reference)
    _check_unchanged(suite, started)
    inputs = thread.filtered_inputs if suite.definition.agent.filter_input else {}
    inputs = {**thread.inputs, **inputs}
    confirmed = _confirmed_tools(suite, inputs)
    turns = [draft_turn(each, suite.definition.agent, inputs, confirmed, portable) for each in kept]
    case: dict[str, Any] = {"name": path.name.removesuffix(SUFFIX)}
    case |= {"inputs": inputs} if inputs else {}
    case |= turns[0] if len(turns) == 1 else {"turns": turns}
    text, file = read(portable.pack(case))
    take = _reenact(replace(suite, file=file), kept, portable)

    called = {call.name for each in kept for call, _ in each.calls}
    if real := sorted(called - confirmed - {*SKILL_TOOLS}):
        warning = f"`--record` and `--live` really run {', '.join(real)}, unless given `results`."
        text = f"# {warning}\n{text}"
    if left_out := len(exchanges) - len(kept):
        text = f"# Left out: {plural(left_out, 'turn')} that the model did not finish.\n{text}"
    write_recording(recording_path(path), {file.cases[0].name: take})
    write_atomically(
        path, f"# Saved from a conversation. Edit `expect` to say what matters.\n{text}"
    )
    return [path, recording_path(path)]


def _free_path(name: str, root: Path) -> Path:
    stem = name.removesuffix(".yaml").removesuffix(".arcli")
    if not _NAME.fullmatch(stem):
        raise SetupError(f"`{name}` cannot name a test.", "Use letters, digits, `-` and `_`.")
    path = root / "tests" / f"{stem}{SUFFIX}"
    for taken in filter(os.path.lexists, (path, path.with_suffix(".yml"), recording_path(path))):
        raise SetupError(f"{shown_path(taken)} already exists.", "Choose another name.")
    return path


def _written_reference(reference: str, root: Path, folder: Path) -> str:
    """The agent's name where that finds it, and otherwise its path from the test."""
    if reference == ASSISTANT or not (parts := split_path(reference)):
        return reference
    path, member = parts
    try:
        if locate(member or path.stem, root)[0].samefile(path):
            return member or path.stem
    except SetupError:
        pass
    return _relative(path, folder) + (f":{member}" if member else "")


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _check_exchanges(exchanges: Sequence[Exchange], thread: Thread) -> None:
    if not exchanges:
        cause = "the model has finished no answer" if thread.messages else "it is empty"
        raise ArcliError(f"The conversation cannot be a test yet: {cause}.", "Ask something first.")
    if any(exchange.request.images for exchange in exchanges):
        raise ArcliError("A test cannot hold images.", "Save a conversation that has none.")


def _open_as_a_test(file: CaseFile, root: Path, reference: str) -> Suite:
    # Saving from the assistant must not take up what the user declined in a stranger's checkout.
    trusted = reference != ASSISTANT or is_trusted(root)
    if not trusted and any(each.is_remote for each in read_config(config_file(root)).skill_sources):
        raise ArcliError(
            "A test would use this project's remote skills, which you have not trusted.",
            "Trust the project when `arcli chat` asks, or save a conversation with another agent.",
        )
    try:
        return open_suite(file, trusted=trusted)
    except DefinitionError as error:
        raise ArcliError(
            f"The agent does not load as a test loads it: {error.diagnostics[0].message}",
            "Tests ignore your home skills and your own config. Put what it needs in the project.",
        ) from None


def _confirmed_tools(suite: Suite, inputs: Mapping[str, Any]) -> set[str]:
    def no_model(choice: object) -> Model:
        raise ArcliError(f"The conversation cannot be repeated. {_LOST}", _BY_HAND)

    host = replace(suite.host, open_model=no_model)
    with default_host(lambda folder: host):
        plan = preview(Thread(suite.definition.pinned, host, inputs=inputs))
    return {name for name, tool in plan.tools.items() if tool.confirm}


def _check_unchanged(suite: Suite, started: float | None) -> None:
    for file in suite.definition.files:
        if started and file.exists() and file.stat().st_mtime > started:
            raise ArcliError(
                f"{shown_path(file)} changed after this conversation began, so its answers do not "
                "show what the agent does now.",
                "Ask again in a new conversation (/clear in a chat), and save that.",
            )


def _check_skills(exchanges: Sequence[Exchange], root: Path) -> None:
    home = Path.home()
    shared = [str(home / name / "skills") for name in (".agents", ".claude")]
    for message in (each for exchange in exchanges for each in exchange.messages if each.skill):
        for folder in shared if home != root else ():
            if f"Base directory: {folder}{os.sep}" in message.content:
                raise ArcliError(
                    f"The skill `{message.skill}` is from your home folder, which tests ignore.",
                    f"Copy it into the project with `arcli skills add {folder}/{message.skill}`, "
                    "ask again, and save that.",
                )


def _reenact(suite: Suite, exchanges: Sequence[Exchange], portable: Portable) -> Take:
    """Run the agent on the conversation's own replies and results, and record that."""
    said = [message for exchange in exchanges for message in exchange.messages]
    script = _Script(said, portable)
    stage = Stage(suite.file.cases[0], suite.definition.pinned, suite.host, script)
    script.repeated = stage.thread.messages
    result = stage.play()
    for then, now in zip(said, script.repeated, strict=False):
        is_copied = then.role == "tool" and then.tool not in SKILL_TOOLS
        parts = portable.pack([[message_part(each), each.inputs] for each in (then, now)])
        if parts[0] != parts[1] and not (is_copied and then.is_error == now.is_error):
            subject = f"the skill `{then.skill}`" if then.skill else f"the {then.role}'s message"
            raise ArcliError(
                f"The conversation cannot be repeated: {subject} comes out differently now. "
                "The agent or its inputs changed, or a filter changes text that it has filtered.",
                _BY_HAND,
            )
    if result.status != "passed" or len(said) != len(script.repeated):
        reason = result.reason or "It now ends differently."
        raise ArcliError(f"The conversation cannot be repeated. {reason}", _BY_HAND)
    return script.take


class _Script(Recorder):
    """A recorder whose model and tools give whatever came next in a conversation."""

    name = "a saved conversation"
    context_window: int | None = None

    def __init__(self, said: Sequence[Message], portable: Portable) -> None:
        super().__init__(lambda choice: self, portable)
        self.said = said
        # The transcript of the new run, which shows how far it has come.
        self.repeated: Sequence[Message] = ()
        self._answered = -1

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        position = len(self.repeated)
        if position == self._answered:
            raise Halt(_LOST)
        self._answered = position
        yield Reply(self._next("assistant"))

    def wrap(self, tool: Tool, *, always_runs: bool) -> Tool:
        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            message = self._next("tool")
            if was_refused(message):
                raise Refused(message.content)
            return ToolResult(message.content, message.is_error)

        is_safe = always_runs or (tool.pure and tool.name in SKILL_TOOLS)
        copy = replace(tool, run=run, pure=False)
        return super().wrap(tool if is_safe else copy, always_runs=always_runs)

    def _next(self, role: str) -> Message:
        position = len(self.repeated)
        if position >= len(self.said) or self.said[position].role != role:
            raise Halt(_LOST)
        return self.said[position]
