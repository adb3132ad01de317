"""An agent's A2A card, by which other agents discover it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from arcli.agent.shapes import input_shape, output_shape
from arcli.api.agent import Agent
from arcli.skills.skill import Skill, SkillInfo


def agent_card(agent: Agent, skills: Sequence[Skill], url: str) -> dict[str, Any]:
    """The card in the form that Arc publishes, which promises nothing about the server."""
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
        "defaultInputModes": [_mode(is_typed=input_shape(agent.inputs).adapter is not None)],
        "defaultOutputModes": [_mode(is_typed=output_shape(agent.output) is not None)],
        "skills": [_skill(info) for info in infos],
    }


def served_card(card: Mapping[str, Any], url: str, *, needs_token: bool) -> dict[str, Any]:
    """The card with what `arcli serve a2a` adds, for clients of A2A 1.0 and of 0.3."""
    served = {
        **card,
        "url": url,
        "capabilities": {**card["capabilities"], "streaming": True},
        "protocolVersion": "0.3.0",
        "preferredTransport": "JSONRPC",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in ("1.0", "0.3")
        ],
    }
    if needs_token:
        bearer = {"scheme": "bearer"}
        scheme = {"type": "http", **bearer, "httpAuthSecurityScheme": bearer}
        served["securitySchemes"] = {"bearer": scheme}
        served["security"] = [{"bearer": []}]
        served["securityRequirements"] = [{"schemes": {"bearer": {"list": []}}}]
    return served


def _mode(*, is_typed: bool) -> str:
    if is_typed:
        return "application/json"
    return "text/plain"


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
