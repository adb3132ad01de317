"""From the flags of `run` and `chat` to a conversation that is ready for its next turn."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.files import expand_home, read_text
from arcli.core.host import Host
from arcli.core.messages import Message
from arcli.core.model import ModelConfig
from arcli.definitions.config import save_model, user_config_file
from arcli.definitions.discovery import ASSISTANT, split_path
from arcli.definitions.loading import Definition, Loader, project_for
from arcli.definitions.model_choice import Models, NoModel
from arcli.definitions.project import Project, find_root
from arcli.definitions.trust import is_trusted
from arcli.runtime.agent import AnyAgent
from arcli.runtime.history import answered
from arcli.runtime.thread import Thread
from arcli.sessions.database import StoreError
from arcli.sessions.recorder import Recorder
from arcli.sessions.session import Session, Setup
from arcli.sessions.store import Store
from arcli.terminal.approval import Prompter
from arcli.terminal.output import can_ask, say, warn
from arcli.terminal.problems import print_diagnostics
from arcli.terminal.questions import choose_model, settle_trust
from arcli.terminal.resuming import latest_session, references


@dataclass(frozen=True)
class Flags:
    # None is the project's default agent, or else the assistant.
    agent: str | None = None
    inputs: Sequence[str] = ()
    model: str | None = None
    tools: Path | None = None
    components: Path | None = None
    yes: bool = False
    # `--continue` and `--resume`.
    latest: bool = False
    resume: str | None = None
    save: bool = False
    # The agent came from a session, and the user has not chosen to run this project's code.
    implied: bool = False

    @property
    def names_agent(self) -> bool:
        return self.agent not in (None, ASSISTANT) and not self.implied


@dataclass
class Launch:
    flags: Flags
    project: Project
    definition: Definition
    prompter: Prompter
    recorder: Recorder = field(default_factory=lambda: Recorder(Store()))
    thread: Thread = field(init=False)
    # The last save failed, and the user has been told.
    unsaved: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        agent = self.definition.pinned
        self.thread = Thread(agent, self.host(), inputs=read_inputs(self.flags.inputs, agent))

    @property
    def session_id(self) -> str | None:
        """What `--resume` takes, once something has been saved."""
        return self.recorder.id if self.flags.save and self.recorder.session else None

    def host(self) -> Host:
        host = self.project.host(self.flags.model, protect=self.definition.rights)
        return replace(host, approve=self.prompter.approve, ask=self.prompter.ask)

    def model(self) -> ModelConfig | None:
        """The model that the next turn gets, unless the agent's code supplies it."""
        choice = self.thread.agent.model
        models = Models(self.project.config, self.flags.model)
        chosen = None if callable(choice) else models.choose(choice)
        return chosen if isinstance(chosen, ModelConfig) else None

    def require_model(self) -> None:
        """With no model set, let a person choose one and keep the choice."""
        try:
            self.model()
        except NoModel:
            if not can_ask():
                raise
            name, path = choose_model(), user_config_file()
            save_model(path, name)
            say(f"Saved as your default in {path}", "dim", stderr=True)
            config = replace(self.project.config, model=ModelConfig(name))
            self.project = replace(self.project, config=config)
            self.thread.host = self.host()

    def become(self, flags: Flags, project: Project, definition: Definition) -> None:
        """Go on with the conversation under another definition."""
        self.flags, self.project, self.definition = flags, project, definition
        thread, declared = self.thread, definition.agent._inputs.properties
        thread.agent, thread.host = definition.pinned, self.host()
        thread.inputs, thread.filtered_inputs = (
            {name: value for name, value in inputs.items() if name in declared}
            for inputs in (thread.inputs, thread.filtered_inputs)
        )

    def save(self) -> None:
        """Bring the stored session up to date. A store that fails never stops the conversation."""
        if not self.flags.save:
            return
        before = self.recorder.id
        try:
            self.recorder.save(self.thread, self.setup())
        except StoreError as error:
            if not self.unsaved:
                warn(f"This session is not being saved. {error}")
            self.unsaved = True
            return
        if self.recorder.id != before:
            warn(f"Another process changed session {before}, so this is now {self.recorder.id}.")
        elif self.unsaved:
            say("The session is being saved again.", "dim", stderr=True)
        self.unsaved = False

    def setup(self) -> Setup:
        flags, agent = self.flags, self.definition.agent
        tools, components = (
            str(p.absolute()) if p else None for p in (flags.tools, flags.components)
        )
        root, reference = str(self.project.root), self.definition.reference
        setup = Setup(
            root, agent.name, reference, flags.names_agent, tools=tools, components=components
        )
        if flags.model:
            return replace(setup, model=flags.model, model_from="flag")
        if default := self._default_model():
            return replace(setup, model=default, model_from="default")
        with suppress(SetupError):
            return replace(setup, model=(self.model() or ModelConfig()).name)
        return setup

    def _default_model(self) -> str:
        """The model that the agent leaves to the user, where a name says all about it."""
        own, config = self.definition.agent.model, self.project.config.model
        if own and not (isinstance(own, ModelConfig) and not own.name):
            return ""
        only_a_name = config.name if config and config == ModelConfig(config.name) else ""
        return os.environ.get("ARCLI_MODEL", "").strip() or only_a_name

    def _restore(self, session: Session, messages: list[Message]) -> None:
        thread, flags, setup = self.thread, self.flags, session.setup
        self.recorder = Recorder(self.recorder.store, session, messages)
        # A process that was killed may have left a call unanswered.
        thread.messages = list(answered(messages))
        thread.summary, thread.usage = session.summary, session.usage
        thread.inputs, thread.filtered_inputs = {**session.inputs, **thread.inputs}, session.inputs
        default_changed = self._default_model() != setup.model and not self.definition.agent.model
        if setup.model_from == "flag" or (setup.model_from == "default" and default_changed):
            flags = replace(flags, model=flags.model or setup.model)
        self.become(flags, self.project, self.definition)


def launch(flags: Flags, store: Store | None = None) -> Launch:
    """Load the project, the agent and any session to go on with, showing their warnings."""
    store = store or Store()
    stored = None if flags.resume is None else store.load(flags.resume)
    if stored and flags.agent is None:
        flags = _with_agent_of(stored[0].setup, flags)
    project = open_project_for(flags)
    if flags.latest:
        stored = store.load(latest_session(store, project, flags.agent))
    if stored:
        flags = _with_files_of(stored[0].setup, flags, project)
    definition = load_definition(flags, project)
    print_diagnostics((d for d in definition.warnings if d.severity != "note"), stderr=True)
    started = Launch(flags, project, definition, Prompter(yes=flags.yes), Recorder(store))
    if stored:
        started._restore(*stored)
    return started


def open_project_for(flags: Flags) -> Project:
    # Naming an agent runs its code anyway; the assistant must be safe in a stranger's checkout.
    trusted = flags.names_agent or settle_trust(_root_for(flags.agent))
    project = project_for(flags.agent, trusted=trusted)
    print_diagnostics(project.warnings, stderr=True)
    return project


def _root_for(agent: str | None) -> Path:
    parts = split_path(agent or "")
    return find_root(parts[0].absolute().parent if parts else None)


def _with_agent_of(setup: Setup, flags: Flags) -> Flags:
    """A session brings back its agent, with no more trust than the user gave it then."""
    if not (setup.named or setup.reference == ASSISTANT or is_trusted(Path(setup.root))):
        return flags
    # An agent that lies in no project takes the working folder's, which may be a stranger's.
    same_project = str(_root_for(setup.reference)) == setup.root
    return replace(flags, agent=setup.reference, implied=not (setup.named and same_project))


def _with_files_of(setup: Setup, flags: Flags, project: Project) -> Flags:
    if flags.agent and setup.reference not in references(flags.agent, project.root):
        return flags
    tools, components = (Path(path) if path else None for path in (setup.tools, setup.components))
    return replace(flags, tools=flags.tools or tools, components=flags.components or components)


def load_definition(flags: Flags, project: Project) -> Definition:
    tools, components = (path and path.absolute() for path in (flags.tools, flags.components))
    loader = Loader(project, tools, components)
    # What a user's file prints as it is imported is not the answer.
    with redirect_stdout(sys.stderr):
        if flags.agent:
            return loader.load(flags.agent)
        return loader.load(project.config.agent or ASSISTANT, project.root)


def read_inputs(pairs: Sequence[str], agent: AnyAgent) -> dict[str, Any]:
    """`-i` values, as their declared types."""
    inputs = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise SetupError(f"`-i {pair}` gives no value.", f"Write -i {pair}=VALUE.")
        if text.startswith("@@"):
            text = text[1:]
        elif text.startswith("@"):
            path = expand_home(text[1:])
            if not path.exists():
                remedy = f"For text that starts with @, write -i {name}=@{text}."
                raise SetupError(f"There is no file {path} for the input `{name}`.", remedy)
            text = read_text(path).removesuffix("\n")
        inputs[name] = agent._inputs.convert_input(name, text)
    return inputs
