"""From the flags of `run` and `chat` to a conversation that is ready for its next turn."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.files import read_text
from arcli.core.host import Host
from arcli.core.model import ModelConfig
from arcli.definitions.config import save_model, user_config_file
from arcli.definitions.discovery import ASSISTANT
from arcli.definitions.loading import Definition, Loader, project_for
from arcli.definitions.model_choice import Models, NoModel
from arcli.definitions.project import Project, find_root
from arcli.runtime.agent import AnyAgent
from arcli.runtime.thread import Thread
from arcli.terminal.approval import Prompter
from arcli.terminal.output import can_ask, say
from arcli.terminal.problems import print_diagnostics
from arcli.terminal.questions import choose_model, settle_trust


@dataclass(frozen=True)
class Flags:
    # None is the project's default agent, or else the assistant.
    agent: str | None = None
    inputs: Sequence[str] = ()
    model: str | None = None
    tools: Path | None = None
    components: Path | None = None
    yes: bool = False


@dataclass
class Launch:
    flags: Flags
    project: Project
    definition: Definition
    prompter: Prompter
    thread: Thread = field(init=False)

    def __post_init__(self) -> None:
        agent = self.definition.pinned
        self.thread = Thread(agent, self.host(), inputs=read_inputs(self.flags.inputs, agent))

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


def launch(flags: Flags) -> Launch:
    """Load the project and the agent, showing their warnings."""
    # Naming an agent runs its code anyway; the assistant must be safe in a stranger's checkout.
    trusted = flags.agent not in (None, ASSISTANT) or settle_trust(find_root())
    project = project_for(flags.agent, trusted=trusted)
    print_diagnostics(project.warnings, stderr=True)
    definition = load_definition(flags, project)
    print_diagnostics((d for d in definition.warnings if d.severity != "note"), stderr=True)
    return Launch(flags, project, definition, Prompter(yes=flags.yes))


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
            path = Path(text[1:]).expanduser()
            if not path.exists():
                remedy = f"For text that starts with @, write -i {name}=@{text}."
                raise SetupError(f"There is no file {path} for the input `{name}`.", remedy)
            text = read_text(path).removesuffix("\n")
        inputs[name] = agent._inputs.convert_input(name, text)
    return inputs
