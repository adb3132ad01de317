"""An `Agent` component, alone or specialised."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentConfig, AnyAgent, Internal
from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.text import PLACEHOLDER, suggest
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.kinds import kind_of, own_settings
from arcli.definitions.agentspec.mcp import read_toolbox
from arcli.definitions.agentspec.models import read_llm
from arcli.definitions.agentspec.properties import answer_schema, outputs_of, read_properties
from arcli.definitions.agentspec.tools import read_tool
from arcli.definitions.agentspec.transforms import read_transforms
from arcli.definitions.places import Places, find_text, report_within
from arcli.definitions.schema_entry import read_schema
from arcli.definitions.yaml_agent import KEYS

# The keys of arcli's own YAML that `metadata.arcli` may hold.
OWN_KEYS = (
    "version",
    "instructions",
    "max_rounds",
    "max_cost",
    "max_result_chars",
    "tool_timeout",
    "on_tool_error",
    "limit",
    "filter_input",
    "filter_output",
    "on_fail",
    "skills",
    "skill_sources",
    "skill_tool",
    "allowed_commands",
    "ask_commands",
    "allowed_script_dirs",
    "allowed_env",
    "allow_redirects",
    "auto_approve",
    "pass_env",
    "sandbox",
)


def read_agent(
    node: Node,
    path: Path,
    places: Places,
    functions: dict[str, Any],
    more_tools: Sequence[Node] = (),
) -> AnyAgent:
    own = own_settings(node)
    kinds.warn_of_unknown(own, [*OWN_KEYS, "output", "prompt_suffix"], "Remove it.")
    prompt = node["system_prompt"].text().removesuffix(own["prompt_suffix"].text())
    inputs = placeholder_inputs(prompt)
    if node["inputs"].given:
        inputs = read_properties(node["inputs"])
    if "$SKILLS" in prompt and not own["skills"].given:
        message = "arcli replaces `$SKILLS` with its catalog of skills, which is empty here."
        word = find_text(node["system_prompt"], "$SKILLS")
        word.report("warning", "reserved-word", message, "Reword it.")
    return AgentConfig(
        name=node["name"].text(path.stem),
        description=node["description"].text(),
        prompt=prompt if check_placeholders(node["system_prompt"], prompt, inputs) else "",
        model=read_llm(node["llm_config"]),
        inputs=inputs,
        output=_read_output(node),
        tools=_read_tools(node, more_tools, places, functions),
        human_in_the_loop=node["human_in_the_loop"].boolean(True),
        path=path,
        internal=Internal(summary_rule=read_transforms(node["transforms"])),
        **read_settings(own, OWN_KEYS, places),
    )


def read_specialized_agent(
    node: Node, path: Path, places: Places, functions: dict[str, Any]
) -> AnyAgent | None:
    """Its agent, with the instructions and the tools that its parameters add."""
    base = node["agent"]
    extra = node["agent_specialization_parameters"]
    has_agent = kind_of(base, ["Agent"])
    if not kind_of(extra, ["AgentSpecializationParameters"]) or not has_agent:
        return None
    agent = read_agent(base, path, places, functions, extra["additional_tools"].items())
    instructions = extra["additional_instructions"].text()
    assert isinstance(agent.inputs, dict)
    inputs = {
        **placeholder_inputs(instructions),
        **agent.inputs,
        **read_properties(extra["inputs"]),
        **read_properties(node["inputs"]),
    }
    outputs = read_properties(base["outputs"]) | read_properties(extra["outputs"])
    return replace(
        agent,
        name=node["name"].text(agent.name),
        description=node["description"].text(agent.description),
        prompt=f"{agent.prompt}\n\n{instructions}".strip(),
        inputs=inputs,
        output=answer_schema(outputs | read_properties(node["outputs"])),
        human_in_the_loop=extra["human_in_the_loop"].boolean(agent.human_in_the_loop),
    )


def placeholder_inputs(template: str) -> dict[str, Schema]:
    """The inputs of a component that declares none."""
    return {name: {"type": "string"} for name in PLACEHOLDER.findall(template)}


def read_settings(own: Node, names: Collection[str], places: Places) -> dict[str, Any]:
    """Those of an agent's keys in `metadata.arcli` that are among `names`."""
    values = {name: KEYS[name].read(own[name]) for name in names if own[name].given}
    skills = values.get("skills", ())
    values["skills"] = [places.note("skills", entry, node) for entry, node in skills if entry]
    return values


def check_placeholders(node: Node, prompt: str, inputs: Collection[str]) -> bool:
    """Report each placeholder that names no input, and say whether there was none."""
    undeclared = {m[0]: m[1] for m in PLACEHOLDER.finditer(prompt) if m[1] not in inputs}
    for written, name in undeclared.items():
        remedy = suggest(name, inputs) or f"Add {{title: {name}, type: string}} to `inputs`."
        message = f"The prompt uses `{name}`, which is not the title of an input."
        report_within(node, written, "undeclared-input", message, remedy)
    return not undeclared


def _read_output(node: Node) -> Schema | None:
    declared = read_properties(node["outputs"])
    exact = own_settings(node)["output"]
    # An export keeps the exact schema, which holds until somebody edits the outputs.
    if exact.given:
        schema = read_schema(exact)
        if outputs_of(schema) == node["outputs"].value:
            return schema
    return answer_schema(declared)


def _read_tools(
    agent: Node, more: Sequence[Node], places: Places, functions: dict[str, Any]
) -> list[Any]:
    found = [(read_tool(node, functions), node) for node in (*agent["tools"].items(), *more)]
    found += [(read_toolbox(node), node) for node in agent["toolboxes"].items()]
    tools: list[Any] = []
    taken: set[str] = set()
    for tool, node in found:
        chosen = getattr(getattr(tool, "server", tool), "only", None) or ()
        prefix = own_settings(node)["prefix"].text()
        names = [tool.name] if hasattr(tool, "name") else [prefix + each.name for each in chosen]
        repeated = taken.intersection(names)
        if repeated:
            message = f"Another tool is already named `{min(repeated)}`."
            node["name"].error("duplicate-tool", message, "Rename or remove one.")
        elif tool is not None:
            tools.append(places.note("tools", tool, node["name"]))
        taken.update(names)
    return tools
