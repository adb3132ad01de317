"""An agent from YAML or Python, as an `Agent` component."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.model import ModelConfig
from arcli.definitions.agentspec.model_writer import Json, component, write_llm
from arcli.definitions.agentspec.properties import (
    answer_schema,
    fields_of,
    outputs_of,
    write_properties,
)
from arcli.definitions.agentspec.reader import OWN_KEYS
from arcli.definitions.agentspec.tool_writer import ToolWriter
from arcli.runtime.agent import Agent, AnyAgent
from arcli.runtime.filters import Recovery, Replace
from arcli.runtime.limits import Limit

_CARRIED = ("prompt", "name", "description", "model", "inputs", "output", "tools", "path")
_USUAL: AnyAgent = Agent(prompt="")


def write_agent(agent: AnyAgent, model: ModelConfig, folder: Path, lost: list[str]) -> Json:
    """Adds to `lost` a line for each thing that Agent Spec cannot say."""
    if not isinstance(agent.prompt, str) or callable(agent.tools):
        raise SetupError(
            f"`{agent.name}` computes its prompt or tools for each request, which no file can say.",
            "Give it a text `prompt` and a list of `tools`.",
        )
    own = _own_settings(agent, lost)
    answer = agent._output.schema if agent._output else agent.output
    outputs = outputs_of(answer) if isinstance(answer, dict) else []
    listed = {each["title"]: {k: v for k, v in each.items() if k != "title"} for each in outputs}
    if agent._output and answer_schema(listed) != answer:
        own["output"] = answer
        if listed.keys() != agent._output.properties.keys() or len(listed) == 1:
            lost.append("output: other runtimes shape the answer from `outputs` in their own way")
    written = list(filter(None, map(ToolWriter(folder, lost).write, agent.tools)))
    toolboxes = [each for each in written if each["component_type"] == "MCPToolBox"]
    return component(
        "Agent",
        agent.name,
        own,
        description=agent.description or None,
        inputs=write_properties(fields_of(agent._inputs.schema)),
        outputs=outputs,
        llm_config=write_llm(model, lost),
        system_prompt=re.sub(r"\$SKILLS\b", "", agent.prompt),
        tools=[each for each in written if each not in toolboxes],
        toolboxes=toolboxes or None,
        human_in_the_loop=agent.human_in_the_loop,
    )


def _own_settings(agent: AnyAgent, lost: list[str]) -> Json:
    """The settings that arcli reads back from `metadata`. All others that were set are lost."""
    own = {}
    for name in (field.name for field in fields(Agent) if field.name[0] != "_"):
        value = getattr(agent, name)
        if name in (*_CARRIED, "human_in_the_loop") or value == getattr(_USUAL, name):
            continue
        if name in OWN_KEYS and (data := _as_data(value)) is not None:
            own[name] = data
            lost.append(f"{name}: kept in `metadata`, where only arcli reads it")
        else:
            lost.append(f"{name}: Agent Spec has no place for it")
    return own


def _as_data(value: Any) -> Any:
    """A setting as arcli's YAML spells it, or None where it holds code."""
    if isinstance(value, tuple):
        items = [_as_data(item) for item in value]
        return None if None in items else items
    if isinstance(value, Replace):
        return {"replace": value.pattern.pattern, "with": value.replacement}
    if isinstance(value, Recovery):
        return {"retry": value.retries, "reply": value.reply}
    if isinstance(value, Limit) and not value.fallback:
        return {name: each for name, each in vars(value).items() if each is not None}
    return value if isinstance(value, str | int | float) else None
