"""What the model is shown: names and descriptions first, then a body, then a bundled file."""

import re
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from arcli.core.decoding import decode_any
from arcli.core.errors import InvalidArguments, ToolError
from arcli.core.files import read_bytes
from arcli.core.images import media_type_of
from arcli.core.model import SkillContent
from arcli.core.text import nearest
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult, image_result
from arcli.skills.discovery import FILE_NAME, bundled_files
from arcli.skills.skill import Skill

MAX_LISTED_FILES = 200
MAX_BUNDLED_BYTES = 2**20
# Naming the choices in the schema steers small models, but repeats the catalog in every request.
_MOST_CHOICES = 50
# Other hosts fill these in with the skill's folder, and skills written for them rely on it.
_FOLDER_PLACEHOLDER = re.compile(
    r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b|(?<![${])\{baseDir\}"
)


def catalog(skills: Sequence[Skill], tool_name: str) -> str:
    """The part of the system message that lists the skills, or "" if the model may load none."""
    entries = "".join(catalog_entry(skill) for skill in skills if skill.model_invocable)
    if not entries:
        return ""
    return (
        "## Available Skills\n\n"
        f"A skill holds the instructions for one kind of task. When a task fits a description "
        f"below, first call the `{tool_name}` tool with that skill's name, then follow what it "
        f"returns.\n\n<available_skills>\n{entries}</available_skills>"
    )


def catalog_fields(skill: Skill) -> dict[str, str]:
    """What the catalog shows of a skill."""
    fields = {"name": skill.name, "description": skill.description}
    if skill.when_to_use:
        fields["when_to_use"] = skill.when_to_use
    return fields


def catalog_entry(skill: Skill) -> str:
    fields = catalog_fields(skill).items()
    lines = [f"<{name}>{escape(text, quote=False)}</{name}>" for name, text in fields]
    return "\n".join(["<skill>", *lines, "</skill>\n"])


def skill_content(skill: Skill, tool_name: str) -> SkillContent:
    """What loading the skill gives the model, as data."""
    written = skill.instructions.strip()
    if tool_name == "activate_skill" or not skill.folder:
        return SkillContent(written, instructions=written)
    instructions = _FOLDER_PLACEHOLDER.sub(lambda _: str(skill.folder), written)
    return SkillContent(written, instructions, skill.folder, _files(skill))


def skill_text(skill: Skill, tool_name: str) -> str:
    """What loading the skill gives the model."""
    content = skill_content(skill, tool_name)
    if tool_name == "activate_skill":
        return content.instructions
    lines = [f'<skill_content name="{escape(skill.name)}">', f"# Skill: {skill.name}", ""]
    lines.append(content.instructions)
    if content.folder:
        lines += ["", f"Base directory: {content.folder}"]
        lines.append("Relative paths in this skill start at its base directory.")
    if content.folder and content.files:
        lines.append(f"To read a file below, call `{tool_name}` with its relative `path`.")
        lines += _file_list(content.folder, content.files)
    return "\n".join([*lines, "</skill_content>"])


def _file_list(folder: Path, files: Sequence[str]) -> list[str]:
    paths = [escape(str(folder / name), quote=False) for name in files[:MAX_LISTED_FILES]]
    lines = ["<skill_files>", *(f"<file>{path}</file>" for path in paths), "</skill_files>"]
    if len(files) > MAX_LISTED_FILES:
        lines.append(f"{len(files) - MAX_LISTED_FILES:,} more files are not listed.")
    return lines


def skill_tool(skills: Sequence[Skill], tool_name: str) -> Tool:
    """`load_skill` or `activate_skill`, which accepts these skills and no others."""
    by_name = {skill.name: skill for skill in skills}
    offered = [skill.name for skill in skills if skill.model_invocable]
    reads_files = tool_name != "activate_skill"

    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        name = arguments["name"]
        path = FILE_NAME
        if reads_files:
            path = arguments.get("path") or FILE_NAME
        skill = by_name.get(name)
        # A skill that the user loaded still needs its files.
        if skill and path != FILE_NAME and (skill.model_invocable or path in _files(skill)):
            return _read_bundled(skill, path)
        if skill and skill.model_invocable:
            return ToolResult(skill_text(skill, tool_name), skill=skill.name)
        message = f"There is no skill named `{name}`. {_choices(name, offered, 'skills')}"
        if skill:
            message = f"Only the user can load the skill `{name}`."
        if not reads_files:
            raise ToolError(message)
        return _failure(message)

    properties: dict[str, Any] = {"name": {"type": "string", "description": "The skill's name."}}
    if offered and len(offered) == len(skills) <= _MOST_CHOICES:
        properties["name"]["enum"] = offered
    description = "Load the instructions of one of the available skills."
    if reads_files:
        purpose = "A bundled file's relative path. Leave it out to get the instructions."
        properties["path"] = {"type": "string", "description": purpose}
    parameters = {"type": "object", "properties": properties, "required": ["name"]}
    return Tool(
        tool_name, description, parameters, run, _validate, runs_in_replay=True, kind="skill"
    )


def _validate(arguments: Arguments) -> Arguments:
    """Looser than the schema, so that a null path passes and a wrong name gets the choices."""
    if not isinstance(arguments.get("name"), str):
        raise InvalidArguments("`name` is required: the name of a skill, as a string.")
    if not isinstance(arguments.get("path"), str | None):
        raise InvalidArguments("`path` must be a string, or be left out.")
    return arguments


def _files(skill: Skill) -> list[str]:
    if not skill.folder:
        return []
    own = skill.path.name if skill.path else FILE_NAME
    return [name for name in bundled_files(skill.folder) if name != own]


def _read_bundled(skill: Skill, path: str) -> ToolResult:
    files = _files(skill)
    if path not in files or not skill.folder:
        message = f"The skill `{skill.name}` has no file `{path}`. {_choices(path, files, 'files')}"
        return _failure(f"{message} Leave `path` out to get its instructions.")
    file = skill.folder / path
    try:
        data = read_bytes(str(file), MAX_BUNDLED_BYTES + 1)
        if media_type_of(data):
            with file.open("rb") as opened:
                return image_result(opened, file.name)
    except OSError as error:
        return _failure(f"`{path}` cannot be read: {error.strerror}.")
    if len(data) > MAX_BUNDLED_BYTES:
        return _failure(f"`{path}` is larger than 1 MiB. Use a command on {file} instead.")
    decoded = decode_any(data)
    if decoded is None:
        return ToolResult(f"base64: {b64encode(data).decode()}")
    text, note = decoded
    if note:
        return ToolResult(f"{text}\n[The file is {note}.]", bare=text)
    return ToolResult(text)


def _failure(message: str) -> ToolResult:
    return ToolResult(message, is_error=True, bare="")


def _choices(wrong: str, names: Sequence[str], noun: str) -> str:
    if not names:
        return f"There are no {noun}."
    listed = list(names[:MAX_LISTED_FILES])
    if len(listed) < len(names):
        listed.append(f"and more, of which the nearest is {nearest(wrong, names) or 'none'}")
    return f"Available {noun}: {', '.join(listed)}."
