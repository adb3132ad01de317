"""One turn: the loop, with filters, the limit and recovery wrapped around it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from arcli.agent.context import Attempt, Break, Context, Retry, Signal
from arcli.agent.shapes import output_shape
from arcli.agent.team import Team
from arcli.core.budget import BudgetExceeded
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
from arcli.core.host import Host
from arcli.core.images import Image
from arcli.core.logs import log_error
from arcli.core.messages import Message, Usage
from arcli.core.model import Model
from arcli.core.run import Listener, Run
from arcli.core.secrets import redact
from arcli.core.text import well_formed
from arcli.runtime.delegation import ask_agent
from arcli.runtime.filters import apply_filters
from arcli.runtime.history import fill_missing_results
from arcli.runtime.intake import check_inputs, take_in
from arcli.runtime.limits import take_permit
from arcli.runtime.loop import is_held_back, run_loop
from arcli.runtime.plan import Plan, make_plan
from arcli.runtime.scope import Scope
from arcli.runtime.spending import require_prices, with_turn_budget
from arcli.runtime.state import ConversationState
from arcli.tools.function import result_text

WITHHELD = "[This message was withheld by an input filter.]"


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
    scope = Scope(state, run, host, run_turn)
    scope.ctx = Context(
        state.agent,
        history=history,
        message=message,
        inputs=inputs,
        attempt=attempt,
        objects=(*objects, *state.context),
        env=host.env,
        additions=scope.additions,
        ask_agent=partial(ask_agent, scope),
    )
    return scope


def choose_model(scope: Scope) -> Model:
    choice = scope.agent.model
    if callable(choice):
        choice = choice(scope.ctx)
    return scope.host.open_model(choice)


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
        self.images = images
        self.objects = objects
        # Where this turn's messages begin in the transcript.
        self.start = len(state.messages)
        self.usage = Usage()
        self.broke = False
        self.sensitive = False
        self.team_output: Any = None
        # What is reported if every try fails.
        self.first_error: Exception | None = None

    def take(self) -> AgentFinished:
        name = self.agent.name
        started = time.monotonic()
        self.listen()
        self.run.emit(AgentStarted(name))
        try:
            self.try_until_done()
        except Exception as error:
            duration = time.monotonic() - started
            # In a cancelled run, this raises `Cancelled`.
            self.run.emit(RunFailed(name, redact(describe(error)), self.usage, duration))
            if isinstance(error, ArcliError):
                raise AgentFailed(error.message, error.remedy) from error
            raise AgentFailed(describe(error)) from error
        finally:
            self.close_transcript()
        answer = self.state.messages[-1].content
        finished = AgentFinished(
            name,
            text=answer,
            output=self.as_output(answer),
            usage=self.usage,
            duration=time.monotonic() - started,
            broke=self.broke,
            sensitive=self.sensitive,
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

    def try_until_done(self) -> None:
        """Try, and try again for as long as the author asks to."""
        inputs = check_inputs(self.state, self.text)
        attempt = Attempt()
        while True:
            scope = new_scope(
                self.state,
                self.run,
                self.host,
                history=self.state.messages[: self.start],
                message=self.text,
                inputs=inputs,
                objects=self.objects,
                attempt=attempt,
            )
            try:
                self.try_or_recover(scope)
                return
            except Break as signal:
                self.broke = True
                self.state.truncate(self.start + 1)
                self.reply_for_the_author(signal.text)
                return
            except Retry as signal:
                attempt = signal.attempt
                self.close_transcript()
                if not signal.keep_results:
                    self.state.truncate(self.start)
                reason = redact(attempt.reason or "the agent asked to")
                self.run.emit(Retrying(reason, attempt.count))
            finally:
                self.sensitive |= scope.sensitive

    def try_or_recover(self, scope: Scope) -> None:
        # Outside the recovery, as no handler can supply a missing model or key.
        team = self.agent.internal.team
        if team:
            answer = partial(self.ask_team, team)
        else:
            model = choose_model(scope)
            require_prices(model, self.agent, self.host)
            answer = partial(self.run_agent, model)
        try:
            self.accept_request(scope)
            answer(scope)
            return
        except BudgetExceeded:
            raise  # Trying again cannot help, and a polite reply would hide it.
        except Exception as error:
            self.run.check()
            _pass_on_signal(error)
            self.first_error = self.first_error or error
            if self.recover(error, scope):
                return
        raise self.first_error

    def accept_request(self, scope: Scope) -> None:
        transcript = self.state.messages
        message = take_in(scope, self.images)
        if len(transcript) == self.start:
            if transcript[-1:] == [message]:  # It was kept after a failure, and is sent again.
                self.start -= 1
            else:
                transcript.append(message)
        if self.agent.limit and self.host.rate_limited:
            take_permit(self.agent.limit, scope)

    def ask_team(self, team: Team, scope: Scope) -> None:
        self.team_output = team.take_turn(scope)

    def run_agent(self, model: Model, scope: Scope) -> None:
        plan = make_plan(scope)
        reply = run_loop(plan, model)
        if self.agent.filter_output:
            text = apply_filters(self.agent.filter_output, reply.content, "output", scope) or ""
            _check_filtered(text, plan)
            # Built anew, since reasoning and opaque fields may repeat what a filter removed.
            reply = Message("assistant", text)
        self.state.messages.append(reply)
        if is_held_back(plan):
            self.run.emit(TextDelta(reply.content))

    def recover(self, error: Exception, scope: Scope) -> bool:
        """Let `on_fail` answer, and say whether it did."""
        if self.agent.on_fail is None:
            return False
        try:
            text = self.agent.on_fail(error, scope.ctx)
        except Exception as second:
            _pass_on_signal(second)
            self.run.emit(Notice(redact(f"`on_fail` failed too: {describe(second)}")))
            return False
        if text is None:
            return False
        cause = redact(describe(error)).partition("\n")[0]
        self.run.emit(Notice(f"`on_fail` answered after this error: {cause}"))
        self.close_transcript()
        self.reply_for_the_author(text)
        return True

    def reply_for_the_author(self, reply: object) -> None:
        text = result_text(reply)  # A typed agent's author may well give the typed answer.
        if len(self.state.messages) == self.start:
            message = Message("user", self.text)
            if self.agent.filter_input:
                # The filters did not get to pass the message, so no later turn may send it.
                message = replace(message, content=WITHHELD, bare="")
            self.state.messages.append(message)
        self.state.messages.append(Message("assistant", text, is_error=True))
        self.run.emit(TextDelta(text))

    def close_transcript(self) -> None:
        """Give a result to each call of this turn that has none."""
        messages = self.state.messages
        messages[self.start :] = fill_missing_results(messages[self.start :])

    def as_output(self, answer: str) -> Any:
        if self.team_output is not None:
            return self.team_output
        shape = output_shape(self.agent.output)
        if shape:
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
