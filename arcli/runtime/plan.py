"""An agent's definition, evaluated for one request, and the model request that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from arcli.agent.shapes import Shape, output_shape
from arcli.core.events import Notice
from arcli.core.messages import Message
from arcli.core.model import Ingredients, Request, SkillContent
from arcli.core.tool import Tool
from arcli.runtime.history import (
    apply_history_maps,
    fill_missing_results,
    for_the_model,
    is_blank,
    last_turn_start,
    with_summary,
    without_old_images,
)
from arcli.runtime.intake import message_input, placed_inputs
from arcli.runtime.prompt import output_instruction, write_prompt
from arcli.runtime.scope import Scope
from arcli.runtime.skillset import request_skills
from arcli.runtime.toolset import request_tools
from arcli.skills.disclosure import catalog, catalog_fields, skill_content, skill_text
from arcli.skills.skill import Skill


@dataclass(frozen=True)
class Plan:
    scope: Scope
    system: str
    skills: Sequence[Skill]
    tools: Mapping[str, Tool]
    output: Shape | None
    ingredients: Ingredients
    # What the skills that earlier turns loaded say today.
    skill_texts: Mapping[str, str]
    # The user's message filled an input that the prompt shows, so it is not sent again.
    message_in_prompt: bool

    def request(self, *repair: Message) -> Request:
        """What the model gets now. `repair` is sent last, without entering the transcript."""
        messages = [Message("system", self.system), *self._history(), *repair]
        schema = None
        # Providers' JSON-schema modes take only objects.
        if self.output and self.output.schema.get("type") == "object":
            schema = self.output.schema
        return Request(
            [message for message in messages if not is_blank(message)],
            tools=[tool.spec for tool in self.tools.values()],
            output_schema=schema,
            tool_choice="none" if repair else "auto",
            ingredients=self.ingredients,
        )

    def _history(self) -> list[Message]:
        state = self.scope.state
        history = list(fill_missing_results(with_summary(state.messages, state.summary)))
        current = last_turn_start(history) or 0
        if self.message_in_prompt:
            history[current] = replace(history[current], content="")
        messages = [for_the_model(message, self.skill_texts) for message in history]
        changes = self.scope.additions.history_maps
        if changes:
            messages[:current] = [apply_history_maps(each, changes) for each in messages[:current]]
        return without_old_images(messages)


def make_plan(scope: Scope) -> Plan:
    """Evaluate skills, prompt and tools, in that order."""
    agent = scope.agent
    ctx = scope.ctx
    skills = _available_skills(scope)
    ctx.skills = catalog(skills, agent.skill_tool)
    prompt = write_prompt(agent.prompt, ctx)
    output = output_shape(agent.output)
    system = prompt
    if output:
        system = f"{prompt}\n\n{output_instruction(output.schema)}".lstrip()
    tools = request_tools(scope, skills)
    loaded = scope.state.loaded_skills()
    texts = {
        skill.name: skill_text(skill, agent.skill_tool) for skill in skills if skill.name in loaded
    }
    filled_input = message_input(agent, scope.state.inputs)
    return Plan(
        scope,
        system=system,
        skills=skills,
        tools=tools,
        output=output,
        ingredients=_ingredients(scope, prompt, skills, output),
        skill_texts=texts,
        message_in_prompt=bool(ctx.message) and filled_input in placed_inputs(agent),
    )


def _available_skills(scope: Scope) -> list[Skill]:
    chosen = [each.skill for each in scope.state.messages if each.skill and each.role == "user"]
    found = request_skills(scope.ctx, scope.host, chosen)
    if not scope.ctx.messages:
        for diagnostic in found.diagnostics:
            scope.run.emit(Notice(str(diagnostic)))
    skills = []
    for skill in found.skills:
        if skill.model_invocable:
            skills.append(skill)
        elif skill.name in chosen:
            # A skill that is kept from the model becomes its own once the user has loaded it.
            skills.append(replace(skill, model_invocable=True))
    return skills


def _ingredients(
    scope: Scope, prompt: str, skills: Sequence[Skill], output: Shape | None
) -> Ingredients:
    @cache
    def loaded_skill(name: str) -> SkillContent | None:
        for skill in skills:
            if skill.name == name:
                return skill_content(skill, scope.agent.skill_tool)
        return None

    shown_catalog = scope.ctx.skills
    return Ingredients(
        prompt=prompt.split(shown_catalog) if shown_catalog else [prompt],
        built_in_prompt=scope.agent.internal.built_in,
        catalog=[catalog_fields(skill) for skill in skills],
        loaded_skill=loaded_skill,
        output_schema=output.schema if output else None,
    )
