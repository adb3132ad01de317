"""An agent's definition, evaluated for one request, and the model request that follows from it."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace

from arcli.core.events import Event, Notice
from arcli.core.messages import Message
from arcli.core.model import Request
from arcli.core.tool import Tool
from arcli.runtime.context import Context
from arcli.runtime.history import (
    answered,
    for_the_model,
    is_blank,
    last_turn_start,
    rewritten,
    summarised,
)
from arcli.runtime.intake import message_input, placed_inputs
from arcli.runtime.prompt import output_instruction, write_prompt
from arcli.runtime.shapes import Shape
from arcli.runtime.skillset import request_skills
from arcli.runtime.thread import Thread
from arcli.runtime.toolset import request_tools
from arcli.skills.disclosure import catalog, skill_text
from arcli.skills.skill import Skill


@dataclass(frozen=True)
class Plan:
    thread: Thread
    ctx: Context
    system: str
    skills: Sequence[Skill]
    tools: Mapping[str, Tool]
    output: Shape | None
    # What the skills that earlier turns loaded say today.
    skill_texts: Mapping[str, str]
    # The user's message filled an input that the prompt shows, so it is not sent again.
    message_in_prompt: bool

    def request(self, *afterword: Message) -> Request:
        """What the model gets now. `afterword` is sent without entering the transcript."""
        history = list(answered(summarised(self.thread.messages, self.thread.summary)))
        current = last_turn_start(history) or 0
        if self.message_in_prompt:
            history[current] = replace(history[current], content="")
        messages = [for_the_model(message, self.skill_texts) for message in history]
        if changes := self.ctx._history_maps:
            messages[:current] = [rewritten(message, changes) for message in messages[:current]]
        messages = [Message("system", self.system), *messages, *afterword]
        # Providers' JSON-schema modes take only objects.
        is_object = self.output and self.output.schema.get("type") == "object"
        return Request(
            [message for message in messages if not is_blank(message)],
            [tool.spec for tool in self.tools.values()],
            self.output.schema if self.output and is_object else None,
            "none" if afterword else "auto",
        )


def make_plan(thread: Thread, ctx: Context) -> Generator[Event, None, Plan]:
    """Evaluate skills, prompt and tools, in that order."""
    agent = thread.agent

    def loaded_skills() -> list[str]:
        return list(dict.fromkeys(m.skill for m in reversed(thread.messages) if m.skill))

    chosen = [m.skill for m in thread.messages if m.skill and m.role == "user"]
    found = request_skills(ctx, chosen)
    if not ctx.messages:
        yield from (Notice(str(diagnostic)) for diagnostic in found.diagnostics)
    # A skill that is kept from the model becomes its own once the user has loaded it.
    skills = [
        skill if skill.model_invocable else replace(skill, model_invocable=True)
        for skill in found.skills
        if skill.model_invocable or skill.name in chosen
    ]
    ctx.skills = catalog(skills, agent.skill_tool) if skills else ""
    system = write_prompt(agent.prompt, ctx)
    if agent._output:
        system = f"{system}\n\n{output_instruction(agent._output.schema)}".lstrip()
    tools = request_tools(ctx, skills, loaded_skills)
    yield from ctx._take_events()
    loaded = loaded_skills()
    texts = {s.name: skill_text(s, agent.skill_tool) for s in skills if s.name in loaded}
    in_prompt = bool(ctx.message) and message_input(agent, thread.inputs) in placed_inputs(agent)
    return Plan(thread, ctx, system, skills, tools, agent._output, texts, in_prompt)
