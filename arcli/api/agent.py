"""An agent, with the methods that run it."""

from collections.abc import AsyncGenerator, Generator, Iterable, Mapping
from typing import Any, Unpack, cast

from arcli.agent.config import AgentConfig, In, Out, folder_of_agent
from arcli.api.attachments import Attachment
from arcli.api.conversation import Conversation
from arcli.api.options import Options
from arcli.core.events import Event
from arcli.core.messages import Message
from arcli.core.run import Run
from arcli.definitions.model_choice import as_config
from arcli.runtime.skillset import published_skills
from arcli.runtime.state import ConversationState
from arcli.runtime.turn import new_scope
from arcli.skills.skill import SkillInfo


class Agent(AgentConfig[In, Out]):
    """A frozen description of what to run, safe to share among threads and tasks.

    `model`, `prompt`, `tools` and `skills` may be functions of the request's `Context`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.model, Mapping):
            as_config(self.model)

    def ask(
        self,
        text: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> str:
        """Answer one message, or raise `AgentFailed`."""
        conversation = self._for_one_turn(inputs)
        return conversation.ask(text, context=context, attach=attach, **options)

    def stream(
        self,
        text: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> Generator[Event, None, None]:
        """Answer one message, yielding each event as it happens."""
        conversation = self._for_one_turn(inputs)
        return conversation.stream(text, context=context, attach=attach, **options)

    def call(
        self,
        request: In,
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> Out:
        """Send a typed request and get the typed answer, or raise `AgentFailed`."""
        conversation = self._for_one_turn()
        return cast("Out", conversation.call(request, context=context, attach=attach, **options))

    async def ask_async(
        self,
        text: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> str:
        """As `ask`, without blocking the event loop. Cancelling the task cancels the turn."""
        conversation = self._for_one_turn(inputs)
        return await conversation.ask_async(text, context=context, attach=attach, **options)

    def stream_async(
        self,
        text: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> AsyncGenerator[Event, None]:
        """As `stream`, without blocking the event loop."""
        conversation = self._for_one_turn(inputs)
        return conversation.stream_async(text, context=context, attach=attach, **options)

    async def call_async(
        self,
        request: In,
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> Out:
        """As `call`, without blocking the event loop."""
        conversation = self._for_one_turn()
        return cast(
            "Out", await conversation.call_async(request, context=context, attach=attach, **options)
        )

    def conversation(
        self,
        messages: Iterable[Message | Mapping[str, Any]] = (),
        *,
        inputs: Mapping[str, Any] | None = None,
        context: Iterable[object] = (),
        **options: Unpack[Options],
    ) -> Conversation:
        """Start a conversation that keeps its history. `options` apply to each of its turns."""
        from arcli.api.history import read_history

        state = self._new_state()
        state.messages = read_history(messages)
        state.inputs = inputs or {}
        state.context = tuple(context)
        return Conversation(state, options)

    def skill_info(self, *, context: Iterable[object] = ()) -> list[SkillInfo]:
        """The metadata that this agent publishes about its skills. No skill is read."""
        state = self._new_state()
        scope = new_scope(state, Run(), state.host, history=(), inputs={}, objects=context)
        return published_skills(scope.ctx, state.host)

    def _for_one_turn(self, inputs: Mapping[str, Any] | None = None) -> Conversation:
        state = self._new_state()
        state.inputs = inputs or {}
        return Conversation(state, one_turn=True)

    def _new_state(self) -> ConversationState:
        from arcli.api.hosts import default_host

        return ConversationState(self, default_host(folder_of_agent(self), Agent))
