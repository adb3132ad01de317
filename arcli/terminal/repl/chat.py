"""A chat between its turns, and what can be done to it."""

import sys
from collections.abc import Generator
from contextlib import closing, redirect_stdout
from dataclasses import replace

from arcli.core.errors import AgentFailed, SetupError
from arcli.core.events import Event, FilterApplied, ToolFinished, ToolStarted
from arcli.core.messages import Message, Usage
from arcli.core.text import plural, printable
from arcli.runtime.history import last_turn_start
from arcli.runtime.inspection import load_skill
from arcli.runtime.intake import message_input
from arcli.runtime.thread import Thread
from arcli.runtime.turn import run_turn
from arcli.sessions.recorder import Recorder
from arcli.terminal.launch import Launch
from arcli.terminal.one_shot import present
from arcli.terminal.output import say
from arcli.terminal.render.lines import print_lines
from arcli.terminal.repl.attachments import attach
from arcli.terminal.repl.inputs import ask_input
from arcli.terminal.repl.reloading import Reloader

_TURNS_RECALLED = 3


class Chat:
    def __init__(self, launch: Launch, *, interactive: bool) -> None:
        self.interactive = interactive
        self.over = False
        # No input filter would take anything out of the line in hand, so the history may keep it.
        self.may_keep_line = False
        self._answers = sys.stdout
        self.open(launch)

    def open(self, launch: Launch) -> None:
        self.launch = launch
        self.reloader = Reloader(launch)
        # Messages as they were typed, before attachments and filters, by place in the transcript.
        self._typed: dict[int, str] = {}
        # A message that is not in the transcript, because its turn failed first.
        self._unsent: str | None = None
        self._failed = False

    @property
    def thread(self) -> Thread:
        return self.launch.thread

    def greet(self) -> None:
        setup, definition = self.launch.setup(), self.launch.definition
        facts = [setup.model, plural(len(definition.skills), "skill") if definition.skills else ""]
        details = "".join(f" · {fact}" for fact in facts if fact)
        heading = [(printable(setup.agent), "bold cyan"), (printable(details), "dim")]
        print_lines([heading], sys.stderr)
        hint = "/help for commands · @ attaches a file · Ctrl-D leaves"
        if slot := message_input(self.thread.agent, self.thread.inputs):
            hint += f"\nEach message is the input `{printable(slot)}`."
        print_lines([[(hint, "dim")]], sys.stderr)
        if session := self.launch.recorder.session:
            from arcli.terminal.transcript import print_transcript

            resumed = f"\nResumed {session.heading.id}, {plural(session.heading.turns, 'turn')}"
            say(resumed, stderr=True)
            print_transcript(self.thread.messages, last=_TURNS_RECALLED)

    def warm_up(self) -> None:
        from arcli.models.routes import warm_up

        if model := self.launch.model():
            warm_up(model)

    def complete_inputs(self) -> None:
        """Ask for each required input, except the one that messages fill."""
        thread = self.thread
        shape, slot = thread.agent._inputs, message_input(thread.agent, thread.inputs)
        missing = [name for name in shape.missing(thread.inputs) if name != slot]
        if missing and not self.interactive:
            shape.check_inputs({**thread.inputs, **({slot: ""} if slot else {})})
        # All or none: with one string left over, messages would start to fill it.
        thread.inputs = {**thread.inputs, **{name: ask_input(shape, name) for name in missing}}

    def send(self, text: str) -> None:
        self._unsent, self.may_keep_line = text, False
        self.reloader.refresh()
        self._take_turn(text)

    def load_skill(self, name: str) -> None:
        from arcli.terminal.render.activity import remark

        self.reloader.refresh()
        print_lines(remark(load_skill(self.thread, name), 80), sys.stderr)
        self.reloader.pin_skills()
        self.launch.save()

    def retry(self) -> tuple[list[Message], list[Message]]:
        """Answer the last message anew, and give its turn as it was and as it is."""
        thread, start = self.thread, last_turn_start(self.thread.messages)
        if self._unsent is not None:
            self.send(self._unsent)
            return [], []
        if start is None:
            raise SetupError("There is no message to send again.")
        self.reloader.refresh()
        old, summary = thread.messages[start:], thread.summary
        thread.truncate(start)
        thread.messages += [message for message in old if message.skill and message.role == "user"]
        try:
            self._take_turn(self._typed.get(start), old[0])
        except BaseException:
            if not any(message.role == "assistant" for message in thread.messages[start:]):
                # Nothing came of it, so the old answer stands.
                thread.messages[start:], thread.summary, self._unsent = old, summary, None
                self.launch.save()
            raise
        return old, thread.messages[last_turn_start(thread.messages) :]

    def undo(self) -> str | None:
        """Take back the last turn, or a skill loaded since, and give the line that began it."""
        unsent, self._unsent, messages = self._unsent, None, self.thread.messages
        if unsent is not None:
            return unsent
        if messages and messages[-1].role == "user" and (skill := messages[-1].skill):
            self.thread.truncate(len(messages) - 1)
            self.reloader.pin_skills()
            self.launch.save()
            return f"/skill {skill}"
        message = self.thread.undo()
        self._typed.pop(len(self.thread.messages), None)
        self.launch.save()
        return message.content if message else None

    def clear(self) -> None:
        """Start a new session with the same agent and inputs."""
        launch = self.launch
        launch.thread = replace(self.thread, messages=[], summary=None, usage=Usage())
        launch.recorder = Recorder(launch.recorder.store)
        self._typed, self._unsent = {}, None

    def say_how_to_retry(self) -> None:
        if self._failed and self.interactive:
            say("Your message is kept: /retry sends it again, /undo drops it.", "dim", stderr=True)
        self._failed = False

    def say_how_to_resume(self) -> None:
        if self.launch.unsaved and self.thread.messages:
            say("The end of this session could not be saved.", "yellow", stderr=True)
        if session_id := self.launch.session_id:
            say(f"To resume: arcli chat --resume {session_id}", "dim", stderr=True)

    def _take_turn(self, typed: str | None, earlier: Message | None = None) -> None:
        """Send what was typed or, where that is not known, an earlier message as it is stored."""
        messages, length = self.thread.messages, len(self.thread.messages)
        self.complete_inputs()
        stored = earlier or Message("user")
        text, images = attach(typed) if typed else (stored.content, stored.images)
        try:
            with redirect_stdout(self._answers):
                present(self.launch, self._watched(run_turn(self.thread, text, images=images)))
        except AgentFailed:
            self._failed = True
            if images and len(messages) == length + 1:
                # A model that takes no images would refuse every later turn too.
                self.thread.truncate(length)
                self.launch.save()
            raise
        finally:
            start = last_turn_start(messages)
            is_repeat = start == length - 1 and self._typed.get(length - 1) == typed
            if typed and start is not None and (len(messages) > length or is_repeat):
                self._typed[start], self._unsent = typed, None

    def _watched(self, turn: Generator[Event, None, None]) -> Generator[Event, None, None]:
        """Note what the input filters did to the message, and what tools did to the definition."""
        waiting, changed = len(self.thread.agent.filter_input), False
        self.may_keep_line = not waiting
        try:
            with closing(turn):
                for event in turn:
                    match event:
                        case FilterApplied(stage="input", depth=0) if waiting:
                            waiting, changed = waiting - 1, changed or event.changed
                            self.may_keep_line = not (waiting or changed)
                        case ToolStarted(depth=0):
                            self.reloader.tool_started()
                        case ToolFinished(depth=0):
                            self.reloader.tool_finished()
                    yield event
        finally:
            self.reloader.tool_finished()


def check_model(launch: Launch) -> None:
    """Fail for a missing key now, and not after the user has written a message."""
    if not callable(choice := launch.thread.agent.model):
        launch.thread.host.open_model(choice)
