"""An agent's definition, evaluated for one request, and the model request that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from arcli.agent.shapes import Shape, output_shape
from arcli.core.events import Notice
from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.core.model import Ingredients, Request, SkillContent
from arcli.core.tool import Tool
from arcli.runtime.history import (
    apply_history_maps,
    fill_missing_results,
    for_the_model,
    is_blank,
    is_turn_start,
    last_turn_start,
    with_summary,
    without_old_images,
)
from arcli.runtime.instructions import agent_instructions, project_notes
from arcli.runtime.intake import message_input, placed_inputs
from arcli.runtime.loaded_skills import with_current_skills
from arcli.runtime.long_messages import with_long_messages_summarised
from arcli.runtime.prompt import ENVIRONMENT_MARK, output_instruction, with_catalog, write_prompt
from arcli.runtime.scope import Scope
from arcli.runtime.skillset import request_skills
from arcli.runtime.toolset import request_tools
from arcli.skills.disclosure import catalog, catalog_fields, skill_content, skill_text
from arcli.skills.skill import Skill


@frozen
class Plan:
    scope: Scope
    system: str
    skills: Sequence[Skill]
    tools: Mapping[str, Tool]
    output: Shape | None
    ingredients: Ingredients
    # What the skills that earlier turns loaded say today.
    skill_texts: Mapping[str, str]
    # The user's message filled an input that the prompt shows, so a first turn does not send it.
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
        transcript = with_current_skills(state.messages, self.skill_texts)
        transcript = list(with_long_messages_summarised(transcript, state))
        history = list(fill_missing_results(with_summary(transcript, state.summary)))
        rule = state.agent.internal.summary_rule
        if state.summary and rule and rule.summariser.template:
            history[0] = replace(
                history[0], content=rule.summariser.fill_template(state.summary.text)
            )
        current = last_turn_start(history) or 0
        # After earlier turns it is sent all the same, as the prompt comes before those.
        if self.message_in_prompt and not any(map(is_turn_start, history[:current])):
            history[current] = replace(history[current], content="")
        messages = [for_the_model(message) for message in history]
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
    tools = request_tools(scope, skills)
    output = output_shape(agent.output)
    ingredients = _ingredients(scope, prompt, skills, output, has_shell="bash" in tools)
    loaded = scope.state.loaded_skills()
    texts = {
        skill.name: skill_text(skill, agent.skill_tool) for skill in skills if skill.name in loaded
    }
    filled_input = message_input(agent, scope.state.inputs)
    return Plan(
        scope,
        system=_system_message(prompt, ingredients, scope),
        skills=skills,
        tools=tools,
        output=output,
        ingredients=ingredients,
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
    scope: Scope, prompt: str, skills: Sequence[Skill], output: Shape | None, *, has_shell: bool
) -> Ingredients:
    @cache
    def loaded_skill(name: str) -> SkillContent | None:
        for skill in skills:
            if skill.name == name:
                return skill_content(skill, scope.agent.skill_tool)
        return None

    environment = ""
    if ENVIRONMENT_MARK in prompt:
        from arcli.runtime.environment_facts import environment_facts

        environment = environment_facts(scope, has_shell=has_shell)
    shown_catalog = scope.ctx.skills
    written = with_catalog(prompt.replace(ENVIRONMENT_MARK, "$ENVIRONMENT"), shown_catalog)
    return Ingredients(
        prompt=written.split(shown_catalog) if shown_catalog else [written],
        environment=environment,
        instructions=agent_instructions(scope),
        built_in_prompt=scope.agent.internal.built_in,
        catalog=[catalog_fields(skill) for skill in skills],
        loaded_skill=loaded_skill,
        output_schema=output.schema if output else None,
    )


def _system_message(prompt: str, ingredients: Ingredients, scope: Scope) -> str:
    additions = [*project_notes(scope), *ingredients.instructions, *scope.tool_instructions]
    prompt = prompt.replace(ENVIRONMENT_MARK, ingredients.environment)
    system = with_catalog(prompt, scope.ctx.skills, additions)
    if ingredients.output_schema:
        return f"{system}\n\n{output_instruction(ingredients.output_schema)}".lstrip()
    return system
