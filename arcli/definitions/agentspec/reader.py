"""An Agent Spec document, as the same `Agent` that any other file gives."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.agent.config import AgentConfig, AnyAgent, Internal
from arcli.agent.summary_rule import SummaryRule
from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError
from arcli.core.node import Node
from arcli.core.schema import Schema
from arcli.core.text import PLACEHOLDER, suggest
from arcli.core.yamlfile import read_yaml
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.kinds import COMPONENTS, REFERENCE, kind_of, own_settings
from arcli.definitions.agentspec.mcp import read_toolbox
from arcli.definitions.agentspec.models import read_llm
from arcli.definitions.agentspec.properties import answer_schema, outputs_of, read_properties
from arcli.definitions.agentspec.references import Resolver
from arcli.definitions.agentspec.sensitive import declare_secrets
from arcli.definitions.agentspec.tools import read_tool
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
# The key under which `Places` keeps the whole document, with its references resolved.
DOCUMENT = "agent-spec"

# Notes that become errors in a run. What the model needs is not here, as `-m` may replace it.
_STOPS_A_RUN = (
    "needs-function",
    "needs-database",
    "needs-extra",
    "needs-url",
    "needs-secret",
    "needs-variable",
)


def read_agent_spec(
    root: Node,
    places: Places,
    components: Path | None,
    functions: Callable[[], dict[str, Any]],
    *,
    checking: bool,
) -> AnyAgent:
    """As much of the agent as can be read. Its problems are in `root.source`.

    `functions` gives those of the `--tools` file. When `checking`, what only a run needs is a note.
    """
    problems = root.source.diagnostics
    secret_lines = declare_secrets(root)
    unresolved: list[Node] = []
    try:
        supplied = _read_components(components, problems)
        if supplied:
            secret_lines |= declare_secrets(supplied)
        _require_agent(root)
        resolver = Resolver(root, supplied)
        unresolved = resolver.unresolved
        document = resolver.resolve()
        places.note(DOCUMENT, DOCUMENT, document)
        secret_lines |= declare_secrets(document)
        if not kind_of(document, ["Agent"]):
            raise DefinitionError(problems)
        version = root["agentspec_version"]
        kinds.check_version(version if version.given else document["agentspec_version"], document)
        agent = _read_agent(document, Path(root.source.path), places, functions())
    except DefinitionError as error:
        found = [*problems, *error.diagnostics]
        raise DefinitionError(_shown(found, unresolved, secret_lines, checking)) from None
    problems[:] = _shown(problems, unresolved, secret_lines, checking)
    return agent


def _read_components(path: Path | None, problems: list[Diagnostic]) -> Node | None:
    if path is None:
        return None
    try:
        supplied = read_yaml(path)
    except DefinitionError as error:
        # Nothing tells which lines of a broken file hold keys.
        raise DefinitionError(replace(each, source_line="") for each in error.diagnostics) from None
    problems += supplied.source.diagnostics
    supplied.source.diagnostics = problems
    if COMPONENTS not in supplied.children:
        remedy = f"Put the components, by key, under `{COMPONENTS}`."
        supplied.error("missing-key", f"`{COMPONENTS}` is missing.", remedy)
        problems[-1] = replace(problems[-1], source_line="")
    return supplied


def _require_agent(root: Node) -> None:
    """Refuse another kind of document at once, as its other problems would only distract."""
    if root.children.keys() <= {COMPONENTS, "agentspec_version"}:
        remedy = "Name the agent's file, and give this one with --components."
        root.error("no-agent", "This file holds only components.", remedy)
    elif REFERENCE in root.children or root["component_type"].value == "Agent":
        return
    else:
        kind_of(root, ["Agent"])
    raise DefinitionError(root.source.diagnostics)


def _read_agent(node: Node, path: Path, places: Places, functions: dict[str, Any]) -> AnyAgent:
    own = own_settings(node)
    kinds.warn_of_unknown(own, [*OWN_KEYS, "output", "prompt_suffix"], "Remove it.")
    prompt = node["system_prompt"].text().removesuffix(own["prompt_suffix"].text())
    inputs: dict[str, Schema] = {name: {"type": "string"} for name in PLACEHOLDER.findall(prompt)}
    if node["inputs"].given:
        inputs = read_properties(node["inputs"])
    if "$SKILLS" in prompt and not own["skills"].given:
        message = "arcli replaces `$SKILLS` with its catalog of skills, which is empty here."
        word = find_text(node["system_prompt"], "$SKILLS")
        word.report("warning", "reserved-word", message, "Reword it.")
    return AgentConfig(
        name=node["name"].text(path.stem),
        description=node["description"].text(),
        prompt=prompt if _check_prompt(node["system_prompt"], prompt, inputs) else "",
        model=read_llm(node["llm_config"]),
        inputs=inputs,
        output=_read_output(node),
        tools=_read_tools(node, places, functions),
        human_in_the_loop=node["human_in_the_loop"].boolean(True),
        path=path,
        internal=Internal(summary_rule=_read_transforms(node["transforms"])),
        **_read_settings(own, places),
    )


def _read_settings(own: Node, places: Places) -> dict[str, Any]:
    values = {name: KEYS[name].read(own[name]) for name in OWN_KEYS if own[name].given}
    skills = values.get("skills", ())
    values["skills"] = [places.note("skills", entry, node) for entry, node in skills if entry]
    return values


def _read_transforms(node: Node) -> SummaryRule | None:
    rule = None
    for transform in node.items():
        kind = kind_of(transform, kinds.TRANSFORMS)
        if kind == "ConversationSummarizationTransform" and rule is None:
            characters = transform["max_num_characters"].integer(least=1) or None
            messages = transform["max_num_messages"].integer(0 if characters else 50, least=1)
            keep = transform["min_num_messages"].integer(10, least=1)
            rule = SummaryRule(messages or None, characters, keep)
            if 0 < messages <= keep:
                message = f"`max_num_messages` must be more than `min_num_messages`, {keep}."
                transform["max_num_messages"].error("conflicting-keys", message, "Change one.")
        elif kind:
            message = f"This {kind} is not applied."
            remedy = "arcli cuts results at `max_result_chars`, and uses one conversation summary."
            transform["component_type"].report("warning", "not-applied", message, remedy)
    return rule


def _check_prompt(node: Node, prompt: str, inputs: Collection[str]) -> bool:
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


def _read_tools(agent: Node, places: Places, functions: dict[str, Any]) -> list[Any]:
    found = [(read_tool(node, functions), node) for node in agent["tools"].items()]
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


def _shown(
    problems: list[Diagnostic],
    unresolved: list[Node],
    secret_lines: set[tuple[str, int]],
    checking: bool,
) -> list[Diagnostic]:
    """Drop what merely follows from a broken reference, and excerpts that would show a secret."""
    broken = {(node.source.path, node.line, node.column) for node in unresolved}
    shown = []
    needs = set()
    for problem in problems:
        if problem.code in _STOPS_A_RUN:
            if problem.message in needs:  # One database serves every procedure.
                continue
            needs.add(problem.message)
            if not checking:
                problem = replace(problem, severity="error")
        if (problem.path, problem.line) in secret_lines:
            problem = replace(problem, source_line="")
        if (problem.path, problem.line, problem.column) not in broken:
            shown.append(problem)
    return shown
