"""A request, boiled down to what a very small model needs to see."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import unescape
from typing import Any

from arcli.core.messages import Message, ToolCall
from arcli.core.model import Request, ToolSpec

SHELL = "bash"

_SKILL_TOOLS = ("load_skill", "activate_skill")
_CATALOG = re.compile(r"(?:## Available Skills\n\n[^\n]*\n\n)?<available_skills>\n")
_ENTRY = re.compile(r"<name>([^<]*)</name>\s*<description>([^<]*)</description>")
_OUTPUT_INSTRUCTION = re.compile(r"^Give your final answer as one JSON value.*\n(\{.*\})\Z", re.M)
_SKILL_START = re.compile(r"\A(?:Follow the skill .*\n\n)?(?:<skill_content .*\n# Skill: .*\n)?")
_CORRECTION = "That answer does not fit the schema"


@dataclass(frozen=True)
class Step:
    call: ToolCall
    result: Message


@dataclass
class Exchange:
    """A user's message, and what has come of it so far."""

    question: str
    steps: list[Step] = field(default_factory=list)
    answer: str = ""


@dataclass(frozen=True)
class Situation:
    # The author's prompt, without the catalog and the output instruction.
    prompt: str
    # The descriptions of the skills that may be loaded, by name.
    catalog: Mapping[str, str]
    skill_tool: str
    # The instructions of the skills that are loaded, and the names of those that the user chose.
    loaded: Mapping[str, str]
    pinned: Sequence[str]
    tools: Mapping[str, ToolSpec]
    output_schema: Mapping[str, Any] | None
    earlier: Sequence[Exchange]
    current: Exchange


def read_situation(request: Request) -> Situation:
    system = "\n\n".join(each.content for each in request.messages if each.role == "system")
    prompt, catalog = _without_catalog(system)
    prompt, stated_schema = _without_output_instruction(prompt)
    *earlier, current = _exchanges(request.messages) or [Exchange("")]
    may_call = request.tool_choice != "none" and not current.question.startswith(_CORRECTION)
    tools = {tool.name: tool for tool in request.tools if may_call}
    skill_tool = next((name for name in _SKILL_TOOLS if name in tools), "")
    tools.pop(skill_tool, None)
    with_skills = [message for message in request.messages if message.skill]
    return Situation(
        prompt.strip(),
        catalog if skill_tool else {},
        skill_tool,
        {message.skill: _instructions(message.content) for message in with_skills},
        [message.skill for message in with_skills if message.role == "user"],
        tools,
        request.output_schema or stated_schema,
        earlier,
        current,
    )


def _without_catalog(system: str) -> tuple[str, dict[str, str]]:
    start = _CATALOG.search(system)
    if not start:
        return system, {}
    entries, _, after = system[start.end() :].partition("</available_skills>")
    catalog = {unescape(name): unescape(text) for name, text in _ENTRY.findall(entries)}
    return f"{system[: start.start()].rstrip()}{after}", catalog


def _without_output_instruction(prompt: str) -> tuple[str, Mapping[str, Any] | None]:
    """A schema that is not an object's comes only this way, and can be enforced all the same."""
    if found := _OUTPUT_INSTRUCTION.search(prompt):
        try:
            return prompt[: found.start()], json.loads(found[1])
        except ValueError:
            pass
    return prompt, None


def _instructions(skill_text: str) -> str:
    """Only the author's words: the folder and the file list would be paths to copy wrongly."""
    text = _SKILL_START.sub("", skill_text).removesuffix("</skill_content>")
    return text.rsplit("\n\nBase directory: ", 1)[0].strip()


def _exchanges(messages: Sequence[Message]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if message.role == "user" and not message.skill:
            exchanges.append(Exchange(message.content))
        elif exchanges and message.tool_calls:
            calls = {call.id: call for call in message.tool_calls}
        elif exchanges and message.role == "assistant":
            exchanges[-1].answer = message.content
        elif exchanges and message.call_id in calls:
            exchanges[-1].steps.append(Step(calls[message.call_id], message))
    return exchanges
