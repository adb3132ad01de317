"""An agent: a frozen description of what to run."""

import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, cast

from arcli.core import default
from arcli.core.errors import AgentFailed
from arcli.core.events import Event
from arcli.core.messages import Message
from arcli.core.model import ModelChoice
from arcli.runtime.context import Context
from arcli.runtime.fields import settle_fields
from arcli.runtime.history import SummaryRule
from arcli.runtime.limits import Limit
from arcli.runtime.shapes import Shape, input_shape, output_shape
from arcli.skills.skill import Skill, SkillInfo, SkillProvider
from arcli.skills.sources import SkillSource
from arcli.tools.shell.policy import Sandbox

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from arcli.runtime.conversation import Conversation
    from arcli.runtime.group import Agents

    In = TypeVar("In", default=Any)
    Out = TypeVar("Out", default=Any)
else:
    from typing import TypeVar

    In, Out = TypeVar("In"), TypeVar("Out")

Filter = Callable[[str, Context], str | None]
SkillEntry = str | Skill | SkillInfo

DEFAULT_MAX_ROUNDS = 30
DEFAULT_MAX_RESULT_CHARS = 50_000
SKILL_TOOLS: tuple[Literal["load_skill", "activate_skill"], ...] = ("load_skill", "activate_skill")
TOOL_ERROR_MODES: tuple[Literal["continue", "fail"], ...] = ("continue", "fail")


def _calling_file() -> Path | None:
    # Two frames up, past the generated `__init__`, is the code that wrote `Agent(...)`.
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") == "typing":
        frame = frame.f_back
    file = frame.f_globals.get("__file__")
    return Path(file).absolute() if file else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Agent(Generic[In, Out]):
    """`model`, `prompt`, `tools` and `skills` may be functions of the request's `Context`."""

    prompt: str | Callable[[Context], str | Iterable[str]]
    name: str = "agent"
    description: str = ""
    version: str = "1.0.0"
    model: ModelChoice | Callable[[Context], ModelChoice] = None
    inputs: type[In] | Mapping[str, Any] | None = None
    output: type[Out] | Mapping[str, Any] | str | None = None

    tools: Sequence[Any] | Callable[[Context], Iterable[Any]] = ()
    on_tool_error: Literal["continue", "fail"] = "continue"
    tool_timeout: float | None = None
    max_result_chars: int = DEFAULT_MAX_RESULT_CHARS
    max_rounds: int = DEFAULT_MAX_ROUNDS
    human_in_the_loop: bool = True

    skills: Sequence[SkillEntry] | Callable[[Context], Iterable[SkillEntry]] = ()
    skill_sources: Sequence[str | Path | SkillSource] = ()
    skill_provider: SkillProvider | Callable[[str], str | None] | None = None
    skill_tool: Literal["load_skill", "activate_skill"] = "load_skill"

    allowed_commands: Sequence[str] = ()
    ask_commands: Sequence[str] = ()
    allowed_script_dirs: Sequence[str | Path] = ()
    allowed_env: Sequence[str] = ()
    allow_redirects: bool = False
    pass_env: Sequence[str] = ()
    sandbox: Sandbox | Mapping[str, Any] = field(default_factory=Sandbox)

    limit: Limit | None = None
    filter_input: Sequence[Filter] = ()
    filter_output: Sequence[Filter] = ()
    on_fail: Callable[[Exception, Context], str | None] | None = None
    on_event: Callable[[Event], object] | None = None

    # The file that defines the agent, where its relative paths start.
    path: Path | None = field(default_factory=_calling_file)
    _group: "Agents | None" = field(default=None, repr=False)
    # The built-in assistant runs skills that nobody chose, so it asks before their scripts.
    _ask_scripts: bool = field(default=False, repr=False)
    # Only Agent Spec can state one.
    _summarise: SummaryRule | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        settle_fields(self, skill_tool=SKILL_TOOLS, on_tool_error=TOOL_ERROR_MODES)

    def ask(
        self,
        text: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
    ) -> str:
        """Answer one message, or raise `AgentFailed`."""
        return self.conversation(inputs=inputs).ask(text, context=context)

    def stream(
        self,
        text: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
    ) -> Generator[Event, None, None]:
        """Answer one message, yielding each event as it happens."""
        return self.conversation(inputs=inputs).stream(text, context=context)

    def call(self, request: In, *, context: Iterable[object] = ()) -> Out:
        """Send a typed request and get the typed answer, or raise `AgentFailed`."""
        text, inputs = self._inputs.unpack(request)
        answer = self.ask(text, inputs=inputs, context=context)
        try:
            return cast("Out", self._output.parse(answer) if self._output else answer)
        except ValueError as error:
            # Only the author's own text, from `on_fail` or `break_with`, can get this far.
            raise AgentFailed(f"The reply {answer!r} is not the declared output.") from error

    def conversation(
        self,
        messages: Iterable[Message | Mapping[str, Any]] = (),
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
    ) -> "Conversation":
        """Start a conversation that keeps its history."""
        from arcli.runtime.conversation import Conversation
        from arcli.runtime.thread import Thread

        history = [m if isinstance(m, Message) else Message.from_json(m) for m in messages]
        return Conversation(
            Thread(self, default.make_host(self._folder), history, inputs or {}, tuple(context))
        )

    def skill_info(self, *, context: Iterable[object] = ()) -> list[SkillInfo]:
        """The metadata that this agent publishes about its skills. No skill is read."""
        from arcli.runtime.skillset import published_skills

        return published_skills(
            Context(self, default.make_host(self._folder), objects=tuple(context))
        )

    @property
    def _folder(self) -> Path:
        return self.path.parent if self.path else Path.cwd()

    @property
    def _inputs(self) -> Shape:
        return input_shape(self.inputs)

    @property
    def _output(self) -> Shape | None:
        return output_shape(self.output)


AnyAgent = Agent[Any, Any]
