"""`arcli agents`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, cast

import typer

from arcli.core.errors import SetupError
from arcli.core.files import shown_path
from arcli.core.text import plural
from arcli.terminal import options
from arcli.terminal.commands import agents_export, agents_graph
from arcli.terminal.output import console, plain, print_json, say, table

group = typer.Typer(help="List, create, check, draw and export agents.", rich_markup_mode=None)


@group.command("list")
def list_(as_json: options.AsJson = False) -> None:
    """List the project's agents. None of their code is run."""
    from arcli.definitions.discovery import ASSISTANT, ASSISTANT_DESCRIPTION, list_agents
    from arcli.definitions.project import find_root

    rows = [
        {
            "name": agent.name,
            "description": agent.description,
            "path": shown_path(agent.path),
            "kind": agent.kind,
            "problem": agent.problem or None,
        }
        for agent in list_agents(find_root())
    ]
    built_in = {"name": ASSISTANT, "description": ASSISTANT_DESCRIPTION, "path": None}
    rows.append({**built_in, "kind": "built-in", "problem": None})
    if as_json:
        print_json(rows, indent=2)
        return
    grid = table("Agent", "File", "Description")
    for row in rows:
        about = plain(" ".join((row["description"] or "").split()))
        if row["problem"]:
            about = plain(f"Broken, {row['problem']}", "red")
        grid.add_row(
            plain(row["name"] or "", "bold"), plain(row["path"] or "built in", "dim"), about
        )
    console().print(grid)


@group.command()
def new(
    name: Annotated[str, typer.Argument(help="Also the file's name.", show_default=False)],
    python: Annotated[bool, typer.Option("--python", help="Write Python, not YAML.")] = False,
) -> None:
    """Create an agent in agents/."""
    from arcli.definitions.project import find_root
    from arcli.scaffold.agent import new_agent

    say(f"Created {shown_path(new_agent(find_root(), name, python=python))}", "green")
    say(f"Edit it while you try it: arcli chat {name}")


@group.command()
def check(
    agents: Annotated[list[str] | None, options.agent_argument("By default, all.")] = None,
    tools: options.ToolsFile = None,
    components: options.ComponentsFile = None,
) -> None:
    """Find the mistakes in agents, their tools and their skills.

    It runs their Python files, as a run would, but calls no model and no tool.

    \b
    Examples:
      arcli agents check
      arcli agents check spec.json --tools tools.py
    """
    from arcli.core.diagnostics import has_errors, in_reading_order
    from arcli.definitions.discovery import list_agents
    from arcli.definitions.project import find_root
    from arcli.lint.agents import check_agent
    from arcli.terminal.problems import print_diagnostics

    references = agents or [agent.reference for agent in list_agents(find_root())]
    if not references:
        raise SetupError("There is no agent in agents/.", "Name a file, or run `arcli agents new`.")
    found = []
    with redirect_stdout(sys.stderr):
        for reference in references:
            found += check_agent(reference, tools, components)
    found = in_reading_order(found)
    print_diagnostics(found)
    severities = [each.severity for each in found]
    present = [kind for kind in ("error", "warning") if kind in severities]
    counts = [plural(severities.count(kind), kind) for kind in present]
    summary = f"Checked {plural(len(references), 'agent')}: {', '.join(counts) or 'no problems'}."
    say(summary, "bold red" if has_errors(found) else "green")
    raise typer.Exit(1 if has_errors(found) else 0)


@group.command()
def card(
    agent: options.AgentName,
    url: Annotated[
        str, typer.Option(help="Where it is served, as by `arcli serve a2a`.")
    ] = "http://localhost/",
    tools: options.ToolsFile = None,
    components: options.ComponentsFile = None,
) -> None:
    """Print an agent's A2A card."""
    from arcli.api.agent import Agent
    from arcli.api.card import agent_card
    from arcli.definitions.loading import Loader, project_for

    with redirect_stdout(sys.stderr):
        loaded = Loader(project_for(agent), Agent, tools, components, checking=True).load(agent)
        described = agent_card(cast("Agent", loaded.agent), loaded.skills, url)
    print_json(described, indent=2)


group.command("export")(agents_export.command)
group.command("graph")(agents_graph.command)


@group.command()
def schema() -> None:
    """Print the JSON Schema of agent files, for editors."""
    from arcli.definitions.yaml_agent import agent_schema

    print_json(agent_schema(), indent=2)
