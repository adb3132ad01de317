"""A test file with its project and its agent, and the three ways to run its cases."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from arcli.api.agent import Agent
from arcli.api.hosts import project_host
from arcli.core.errors import DefinitionError
from arcli.core.files import expand_home
from arcli.core.frozen import frozen
from arcli.core.host import Host
from arcli.core.node import Node
from arcli.definitions.definition import Definition
from arcli.definitions.discovery import split_path
from arcli.definitions.loading import Loader
from arcli.definitions.model_choice import Models
from arcli.definitions.project import Project, open_project
from arcli.definitions.tool_entries import reporting_at
from arcli.testing.cases import Case, CaseFile, recording_path
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recorder import Recorder
from arcli.testing.recording import RecordedCase
from arcli.testing.recording_file import read_recording, write_recording
from arcli.testing.replayer import Replayer
from arcli.testing.runner import CaseRunner, Result, Watch

Runner = Callable[[Case, Models, Watch], Result]

_EXPECTS_NOTHING = (
    "The case expects nothing, so it could never fail.\n"
    "Add `expect`, as in `expect: {contains: TEXT}`."
)
_NO_DIGESTS = (
    "A recording of format 1 does not say what code and model it was made with, so --strict "
    "cannot check them. Record it again."
)
_NOT_RUN = (
    "Not run, as the recording lacks the replies of an agent behind it: {names}. "
    "Name it in the case's `run_tools`, and record again."
)


@frozen
class Suite:
    file: CaseFile
    # Without the user's config and skills, which another machine would lack.
    project: Project
    definition: Definition

    @property
    def host(self) -> Host:
        return project_host(self.project, Agent, protect=self.definition.rights)

    def models(self, flag: str | None) -> Models:
        """The user's models. Raises `SetupError` now if the agent's has no name or key."""
        models = Models(open_project(self.project.root).config, self.project.env, flag)
        choice = self.definition.agent.model
        if not callable(choice):
            models.open(choice)
        return models

    def replay(
        self, cases: Sequence[Case], *, run_tools: bool = False, strict: bool = False
    ) -> list[Result]:
        """With `strict`, a case is stale once a script, function or model has changed."""
        recorded = read_recording(recording_path(self.file.path))
        return [
            self._replay(case, recorded.get(case.name), run_tools=run_tools, strict=strict)
            for case in cases
        ]

    def live(self, case: Case, models: Models, watch: Watch) -> Result:
        """Run a case with the real model and tools, and store nothing."""
        return self._play(case, Recorder(models.open, PathPlaceholders(self.project.root)), watch)

    @contextmanager
    def recording(self, cases: Sequence[Case]) -> Iterator[Runner]:
        """A way to record these cases. They are stored when the block ends, however it does.

        A case that fails keeps the recording that it has. If it has none, it gets this one.
        """
        recorded = self._recorded_earlier(cases)
        fresh: dict[str, RecordedCase] = {}
        failures = []

        def record(case: Case, models: Models, watch: Watch) -> Result:
            recorder = Recorder(models.open, PathPlaceholders(self.project.root))
            result = self._play(case, recorder, watch)
            is_first = case.name not in recorded
            if result.status != "passed":
                failures.append(case)
            was_judged = bool(result.failed_checks) and not recorder.outage
            if result.status == "passed" or (was_judged and is_first):
                fresh[case.name] = recorder.recorded
            elif not is_first:
                result.warnings.append("The earlier recording of this case was kept.")
            return result

        try:
            yield record
        finally:
            recorded |= fresh
            names = [case.name for case in self.file.cases]
            # What a renamed or deleted case left behind goes only once nothing can need it.
            if failures or not recorded.keys() >= set(names):
                names += recorded
            if fresh:
                kept = {name: recorded[name] for name in names if name in recorded}
                write_recording(recording_path(self.file.path), kept)

    def _replay(
        self, case: Case, recorded: RecordedCase | None, *, run_tools: bool, strict: bool
    ) -> Result:
        if recorded is None and any(case.expectations):
            return Result(case, "missing", reason="the case has no recording")
        paths = PathPlaceholders(self.project.root)
        replayer = Replayer(recorded or RecordedCase(), case, paths, run_tools=run_tools)
        result = self._play(case, replayer)
        if strict and result.status == "passed" and result.changes:
            result.status = "stale"
            result.reason = "it was recorded with other code or another model"
        if strict and replayer.recorded.format == 1:
            result.warnings.append(_NO_DIGESTS)
        if run_tools and replayer.replayed:
            names = ", ".join(sorted(replayer.replayed))
            result.warnings.append(_NOT_RUN.format(names=names))
        return result

    def _recorded_earlier(self, cases: Sequence[Case]) -> dict[str, RecordedCase]:
        try:
            return read_recording(recording_path(self.file.path))
        except DefinitionError as error:
            codes = {found.code for found in error.diagnostics}
            may_be_intact = bool(codes & {"newer-format", "unreadable"})
            if may_be_intact or len(cases) < len(self.file.cases):
                raise
            return {}  # It is damaged, and recording every case again is the remedy.

    def _play(
        self, case: Case, recording: Recorder | Replayer, watch: Watch = lambda event: None
    ) -> Result:
        if not any(case.expectations):
            return Result(case, "failed", reason=_EXPECTS_NOTHING)
        return self.runner(case, recording).play(watch)

    def runner(self, case: Case, recording: Recorder | Replayer) -> CaseRunner:
        return CaseRunner(case, self.definition.pinned, self.host, self.project.config, recording)


def open_suite(file: CaseFile, *, trusted: bool = True) -> Suite:
    """Load the file's agent, which runs the project's code. Raises `DefinitionError`."""
    folder = file.path.parent
    root = file.root
    # With no arcli.yaml, the project is the folder that holds `tests/` and `agents/`.
    agents = folder.parent / "agents"
    start = folder
    if folder.name == "tests" and agents.is_dir():
        start = agents
    project = open_project(start, trusted=trusted, user_config=False)

    def located(written: Path) -> Path:
        """From the test's folder, which a test that is being saved may not have yet."""
        places = [Path(os.path.normpath(base / written)) for base in (folder, project.root)]
        return next(filter(Path.exists, places), places[0])

    def path_at(node: Node) -> Path | None:
        if not node.given:
            return None
        written = expand_home(node.text())
        path = located(written)
        if not path.is_file():
            remedy = "A relative path starts at the test file."
            node.error("file-not-found", f"There is no file {written}.", remedy)
        return path

    # A missing database or key matters only once a tool really runs.
    loader = Loader(
        project, Agent, path_at(root["tools"]), path_at(root["components"]), checking=True
    )
    root.source.raise_errors()
    reference = root["agent"].text()
    parts = split_path(reference)
    if parts:
        path, member = parts
        reference = f"{located(path)}:{member}".removesuffix(":")
    with reporting_at(root["agent"], "agent-not-found"), redirect_stdout(sys.stderr):
        return Suite(file, project, loader.load(reference))
    raise DefinitionError(root.source.diagnostics)
