"""One turn: its first and last event, and the agents that speak in between."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.agent.context import Attempt, Context
from arcli.agent.memory import Memory
from arcli.core.errors import AgentFailed, ArcliError, describe
from arcli.core.events import AgentFinished, AgentStarted, Event, ModelFinished, RunFailed
from arcli.core.host import Host
from arcli.core.images import Image
from arcli.core.logs import log_error
from arcli.core.memory import MemoryStore
from arcli.core.messages import Message, Usage
from arcli.core.run import Listener, Run
from arcli.core.secrets import redact
from arcli.core.text import well_formed
from arcli.runtime.delegation import ask_agent
from arcli.runtime.handover import Lineup, Speakers
from arcli.runtime.history import answer_text
from arcli.runtime.scope import Scope, Spoken
from arcli.runtime.speaker import Speaker, TurnProgress
from arcli.runtime.spending import with_turn_budget
from arcli.runtime.state import ConversationState


def run_turn(
    state: ConversationState,
    run: Run,
    text: str,
    *,
    images: Sequence[Image] = (),
    context: Iterable[object] = (),
    host: Host | None = None,
) -> AgentFinished:
    """Answer a message, and give the last event. Raises `AgentFailed` or `Cancelled`.

    However it ends, the transcript is one that providers accept. `host` replaces the state's.
    """
    host = with_turn_budget(host or state.host, state.agent)
    turn = _Turn(state, run, host, well_formed(text), images, tuple(context))
    return turn.take()


def new_scope(
    state: ConversationState,
    run: Run,
    host: Host,
    *,
    history: Sequence[Message],
    message: str = "",
    inputs: Mapping[str, Any],
    objects: Iterable[object] = (),
    attempt: Attempt | None = None,
) -> Scope:
    objects = (*objects, *state.context)
    host = _with_memory(host, state, objects)
    scope = Scope(state, run, host, run_turn)
    scope.ctx = Context(
        state.agent,
        history=history,
        message=message,
        inputs=inputs,
        attempt=attempt,
        objects=objects,
        env=host.env,
        additions=scope.additions,
        ask_agent=partial(ask_agent, scope),
        memory=Memory(host, run),
    )
    return scope


def _with_memory(host: Host, state: ConversationState, objects: Sequence[object]) -> Host:
    """Nested agents get this host, and so share the conversation's memory and its store."""
    if not host.conversation_id:
        host = replace(host, conversation_id=state.id)
    group = state.agent.internal.group
    if group:
        objects = (*objects, *group.context)
    stores = [each for each in objects if isinstance(each, MemoryStore)]
    if stores:
        return replace(host, open_memory=lambda: stores[0])
    return host


def logging_errors(on_event: Callable[[Event], object]) -> Listener:
    """An `on_event` as a listener. Its errors are logged, and do not stop the turn."""

    def listener(event: Event) -> None:
        try:
            on_event(event)
        except Exception as error:
            log_error("`on_event` failed", error, always=True)

    return listener


class _Turn:
    def __init__(
        self,
        state: ConversationState,
        run: Run,
        host: Host,
        text: str,
        images: Sequence[Image],
        objects: tuple[object, ...],
    ) -> None:
        self.state = state
        self.agent = state.agent
        self.run = run
        self.host = host
        self.text = text
        self.objects = objects
        self.progress = TurnProgress(run, images, start=len(state.messages))
        self.usage = Usage()

    def take(self) -> AgentFinished:
        name = self.agent.name
        started = time.monotonic()
        self.listen()
        self.run.emit(AgentStarted(name))
        try:
            spoken = self.answer()
        except Exception as error:
            duration = time.monotonic() - started
            # In a cancelled run, this raises `Cancelled`.
            self.run.emit(RunFailed(name, redact(describe(error)), self.usage, duration))
            if isinstance(error, ArcliError):
                raise AgentFailed(error.message, error.remedy) from error
            raise AgentFailed(describe(error)) from error
        finished = AgentFinished(
            name,
            text=answer_text(self.state.messages),
            output=spoken.output,
            usage=self.usage,
            duration=time.monotonic() - started,
            broke=self.progress.broke,
            sensitive=self.progress.sensitive,
        )
        self.run.emit(finished)
        return finished

    def listen(self) -> None:
        if not self.agent.human_in_the_loop:
            self.run.unattended = True
        if self.agent.on_event:
            self.run.listen(logging_errors(self.agent.on_event))
        self.run.listen(self.count_usage)

    def count_usage(self, event: Event) -> None:
        """Nested agents' requests count too."""
        if isinstance(event, ModelFinished):
            self.usage += event.usage
            self.state.usage += event.usage

    def answer(self) -> Spoken:
        """The agent that was asked takes in every request, whoever goes on to answer it."""
        if self.state.callers:
            return self.answer_a_caller()
        scope = self.new_scope(self.state, self.host, history=(), inputs={})
        speakers = Speakers(scope, Lineup(self.agent))
        holder = self.agent
        if self.agent.handoffs:
            holder = speakers.resume()
        if holder is self.agent:
            spoken = self.speak_first(scope, speakers.prepared(holder))
            return speakers.follow(holder, spoken)
        spoken = self.speak_first(scope, self.agent, only_take_in=True)
        if spoken.hand_over or spoken.was_overruled:
            return speakers.follow(self.agent, spoken)
        return speakers.follow(holder)

    def answer_a_caller(self) -> Spoken:
        """An agent that another asks has no conversation with the user to hand over."""
        make_scope = partial(self.new_scope, self.state, self.host)
        spoken = Speaker(self.progress, self.state, self.text, make_scope).speak()
        if spoken.hand_over and spoken.hand_over.now:
            caller = self.state.callers[-1].name
            raise ArcliError(f"`{self.agent.name}` cannot hand over while it answers `{caller}`.")
        return spoken

    def speak_first(self, turn: Scope, agent: AnyAgent, *, only_take_in: bool = False) -> Spoken:
        """`agent` is the one that was asked, with the tool for any `handoffs`."""
        make_scope = partial(self.new_scope, self.state, self.host)
        self.state.agent = agent
        try:
            speaker = Speaker(self.progress, self.state, self.text, make_scope)
            spoken = speaker.speak(only_take_in=only_take_in)
        finally:
            self.state.agent = self.agent
        # Later speakers get the inputs as its filters left them.
        turn.ctx = speaker.scope.ctx
        return spoken

    def speak(self, outer: Scope, agent: AnyAgent, *, final: bool = True) -> Spoken:
        """Let another agent answer in this turn. `outer` is of the agent or team that wants it."""
        state = outer.state.for_speaker(agent, outer.ctx.inputs)
        make_scope = partial(self.new_scope, state, with_turn_budget(outer.host, agent))
        text = state.messages[self.progress.start].content
        speaker = Speaker(self.progress, state, text, make_scope, final=final and outer.final)
        try:
            with self.settings_of(agent):
                return speaker.speak()
        finally:
            outer.state.summary = state.summary

    @contextmanager
    def settings_of(self, agent: AnyAgent) -> Iterator[None]:
        """Put a speaker's `human_in_the_loop` and `on_event` in force while it speaks."""
        was_unattended = self.run.unattended
        is_speaking = True
        # That of the agent that was asked hears the whole turn already.
        if agent.on_event and agent.on_event != self.agent.on_event:
            listener = logging_errors(agent.on_event)
            self.run.listen(lambda event: is_speaking and listener(event))
        self.run.unattended = was_unattended or not agent.human_in_the_loop
        try:
            yield
        finally:
            is_speaking = False
            self.run.unattended = was_unattended

    def new_scope(self, state: ConversationState, host: Host, **details: Any) -> Scope:
        scope = new_scope(state, self.run, host, objects=self.objects, **details)
        scope.speak = partial(self.speak, scope)
        return scope
