"""An agent's A2A card, by which other agents discover it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from arcli.agent.shapes import input_shape, output_shape
from arcli.api.agent import Agent
from arcli.skills.skill import Skill, SkillInfo


def agent_card(agent: Agent, skills: Sequence[Skill], url: str) -> dict[str, Any]:
    # A2A requires a description. Where the agent publishes none, the skill's own stands in.
    described = {skill.name: skill.description for skill in skills}
    published = agent.skill_info()
    infos = [replace(i, description=i.description or described.get(i.id, "")) for i in published]
    return {
        "name": agent.name,
        "description": agent.description,
        "url": url,
        "version": agent.version,
        "capabilities": dict.fromkeys(
            ("streaming", "pushNotifications", "stateTransitionHistory"), False
        ),
        "defaultInputModes": [
            "application/json" if input_shape(agent.inputs).adapter else "text/plain"
        ],
        "defaultOutputModes": ["application/json" if output_shape(agent.output) else "text/plain"],
        "skills": [_skill(info) for info in infos],
    }


def _skill(info: SkillInfo) -> dict[str, Any]:
    optional = {
        "examples": info.examples,
        "inputModes": info.input_modes,
        "outputModes": info.output_modes,
    }
    return {
        "id": info.id,
        "name": info.name,
        "description": info.description,
        "tags": list(info.tags),
        **{key: list(values) for key, values in optional.items() if values},
    }
