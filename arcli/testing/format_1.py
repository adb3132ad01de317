"""Replaying recordings of format 1, which hold each request in the wording that arcli then had.

That wording is frozen here. What the author wrote is put into it, or the wording is taken out of
the recording, so that only the author's changes make a case stale. Never reword anything here.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

from arcli.core.messages import Message
from arcli.core.model import Ingredients, Request, SkillContent, ToolSpec
from arcli.testing.parts import Entry, conversation_in, message_part, only_given, spec_entry

_ASSISTANT = (
    "You are a helpful assistant in the user's terminal. Answer plainly and briefly.\n"
    "Use a tool only when the request needs one. The user approves each command and each change."
)
_FILE_TOOLS = {
    "read_file": "Read a text file.",
    "list_files": "List a folder, or find files by name.",
    "search_files": "Find lines in files.",
    "write_file": "Create a text file, or replace all of one.",
    "edit_file": "Replace text in a file.",
}
_BUILT_IN_NAMES = frozenset({*_FILE_TOOLS, "bash", "load_skill"})
_MESSAGE = {"type": "string", "description": "The whole request: it sees nothing else."}
_SUMMARY = "A summary of our conversation so far:\n\n"
_MOST_LISTED_FILES = 200
_FOLDER_PLACEHOLDER = r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b|(?<![${])\{baseDir\}"
_COMMAND_RESULT = (
    r"(?s)(?:exit code: \d+|The command timed out after [^\n]*)"
    r"(?:\nstdout:\n(.*?))?(?:\nstderr:\n(.*?))?(?:\nhint: [^\n]*)*"
)
_FILE_REMARK = (
    r"(?:\A|\n)\[(?:Lines? \d|For more, use|Only the first \d)[^\n]*\]\Z"
    r"|\A(?:The file is empty|The file ends before that place|No files found|No matches in .*"
    r"|(?:Created|Changed) .*|.* already has that content)\.\Z"
)
_FAILURE = r"\AThe tool failed: (?:\w+(?:Error|Exception): )?"


def comparable(
    recorded: Sequence[Entry], request: Request, pack: Callable[[Any], Any]
) -> tuple[list[Entry], list[Entry]]:
    """The recorded parts and the request's, in forms that are equal if the author changed nothing.

    `recorded` is packed already. `pack` takes this machine's folders out of the request.
    """
    ingredients = request.ingredients
    if ingredients is None:
        # A request for a summary, all of which was arcli's wording.
        roles: list[Entry] = [{message.role: ""} for message in request.messages]
        return [{next(iter(part)): ""} for part in recorded], roles
    head = [part for part in recorded if part.keys() & {"system", "tools", "output"}]
    old = [_recorded_head(part, request, ingredients) for part in head]
    new: list[Entry] = pack(_head(request, ingredients))
    messages = conversation_in(request)
    new_messages = pack([_message(message, request, ingredients) for message in messages])
    old_messages = list(recorded[len(head) :])
    for index, (message, part) in enumerate(zip(messages, new_messages, strict=True)):
        if index < len(old_messages) and message.bare is not None:
            old_messages[index] = _without_wording(old_messages[index], part)
    return [*filter(None, old), *old_messages], [*new, *new_messages]


def _head(request: Request, ingredients: Ingredients) -> list[Entry]:
    tools = [_tool(tool) for tool in request.tools if not tool.implied]
    parts = only_given(
        system=_system(request, ingredients),
        tools=[tool for tool in tools if tool],
        output=request.output_schema,
    )
    return [{key: value} for key, value in parts.items()]


def _recorded_head(part: Entry, request: Request, ingredients: Ingredients) -> Entry:
    if "tools" not in part:
        return part
    kinds = {tool.name: tool.kind for tool in request.tools}
    tools = []
    for tool in part["tools"]:
        name = tool["name"]
        if ingredients.built_in_prompt and name in _BUILT_IN_NAMES and kinds.get(name) != "authors":
            continue
        if kinds.get(name) == "skill":
            tools.append({"name": name})
        elif kinds.get(name) == "built_in":
            tools.append({"name": name, "description": tool["description"]})
        else:
            tools.append(tool)
    return only_given(tools=tools)


def _skill_tool(request: Request) -> str:
    return next((tool.name for tool in request.tools if tool.kind == "skill"), "load_skill")


def _system(request: Request, ingredients: Ingredients) -> str:
    catalog = _catalog(ingredients.catalog, _skill_tool(request))
    text = catalog.join(ingredients.prompt)
    if ingredients.built_in_prompt:
        text = f"{_ASSISTANT}\n\n{catalog}".rstrip()
    if ingredients.output_schema:
        text += (
            "\n\nGive your final answer as one JSON value, with nothing around it, that fits this "
            f"JSON Schema:\n{json.dumps(ingredients.output_schema, ensure_ascii=False)}"
        )
    return text.lstrip()


def _catalog(skills: Sequence[Mapping[str, str]], tool: str) -> str:
    if not skills:
        return ""
    entries = "".join(
        f"<skill>\n<name>{escape(skill['name'], quote=False)}</name>\n"
        f"<description>{escape(skill['description'], quote=False)}</description>\n</skill>\n"
        for skill in skills
    )
    return (
        "## Available Skills\n\n"
        "A skill holds the instructions for one kind of task. When a task fits a description "
        f"below, first call the `{tool}` tool with that skill's name, then follow what it "
        f"returns.\n\n<available_skills>\n{entries}</available_skills>"
    )


def _tool(tool: ToolSpec) -> Entry | None:
    """None for a built-in tool that came after format 1."""
    settings = tool.settings
    if tool.kind == "authors":
        return spec_entry(tool)
    if tool.kind == "skill":
        return {"name": tool.name}
    if tool.kind == "agent":
        return _agent_tool(tool.name, settings)
    if tool.name == "bash" and "tool" not in settings:
        return {"name": "bash", "description": f"Run a shell command. {_commands(settings)}"}
    usual = _FILE_TOOLS.get(settings.get("tool", tool.name))
    if usual is None:
        return None
    return {"name": tool.name, "description": settings.get("description", usual)}


def _agent_tool(name: str, settings: Mapping[str, Any]) -> Entry:
    schema = dict(settings["inputs"])
    if not schema.get("required") and "message" not in schema["properties"]:
        schema["properties"] = {"message": _MESSAGE, **schema["properties"]}
        schema["required"] = ["message"]
    return {
        "name": name,
        "description": settings["description"] or f"Ask the agent {settings['agent']}.",
        "parameters": {**schema, "additionalProperties": False},
    }


def _commands(settings: Mapping[str, Any]) -> str:
    free = list(settings.get("allowed_commands", ()))
    asked = list(settings.get("ask_commands", ()))
    if settings.get("scripts"):
        free.append("a skill's own scripts")
    if "*" in asked:
        asked = ["any other command" if free else "any command"]
    groups = {"Allowed": free, "Allowed if the user agrees": asked}
    sentences = [f"{label}: {', '.join(names)}." for label, names in groups.items() if names]
    return " ".join(sentences) or "No command is allowed."


def _message(message: Message, request: Request, ingredients: Ingredients) -> Entry:
    part = message_part(message)
    skill = ingredients.loaded_skill(message.skill) if message.skill else None
    if skill is None:
        return part
    text = _skill_text(message.skill, skill, _skill_tool(request))
    if message.role == "tool":
        return {**part, "result": text}
    return {"user": f"Follow the skill `{message.skill}`, which is already loaded:\n\n{text}"}


def _skill_text(name: str, skill: SkillContent, tool: str) -> str:
    if tool == "activate_skill":
        return skill.written
    lines = [f'<skill_content name="{escape(name)}">', f"# Skill: {name}", ""]
    if skill.folder is None:
        return "\n".join([*lines, skill.written, "</skill_content>"])
    lines.append(re.sub(_FOLDER_PLACEHOLDER, lambda _: str(skill.folder), skill.written))
    lines += ["", f"Base directory: {skill.folder}"]
    lines.append("Relative paths in this skill start at its base directory.")
    if skill.files:
        lines.append(f"To read a file below, call `{tool}` with its relative `path`.")
        lines.append("<skill_files>")
        for file in skill.files[:_MOST_LISTED_FILES]:
            lines.append(f"<file>{escape(str(skill.folder / file), quote=False)}</file>")
        lines.append("</skill_files>")
    if len(skill.files) > _MOST_LISTED_FILES:
        lines.append(f"{len(skill.files) - _MOST_LISTED_FILES:,} more files are not listed.")
    return "\n".join([*lines, "</skill_content>"])


def _without_wording(recorded: Entry, now: Entry) -> Entry:
    """`now` is the same message today, without the wording that arcli gives it."""
    if "user" in recorded and "user" in now:
        text = recorded["user"].rpartition(_SUMMARY)[2]
        return {"user": text if now["user"] else ""}
    if "tool" not in recorded or recorded["tool"] != now.get("tool"):
        return recorded
    if "images" in now:
        return now  # No tool could give an image then.
    return {**recorded, "result": _bare_result(recorded, now["result"])}


def _bare_result(recorded: Entry, now: str) -> str:
    text: str = recorded["result"]
    if text == now:
        return text
    command = re.fullmatch(_COMMAND_RESULT, text)
    if command:
        return "\n".join(filter(None, command.groups()))
    if "status" not in recorded:
        return re.sub(_FILE_REMARK, "", text)
    if not now or text.endswith(f": {now}"):
        return now
    return re.sub(_FAILURE, "", text)
