"""A conversation, as programs see it."""

from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import field, replace
from functools import partial
from typing import Any, Unpack

from arcli.agent.shapes import input_shape, output_shape
from arcli.api.attachments import Attachment, attach_all
from arcli.api.options import Options, add_listeners, checked
from arcli.api.tracing import tracing
from arcli.api.turn_lock import TurnLock
from arcli.core.errors import AgentFailed
from arcli.core.events import AgentFinished, Event
from arcli.core.frozen import frozen
from arcli.core.host import Host
from arcli.core.images import Image
from arcli.core.messages import Message, Usage
from arcli.core.model import ModelOverride
from arcli.core.run import Run
from arcli.core.secrets import secret_within
from arcli.runtime.state import ConversationState
from arcli.runtime.turn import run_turn


@frozen
class TurnRequest:
    """All that the caller gave for one turn."""

    text: str
    images: Sequence[Image] = ()
    context: Sequence[object] = ()
    # For this turn only, over the conversation's.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    options: Options = field(default_factory=Options)


class Conversation:
    """Keeps the history of one exchange with an agent. Get one from `Agent.conversation`.

    It takes one turn at a time. Only `cancel` may be called while a turn is running.
    """

    def __init__(
        self, state: ConversationState, options: Options | None = None, *, one_turn: bool = False
    ) -> None:
        self._state = state
        state.is_last_turn = one_turn
        self._options = checked(options or {})
        self._lock = TurnLock()

    @property
    def messages(self) -> list[Message]:
        """The transcript so far, as the filters left it, without the system message."""
        return list(self._state.messages)

    @property
    def usage(self) -> Usage:
        return self._state.usage

    @property
    def waiting(self) -> bool:
        """Whether a flow or a remote agent has asked something, which the next message answers."""
        return any(message.team_state.get("waiting") for message in self._state.messages[-1:])

    def ask(
        self,
        text: str = "",
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> str:
        """Answer the next message. Raises `AgentFailed` or `Cancelled`."""
        return self._answer(self._request(text, context, attach, options), Run()).text

    def stream(
        self,
        text: str = "",
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> Generator[Event, None, None]:
        """Answer the next message, yielding each event as it happens. Closing it interrupts."""
        from arcli.api.streaming import stream_events

        request = self._request(text, context, attach, options)
        return stream_events(partial(self._take_turn, request), self._lock)

    def call(
        self,
        request: Any,
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> Any:
        """Send a typed request and get the typed answer."""
        typed = self._typed_request(request, context, attach, options)
        return self._typed_answer(self._answer(typed, Run()).text)

    async def ask_async(
        self,
        text: str = "",
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> str:
        """As `ask`, without blocking the event loop. Cancelling the task cancels the turn."""
        return await self._answer_async(self._request(text, context, attach, options))

    def stream_async(
        self,
        text: str = "",
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> AsyncGenerator[Event, None]:
        """As `stream`, without blocking the event loop."""
        from arcli.api.asynchronous import stream_events_async

        request = self._request(text, context, attach, options)
        return stream_events_async(partial(self._take_turn, request), self._lock)

    async def call_async(
        self,
        request: Any,
        *,
        context: Iterable[object] = (),
        attach: Iterable[Attachment] = (),
        **options: Unpack[Options],
    ) -> Any:
        """As `call`, without blocking the event loop."""
        typed = self._typed_request(request, context, attach, options)
        return self._typed_answer(await self._answer_async(typed))

    def cancel(self) -> None:
        """From any thread: stop the turn that is running, if one is. It raises `Cancelled`."""
        self._lock.cancel()

    def close(self) -> None:
        """Stop the commands that were started in the background. The history stays."""
        self._state.resources.close()

    def _request(
        self, text: str, context: Iterable[object], attach: Iterable[Attachment], options: Options
    ) -> TurnRequest:
        text, images = attach_all(text, attach)
        return TurnRequest(text, images, tuple(context), options=self._options | checked(options))

    def _typed_request(
        self, value: Any, context: Iterable[object], attach: Iterable[Attachment], options: Options
    ) -> TurnRequest:
        text, inputs = input_shape(self._state.agent.inputs).unpack(value)
        return replace(self._request(text, context, attach, options), inputs=inputs)

    def _typed_answer(self, answer: str) -> Any:
        shape = output_shape(self._state.agent.output)
        if shape is None:
            return answer
        try:
            return shape.parse(answer)
        except ValueError as error:
            # Only the author's own text, from `on_fail` or `break_with`, can get this far.
            raise AgentFailed(f"The reply {answer!r} is not the declared output.") from error

    def _answer(self, request: TurnRequest, run: Run) -> AgentFinished:
        self._lock.claim(run)
        return self._take_turn(request, run)

    async def _answer_async(self, request: TurnRequest) -> str:
        from arcli.api.asynchronous import take_turn_async

        finished = await take_turn_async(partial(self._take_turn, request), self._lock)
        return finished.text

    def _take_turn(self, request: TurnRequest, run: Run) -> AgentFinished:
        """Run the turn on this thread. `run` has claimed the lock."""
        with (
            self._lock.holding(run),
            run,
            self._set_up(request) as host,
            tracing(run, host.env, self._state),
        ):
            add_listeners(run, request.options)
            return run_turn(
                self._state,
                run,
                request.text,
                images=request.images,
                context=request.context,
                host=host,
            )

    @contextmanager
    def _set_up(self, request: TurnRequest) -> Iterator[Host]:
        """Put the request's own inputs, model, key and user in force, and give the turn's host."""
        state = self._state
        host = state.host
        override = ModelOverride(request.options.get("model"), request.options.get("api_key"))
        if override != ModelOverride():
            host = replace(host, open_model=partial(host.open_model, override=override))
        if request.options.get("user"):
            host = replace(host, user=request.options["user"])
        with ExitStack() as undo:
            if state.is_last_turn:
                undo.callback(self.close)
            if override.api_key:
                undo.enter_context(secret_within(override.api_key))
            if request.inputs:
                undo.callback(setattr, state, "inputs", state.inputs)
                state.inputs = {**state.inputs, **request.inputs}
            yield host
