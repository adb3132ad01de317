"""An agent from YAML or Python, as an `Agent` component."""

import re

from arcli.agent.config import AnyAgent
from arcli.agent.shapes import input_shape, output_shape
from arcli.core.errors import SetupError
from arcli.core.model import ModelConfig
from arcli.definitions.agentspec.model_writer import Json, component, write_llm
from arcli.definitions.agentspec.properties import (
    answer_schema,
    fields_of,
    outputs_of,
    write_properties,
)
from arcli.definitions.agentspec.tool_writer import ToolWriter


def write_agent(agent: AnyAgent, model: ModelConfig, tools: ToolWriter, settings: Json) -> Json:
    """Adds to `tools.lost` a line for each thing that Agent Spec cannot say."""
    if not isinstance(agent.prompt, str) or callable(agent.tools):
        raise SetupError(
            f"`{agent.name}` computes its prompt or tools for each request, which no file can say.",
            "Give it a text `prompt` and a list of `tools`.",
        )
    own = dict(settings)
    lost = tools.lost
    shape = output_shape(agent.output)
    answer = shape.schema if shape else agent.output
    outputs = outputs_of(answer) if isinstance(answer, dict) else []
    listed = {each["title"]: {k: v for k, v in each.items() if k != "title"} for each in outputs}
    if shape and answer_schema(listed) != answer:
        own["output"] = answer
        if listed.keys() != shape.properties.keys() or len(listed) == 1:
            lost.append("output: other runtimes shape the answer from `outputs` in their own way")
    written = list(filter(None, map(tools.write, agent.tools)))
    toolboxes = [each for each in written if each["component_type"] == "MCPToolBox"]
    return component(
        "Agent",
        agent.name,
        own,
        description=agent.description or None,
        inputs=write_properties(fields_of(input_shape(agent.inputs).schema)),
        outputs=outputs,
        llm_config=write_llm(model, lost),
        system_prompt=agent.prompt if "skills" in own else re.sub(r"\$SKILLS\b", "", agent.prompt),
        tools=[each for each in written if each not in toolboxes],
        toolboxes=toolboxes or None,
        human_in_the_loop=agent.human_in_the_loop,
    )
