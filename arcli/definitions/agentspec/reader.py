"""An Agent Spec document, as the same `Agent` that any other file gives."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError
from arcli.core.node import Node
from arcli.core.yamlfile import read_yaml
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.component_reader import ComponentReader
from arcli.definitions.agentspec.kinds import COMPONENTS, REFERENCE, kind_of
from arcli.definitions.agentspec.references import Resolver
from arcli.definitions.agentspec.sensitive import declare_secrets
from arcli.definitions.places import Places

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
    "needs-runtime",
)


def read_agent_spec(
    root: Node,
    places: Places,
    components: Path | None,
    functions: Callable[[], dict[str, Any]],
    *,
    checking: bool,
    complete: Callable[[AnyAgent], AnyAgent] = lambda agent: agent,
) -> AnyAgent:
    """As much of the agent as can be read. Its problems are in `root.source`.

    `functions` gives those of the `--tools` file. When `checking`, what only a run needs is a note.
    `complete` checks and links each agent that a flow or a team holds.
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
        if not kind_of(document, kinds.AGENTS):
            raise DefinitionError(problems)
        version = root["agentspec_version"]
        kinds.check_version(version if version.given else document["agentspec_version"], document)
        reader = ComponentReader(Path(root.source.path), places, functions(), complete)
        agent = reader.read_root(document)
        if agent is None:
            raise DefinitionError(problems)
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
    elif REFERENCE in root.children or root["component_type"].written in kinds.AGENTS:
        return
    else:
        kind_of(root, kinds.AGENTS)
    raise DefinitionError(root.source.diagnostics)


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
        if problem.code == "no-version" and not checking:
            # It changes nothing about a run, and so is not shown at each.
            problem = replace(problem, severity="note")
        if (problem.path, problem.line) in secret_lines:
            problem = replace(problem, source_line="")
        if (problem.path, problem.line, problem.column) not in broken:
            shown.append(problem)
    return shown
