"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer


def complete_agent(incomplete: str) -> list[tuple[str, str]]:
    from arcli.core.text import printable
    from arcli.definitions.discovery import ASSISTANT, list_agents
    from arcli.definitions.project import find_root

    found = {agent.name: agent.description for agent in list_agents(find_root())}
    return [
        (name, printable(about).partition("\n")[0])
        for name, about in {**found, ASSISTANT: "Built in."}.items()
        # A shell would run what a stranger's file put in a name.
        if name.startswith(incomplete) and all(char.isalnum() or char in "-_." for char in name)
    ]


def _above_zero(value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise typer.BadParameter("It must be more than zero.")
    return value


def agent_argument(help: str = "A name in agents/, a path, or FILE.py:NAME.") -> object:
    return typer.Argument(help=help, autocompletion=complete_agent, show_default=False)


AgentName = Annotated[str, agent_argument()]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", metavar="KEY=VALUE", help="An input. KEY=@FILE reads a file."),
]
ModelName = Annotated[
    str | None,
    typer.Option("--model", "-m", metavar="MODEL", help="Use this model, whatever the agent says."),
]
Skills = Annotated[
    list[str] | None,
    typer.Option("--skill", metavar="NAME", help="Load this skill before the first message."),
]
ToolsFile = Annotated[
    Path | None,
    typer.Option(
        "--tools",
        metavar="FILE.py",
        exists=True,
        dir_okay=False,
        help="Functions to add as tools, or to bind to an Agent Spec's ServerTools.",
    ),
]
ComponentsFile = Annotated[
    Path | None,
    typer.Option(
        "--components",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="Components that an Agent Spec file refers to.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Approve what the agent would ask about.")]
Auto = Annotated[
    bool, typer.Option("--auto", help="Run commands and change files unasked, inside a sandbox.")
]
Write = Annotated[
    list[Path] | None,
    typer.Option("--write", metavar="PATH", help="Let commands write there too."),
]
MaxRounds = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most replies of the model in one turn.")
]
MaxCost = Annotated[
    float | None,
    typer.Option(metavar="USD", callback=_above_zero, help="Stop once this much has been spent."),
]
Continue = Annotated[
    bool, typer.Option("--continue", "-c", help="Go on with this agent's latest session here.")
]
Resume = Annotated[str | None, typer.Option("--resume", metavar="ID", help="Go on with a session.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
