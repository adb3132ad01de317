"""A request as a recording holds it: what the author controls, without arcli's wording.

It also leaves out what differs from run to run: ids, reasoning and providers' own fields.
"""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from arcli.core.messages import Message, bare_content, to_json
from arcli.core.model import Ingredients, Request, ToolSpec
from arcli.core.tool import Toolbox

Entry = dict[str, Any]

_CATALOG = "$SKILLS"
_SELECTION_KEYS = ("only", "confirm", "prefix", "resources", "contracts")


def parts_of(request: Request) -> list[Entry]:
    """The prompt, the tools, the declared output, and then each message."""
    ingredients = request.ingredients or Ingredients()
    parts = [_system_part(ingredients)]
    tools = [_tool_part(tool) for tool in request.tools if not tool.implied]
    if tools:
        parts.append({"tools": tools})
    if ingredients.output_schema:
        parts.append({"output": ingredients.output_schema})
    return parts + [message_part(message, ingredients) for message in conversation_in(request)]


def conversation_in(request: Request) -> list[Message]:
    """The messages after the system message, which an empty prompt does not have."""
    if request.messages and request.messages[0].role == "system":
        return list(request.messages[1:])
    return list(request.messages)


def _system_part(ingredients: Ingredients) -> Entry:
    prompt = ""
    if not ingredients.built_in_prompt:
        # The catalog goes last unless the author places it.
        prompt = _CATALOG.join(ingredients.prompt).removesuffix(_CATALOG).rstrip()
    details = only_given(skills=ingredients.catalog, instructions=ingredients.instructions)
    return {"system": prompt, **details}


def _tool_part(tool: ToolSpec) -> Entry:
    if tool.kind == "authors":
        return spec_entry(tool)
    return {"name": tool.name, "kind": tool.kind, **only_given(settings=tool.settings)}


def spec_entry(tool: ToolSpec) -> Entry:
    """All that the model sees of a tool."""
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def message_part(message: Message, ingredients: Ingredients | None = None) -> Entry:
    """Without `ingredients`, a skill is given as the model read it."""
    text = bare_content(message)
    details = only_given(images=image_digests(to_json(message.images)))
    if message.skill and ingredients:
        skill = ingredients.loaded_skill(message.skill)
        if skill:
            text = skill.written
            details |= only_given(skill=message.skill, files=skill.files)
    if message.role == "tool":
        status = only_given(status=message.is_error and "error")
        return {"tool": message.tool, "result": text, **status, **details}
    calls = [
        {"tool": call.name, "arguments": call.arguments, **only_given(error=call.error)}
        for call in message.tool_calls
    ]
    return {message.role: text, **only_given(calls=calls), **details}


def image_digests(images: Iterable[Mapping[str, str]]) -> list[str]:
    """Short names by which two requests' images are compared."""
    return [
        f"{image['media_type']} {sha256(image['base64'].encode()).hexdigest()[:16]}"
        for image in images
    ]


def selection_of(toolbox: Toolbox) -> Entry:
    """What an agent's own file says about a toolbox's tools, which a replay can check unopened."""
    chosen = {key: getattr(toolbox, key, None) for key in _SELECTION_KEYS}
    return dict(to_json(only_given(**chosen)))


def only_given(**values: Any) -> Entry:
    """Without the values that are empty or false."""
    return {name: value for name, value in values.items() if value}
