"""Leading a very small model through a request, one narrow question at a time.

Shown an ordinary request, SmolLM2 ignores its skills or calls a tool for ever. So the order of
steps is fixed here (choose, load, call, answer), and the model supplies what goes into each.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any, TypeVar

from arcli.core.errors import ModelError
from arcli.core.events import Event
from arcli.core.model import Request, ToolSpec
from arcli.models.chunks import Chunk, Chunks
from arcli.models.local import prompts
from arcli.models.local.examples import command_starts
from arcli.models.local.prompts import NO_TOOL, Body
from arcli.models.local.situation import SHELL, UserTurn, read_situation

T = TypeVar("T")
Asking = Generator[Chunk | Event, None, T]

_MOST_OPTIONS = 8


class Coach:
    """Gives one reply to one request, as chat-completion chunks."""

    def __init__(
        self, request: Request, complete: Callable[[Body], Chunks], parameters: Mapping[str, Any]
    ) -> None:
        self._situation = read_situation(request)
        self._complete = complete
        self._parameters = parameters
        self._usage: Counter[str] = Counter()

    def reply(self) -> Chunks:
        yield from self._next_step()
        yield {"usage": dict(self._usage)}

    def _next_step(self) -> Chunks:
        situation = self._situation
        steps = situation.current.steps
        if steps and steps[-1].result.skill:
            yield from self._follow(steps[-1].result.skill)
        elif steps:
            yield from self._answer()
        else:
            choice = yield from self._choose(self._options())
            if choice in situation.loaded:
                yield from self._follow(choice)
            elif choice in situation.catalog:
                yield _call(situation.skill_tool, json.dumps({"name": choice}))
            elif choice in situation.tools:
                yield from self._call_tool(situation.tools[choice])
            else:
                yield from self._answer()

    def _follow(self, skill: str) -> Chunks:
        """Run a command if the skill shows any, or a tool that it names, or else just answer."""
        tools = self._situation.tools
        instructions = self._situation.loaded[skill]
        words = set(re.findall(r"[\w-]+", instructions)) - {SHELL}
        named = {name: tool.description for name, tool in tools.items() if name in words}
        starts = self._starts(skill)
        if starts:
            yield from self._run_command(instructions, starts)
        elif (choice := (yield from self._choose(named))) in named:
            yield from self._call_tool(tools[choice], instructions)
        else:
            yield from self._answer(skill)

    def _choose(self, options: Mapping[str, str]) -> Asking[str]:
        if not options:
            return NO_TOOL
        question = self._situation.current.question
        # A follow-up such as "And in Paris?" makes sense only after the message before it.
        precedents = [
            (turn.question, used)
            for turn in self._situation.earlier[-1:]
            if (used := self._option_used(turn)) in options
        ]
        shortlist = _shortlist(options, question, [used for _, used in precedents])
        return (yield from self._ask(prompts.routing(shortlist, question, precedents))).strip()

    def _run_command(self, instructions: str, starts: Sequence[str] = ()) -> Chunks:
        line = yield from self._ask(prompts.command(self._situation, instructions, starts))
        yield _call(SHELL, json.dumps({"command": line.strip()}))

    def _call_tool(self, tool: ToolSpec, instructions: str = "") -> Chunks:
        if tool.name == SHELL:
            yield from self._run_command(tool.description)
        elif tool.parameters.get("properties"):
            body = prompts.arguments(self._situation, instructions, tool)
            yield _call(tool.name, (yield from self._ask(body)))
        else:
            yield _call(tool.name, "{}")

    def _answer(self, *skills: str) -> Chunks:
        """Skills that the user loaded shape every answer, unless they are about commands."""
        situation = self._situation
        names = [
            name for name in dict.fromkeys([*situation.pinned, *skills]) if not self._starts(name)
        ]
        instructions = "\n\n".join(situation.loaded[name] for name in names)
        body = {**prompts.answer(situation, instructions), **self._parameters}
        with closing(self._counted(body)) as chunks:
            for chunk in chunks:
                if isinstance(chunk, Event):
                    yield chunk
                else:
                    yield _chunk({"content": chunk["text"]}, chunk.get("finish_reason"))

    def _ask(self, body: Body) -> Asking[str]:
        """The model's whole reply to a question that the user does not see."""
        text = ""
        with closing(self._counted(body)) as chunks:
            for chunk in chunks:
                if isinstance(chunk, Event):
                    yield chunk
                elif chunk.get("finish_reason") == "length":
                    raise ModelError(
                        "The local model reached its token limit in the middle of a tool call.",
                        "Ask for something smaller, or choose a stronger model with -m.",
                    )
                else:
                    text += chunk["text"]
        return text

    def _counted(self, body: Body) -> Chunks:
        """A completion's events and choices, with its usage added to the reply's."""
        with closing(self._complete(body)) as chunks:
            for chunk in chunks:
                if isinstance(chunk, Event):
                    yield chunk
                    continue
                for name in ("prompt_tokens", "completion_tokens"):
                    self._usage[name] += chunk.get("usage", {}).get(name, 0)
                yield from chunk["choices"]

    def _options(self) -> dict[str, str]:
        situation = self._situation
        skills = {name: situation.loaded[name] for name in situation.pinned} | {**situation.catalog}
        tools = {name: tool.description for name, tool in situation.tools.items()}
        if skills:  # The shell is then there for the skills, which say how to use it.
            tools.pop(SHELL, None)
        return skills | tools

    def _option_used(self, turn: UserTurn) -> str:
        if not turn.steps:
            return NO_TOOL
        call = turn.steps[0].call
        result = turn.steps[0].result
        # A skill that was loaded in an earlier turn shows only in how its command begins.
        command = str(call.arguments.get("command")) if call.name == SHELL else ""
        shown_by = (
            name for name in self._situation.loaded if command.startswith(self._starts(name))
        )
        return result.skill or next(shown_by, call.name)

    def _starts(self, skill: str) -> tuple[str, ...]:
        shell = self._situation.tools.get(SHELL)
        if shell is None:
            return ()
        settings = shell.settings
        commands = [*settings.get("allowed_commands", ()), *settings.get("ask_commands", ())]
        return command_starts(self._situation.loaded[skill], commands)


def _shortlist(options: Mapping[str, str], question: str, kept: list[str]) -> dict[str, str]:
    """The options that share the rarest words with the question, in their own order."""
    asked = _stems(question)
    shared = {name: asked & _stems(f"{name} {text}") for name, text in options.items()}
    spread = Counter(stem for stems in shared.values() for stem in stems)

    def rank(name: str) -> tuple[bool, float]:
        return name not in kept, -sum(1 / spread[stem] for stem in shared[name])

    best = set(sorted(options, key=rank)[:_MOST_OPTIONS])
    return {name: text for name, text in options.items() if name in best}


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[^\W\d_]{3,}", text.casefold())}


def _call(name: str, arguments: str) -> Chunk:
    call = {"index": 0, "function": {"name": name, "arguments": arguments}}
    return _chunk({"tool_calls": [call]}, "tool_calls")


def _chunk(delta: Mapping[str, Any], finish_reason: str | None) -> Chunk:
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}
