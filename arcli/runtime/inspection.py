"""What a front end does with a conversation between turns."""

import json
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from arcli.core.diagnostics import has_errors
from arcli.core.errors import AgentFailed, ArcliError, DefinitionError, SetupError, describe
from arcli.core.events import Event, ModelFinished, SkillLoaded
from arcli.core.messages import Image, Message
from arcli.core.model import Request
from arcli.core.text import estimate_tokens
from arcli.runtime.compaction import compact, tool_tokens
from arcli.runtime.context import Break, Retry
from arcli.runtime.history import message_tokens
from arcli.runtime.intake import check_inputs, message_input, take_in
from arcli.runtime.plan import Plan, make_plan
from arcli.runtime.skillset import find_skills, request_skills, skill_search
from arcli.runtime.thread import Thread
from arcli.runtime.turn import choose_model, new_context
from arcli.skills.disclosure import skill_text

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """A piece of what the model gets. `tokens` is an estimate."""

    label: str
    text: str
    tokens: int


def preview(thread: Thread, text: str | None = None, images: Sequence[Image] = ()) -> Plan:
    """Evaluate the agent as for a turn, without calling a model or a tool, or changing `thread`.

    With no `text`, the plan is for the conversation as it stands.
    """
    draft = replace(thread, messages=list(thread.messages))
    if text is not None:
        draft.host = replace(draft.host, open_model=_refuse_model)
    ctx = new_context(draft)
    slot = message_input(draft.agent, draft.inputs)
    ctx.message = text or ""
    ctx.inputs = check_inputs(draft, "(the next message)" if text is None and slot else ctx.message)
    try:
        message = _finish(take_in(draft, ctx, images))
        if text is not None:
            draft.messages.append(message)
        return _finish(make_plan(draft, ctx))
    except Break as signal:
        raise ArcliError(f"The agent would answer without a model: {signal.text}") from None
    except Retry:
        raise ArcliError("The agent would start again before it calls a model.") from None
    except ArcliError:
        raise
    except Exception as error:
        raise AgentFailed(describe(error)) from error


def request_parts(request: Request, catalog: str) -> list[Part]:
    """A request in the order it is sent. The catalog's share of the system message is named."""
    parts = []
    for message in request.messages:
        label = {"tool": f"result of {message.tool}"}.get(message.role, message.role)
        if message.skill:
            label = f"skill {message.skill}"
        elif message.role == "system" and catalog:
            label = f"system (~{estimate_tokens(catalog):,} for the skill catalog)"
        calls = [f"{call.name} {json.dumps(call.arguments)}" for call in message.tool_calls]
        images = [f"({image.media_type})" for image in message.images]
        text = "\n".join(filter(None, (message.content, *calls, *images)))
        parts.append(Part(label, text, message_tokens(message)))
    for tool in request.tools:
        text = f"{tool.description}\n{json.dumps(tool.parameters, ensure_ascii=False)}"
        parts.append(Part(f"tool {tool.name}", text, tool_tokens(tool)))
    return parts


def load_skill(thread: Thread, name: str) -> SkillLoaded:
    """Load a skill on the user's word: one of the agent's, or any other that can be found."""
    ctx = new_context(thread)
    ctx.inputs = thread.inputs
    skills = [skill for skill in request_skills(ctx, ()).skills if skill.name == name]
    if not skills:
        found = find_skills([name], skill_search(thread.agent, thread.host))
        if has_errors(found.diagnostics) or not found.skills:
            missing = next((d for d in found.diagnostics if not d.path), None)
            if missing or not found.diagnostics:
                raise SetupError(f"There is no skill `{name}`.", missing.remedy if missing else "")
            raise DefinitionError(found.diagnostics)
        skills = list(found.skills)
    skill = skills[0]
    if not any(message.skill == skill.name for message in thread.messages):
        text = skill_text(skill, thread.agent.skill_tool)
        thread.messages.append(Message("user", text, skill=skill.name))
    return SkillLoaded(skill.name)


def compact_now(thread: Thread) -> Iterator[Event]:
    """Summarise the whole conversation. No `Compacted` event means that there was nothing to."""
    plan = replace(preview(thread), thread=thread)
    for event in compact(plan, choose_model(plan.ctx), keep=0):
        if isinstance(event, ModelFinished):
            thread.usage += event.usage
        yield event


def _refuse_model(choice: object) -> NoReturn:
    raise ArcliError("A filter or the prompt asks another agent, and a dry run calls no model.")


def _finish(events: Generator[Any, None, T]) -> T:
    while True:
        try:
            next(events)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
