"""A project's skills over MCP: through the skills extension, and through a tool that loads one."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mcp_types as types
from mcp.extensions.skills.catalog import SkillCatalog, SkillDefinition
from mcp.extensions.skills.types import MAX_RESOURCES_PER_SKILL, MAX_TOTAL_SIZE

from arcli.core.run import Run
from arcli.core.secrets import redact, secret_values
from arcli.core.tool import ToolContext
from arcli.skills.disclosure import catalog_entry, skill_tool
from arcli.skills.discovery import FILE_NAME, bundled_files, skill_file_at
from arcli.skills.document import read_document
from arcli.skills.fields import LONGEST
from arcli.skills.skill import Skill

logger = logging.getLogger("arcli.serving")

LOAD_SKILL = "load_skill"


def skill_catalog(skills: Sequence[Skill]) -> SkillCatalog:
    """The SDK refuses a whole folder for one sloppy skill, so each is rewritten and tried alone."""
    definitions = []
    for skill in skills:
        try:
            definitions.append(_definition(skill))
        except (ValueError, OSError) as error:
            logger.warning("The skill `%s` is served only by %s: %s", skill.name, LOAD_SKILL, error)
    return SkillCatalog(*definitions)


def _definition(skill: Skill) -> SkillDefinition:
    return SkillDefinition(
        name=skill.name,
        description=skill.description[: LONGEST["description"]],
        instructions=redact(skill.instructions),
        files=_bundled(skill),
        frontmatter=_frontmatter(skill),
    )


def _bundled(skill: Skill) -> dict[str, bytes]:
    """Without evals/, `.env` files, links that lead elsewhere, and files that hold a key."""
    if not (skill.folder and skill.path):
        return {}
    own = (skill.path.name, FILE_NAME)
    paths = {name: skill.folder / name for name in bundled_files(skill.folder) if name not in own}
    size = sum(path.stat().st_size for path in paths.values())
    if len(paths) >= MAX_RESOURCES_PER_SKILL or size > MAX_TOTAL_SIZE:
        most = f"{MAX_RESOURCES_PER_SKILL} files and {MAX_TOTAL_SIZE >> 20} MiB"
        raise ValueError(f"the extension allows a skill {most}.")
    keys = [secret.encode(errors="replace") for secret in secret_values()]
    files = {}
    for name, path in paths.items():
        content = path.read_bytes()
        if any(key in content for key in keys):
            logger.warning("%s holds a key, so it is not served as a resource.", path)
        else:
            files[name] = content
    return files


def _frontmatter(skill: Skill) -> dict[str, Any]:
    """The optional fields, in the types that the specification gives them."""
    fields: dict[str, Any] = {}
    if not skill.model_invocable:
        fields["disable-model-invocation"] = True
    if skill.when_to_use:
        fields["when_to_use"] = skill.when_to_use
    file = skill.path and skill_file_at(skill.path)
    if not file:
        return fields
    written = read_document(file).fields
    for key in ("license", "compatibility", "allowed-tools"):
        if key in written:
            text = " ".join(item.written for item in written[key].items() if item.written)
            if key == "compatibility":
                text = text[: LONGEST["compatibility"]]
            if text:
                fields[key] = text
    if "metadata" in written and isinstance(written["metadata"].value, dict):
        entries = written["metadata"].children.items()
        fields["metadata"] = {str(key): node.written for key, node in entries if node.written}
    return fields


class SkillLoader:
    """The tool that agents load skills with, for hosts that lack the extension."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        self._tool = skill_tool(skills, LOAD_SKILL)
        self._entries = "".join(map(catalog_entry, skills))

    def describe(self) -> types.Tool:
        description = (
            "Load the instructions for one kind of task. When a task fits a description below, "
            "first call this with that skill's name, then follow what it returns.\n\n"
            f"<available_skills>\n{self._entries}</available_skills>"
        )
        return types.Tool(
            name=LOAD_SKILL,
            description=description,
            input_schema=dict(self._tool.parameters),
            annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
        )

    def load(self, arguments: Mapping[str, Any]) -> types.CallToolResult:
        """Raises `ToolError`."""
        if self._tool.validate:
            arguments = self._tool.validate(arguments)
        result = self._tool.run(arguments, ToolContext(Run(), Path.cwd(), Path.cwd(), {}))
        content: list[types.ContentBlock] = [types.TextContent(text=redact(result.text))]
        for image in result.images:
            if image.media_type.startswith("image/"):
                content.append(types.ImageContent(data=image.base64, mime_type=image.media_type))
        return types.CallToolResult(content=content, is_error=result.is_error)
