"""One turn: the loop, with filters, the limit and recovery wrapped around it."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from arcli.core.errors import AgentFailed, ArcliError, describe
from arcli.core.events import (
    AgentFinished,
    AgentStarted,
    Event,
    ModelFinished,
    Notice,
    Retrying,
    RunFailed,
    TextDelta,
)
from arcli.core.host import Decision, Host
from arcli.core.messages import Image, Message, Usage
from arcli.core.model import Model
from arcli.core.secrets import redact
from arcli.core.text import well_formed
from arcli.runtime.agent import AnyAgent
from arcli.runtime.context import Attempt, Break, Context, Retry, Signal
from arcli.runtime.filters import apply_filters
from arcli.runtime.history import answered
from arcli.runtime.intake import check_inputs, take_in
from arcli.runtime.limits import take_permit
from arcli.runtime.loop import is_held_back, run_loop
from arcli.runtime.plan import Plan, make_plan
from arcli.runtime.thread import Thread
from arcli.tools.function import result_text

WITHHELD = "[This message was withheld by an input filter.]"

_UNATTENDED = Decision(False, "the agent runs unattended (`human_in_the_loop` is false).")


def run_turn(
    thread: Thread, text: str, *, images: Sequence[Image] = (), context: Iterable[object] = ()
) -> Generator[Event, None, None]:
    """Yield a turn's events. However it ends, the transcript is one that providers accept."""
    with closing(_Turn(thread, well_formed(text), images, tuple(context)).run()) as events:
        for event in events:
            _notify(thread.agent, event)
            yield event


def answer_of(events: Iterable[Event], watch: Callable[[Event], object] | None = None) -> str:
    answer = ""
    for event in events:
        if watch:
            watch(event)
        if isinstance(event, AgentFinished):
            answer = event.text
    return answer


def new_context(
    thread: Thread, objects: Iterable[object] = (), attempt: Attempt | None = None
) -> Context:
    return Context(
        thread.agent,
        _host_for(thread.agent, thread.host),
        objects=(*objects, *thread.context),
        callers=thread.callers,
        attempt=attempt,
        messages=thread.messages,
    )


def choose_model(ctx: Context) -> Model:
    choice = ctx.agent.model
    return ctx._host.open_model(choice(ctx) if callable(choice) else choice)


class _Turn:
    def __init__(
        self, thread: Thread, text: str, images: Sequence[Image], objects: tuple[object, ...]
    ) -> None:
        self.thread, self.agent = thread, thread.agent
        self.text, self.images, self.objects = text, images, objects
        self.start = len(thread.messages)
        self.broke = self.sensitive = False
        # What is reported if every try fails.
        self.first_error: Exception | None = None

    def run(self) -> Generator[Event, None, None]:
        name, started, usage = self.agent.name, time.monotonic(), Usage()
        yield AgentStarted(name)
        try:
            with closing(self.try_until_settled()) as events:
                for event in events:
                    if isinstance(event, ModelFinished):
                        usage += event.usage
                    yield event
        except Exception as error:
            yield RunFailed(name, redact(describe(error)), usage, time.monotonic() - started)
            if isinstance(error, ArcliError):
                raise AgentFailed(error.message, error.remedy) from error
            raise AgentFailed(describe(error)) from error
        finally:
            self.answer_pending_calls()
            self.thread.usage += usage
        answer = self.thread.messages[-1].content
        duration = time.monotonic() - started
        output = self.as_output(answer)
        yield AgentFinished(name, answer, output, usage, duration, self.broke, self.sensitive)

    def try_until_settled(self) -> Generator[Event, None, None]:
        """Try, and try again for as long as the author asks to."""
        inputs = check_inputs(self.thread, self.text)
        attempt = Attempt()
        while True:
            ctx = new_context(self.thread, self.objects, attempt)
            ctx.messages, ctx.message, ctx.inputs = ctx.messages[: self.start], self.text, inputs
            try:
                return (yield from self.try_or_recover(ctx))
            except Break as signal:
                self.broke = True
                self.thread.truncate(self.start + 1)
                yield from ctx._take_events()
                return (yield from self.reply_for_the_author(signal.text))
            except Retry as signal:
                attempt = signal.attempt
                self.answer_pending_calls()
                if not signal.keep_results:
                    self.thread.truncate(self.start)
                yield from ctx._take_events()
                yield Retrying(redact(attempt.reason or "the agent asked to"), attempt.count)
            finally:
                self.sensitive |= ctx._sensitive

    def try_or_recover(self, ctx: Context) -> Generator[Event, None, None]:
        # Outside the recovery, as no handler can supply a missing model or key.
        model = choose_model(ctx)
        try:
            return (yield from self.try_once(ctx, model))
        except Exception as error:
            _pass_on_signal(error)
            self.first_error = self.first_error or error
            if (yield from self.recover(error, ctx)):
                return None
        raise self.first_error

    def try_once(self, ctx: Context, model: Model) -> Generator[Event, None, None]:
        transcript = self.thread.messages
        message = yield from take_in(self.thread, ctx, self.images)
        if len(transcript) == self.start:
            if transcript[-1:] == [message]:  # It was kept after a failure, and is sent again.
                self.start -= 1
            else:
                transcript.append(message)
        if self.agent.limit and ctx._host.rate_limited:
            yield from take_permit(self.agent.limit, ctx)
        plan = yield from make_plan(self.thread, ctx)
        reply = yield from run_loop(plan, model)
        if filters := self.agent.filter_output:
            text = (yield from apply_filters(filters, reply.content, "output", ctx)) or ""
            _check_filtered(text, plan)
            # Built anew, since reasoning and opaque fields may repeat what a filter removed.
            reply = Message("assistant", text)
        transcript.append(reply)
        if is_held_back(plan):
            yield TextDelta(reply.content)

    def recover(self, error: Exception, ctx: Context) -> Generator[Event, None, bool]:
        """Let `on_fail` answer, and say whether it did."""
        try:
            text = self.agent.on_fail(error, ctx) if self.agent.on_fail else None
        except Exception as second:
            _pass_on_signal(second)
            yield Notice(redact(f"`on_fail` failed too: {describe(second)}"))
            return False
        yield from ctx._take_events()
        if text is not None:
            cause = redact(describe(error)).partition("\n")[0]
            yield Notice(f"`on_fail` answered after this error: {cause}")
            self.answer_pending_calls()
            yield from self.reply_for_the_author(text)
        return text is not None

    def reply_for_the_author(self, reply: object) -> Generator[Event, None, None]:
        text = result_text(reply)  # A typed agent's author may well give the typed answer.
        if len(self.thread.messages) == self.start:
            # The filters did not get to pass the message, so no later turn may send it.
            content = WITHHELD if self.agent.filter_input else self.text
            self.thread.messages.append(Message("user", content))
        self.thread.messages.append(Message("assistant", text, is_error=True))
        yield TextDelta(text)

    def answer_pending_calls(self) -> None:
        self.thread.messages[self.start :] = answered(self.thread.messages[self.start :])

    def as_output(self, answer: str) -> Any:
        if shape := self.agent._output:
            with suppress(ValueError):  # An author's own reply need not fit.
                return shape.dump(shape.parse(answer))
        return answer


def _pass_on_signal(error: Exception) -> None:
    """`break_with` and `retry` count even where other code has wrapped them in an error."""
    if isinstance(error.__cause__, Signal):
        raise error.__cause__ from None


def _check_filtered(answer: str, plan: Plan) -> None:
    try:
        if plan.output:
            plan.output.parse(answer)
    except ValueError as problem:
        raise ArcliError(
            f"The output filters left an answer that does not fit the declared output: {problem}.",
            "They are given its JSON as text, and must keep that valid.",
        ) from None


def _host_for(agent: AnyAgent, host: Host) -> Host:
    if agent.human_in_the_loop:
        return host
    return replace(host, approve=lambda request: _UNATTENDED, ask=lambda question: None)


def _notify(agent: AnyAgent, event: Event) -> None:
    try:
        if agent.on_event:
            agent.on_event(event)
    except Exception:
        import logging

        logging.getLogger("arcli").exception("`on_event` of %s failed", agent.name)
