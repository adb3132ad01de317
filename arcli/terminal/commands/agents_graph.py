"""`arcli agents graph`."""

import sys
from contextlib import redirect_stdout

from arcli.terminal import options


def command(agent: options.AgentName, components: options.ComponentsFile = None) -> None:
    """Draw a flow or a team. When piped, print it as a Mermaid flowchart.

    \b
    Examples:
      arcli agents graph triage
      arcli agents graph triage > triage.mmd
    """
    from arcli.agent.config import AgentConfig
    from arcli.definitions.discovery import ASSISTANT
    from arcli.definitions.loading import Loader, project_for
    from arcli.definitions.related_agents import RelatedAgents
    from arcli.terminal.graph.diagram import DiagramBuilder
    from arcli.terminal.graph.mermaid import as_mermaid
    from arcli.terminal.graph.outline import as_outline
    from arcli.terminal.render.lines import print_lines

    project = project_for(agent, trusted=agent != ASSISTANT)
    loader = Loader(project, AgentConfig, None, components and components.absolute(), checking=True)
    # What a user's file prints as it is imported is not part of the drawing.
    with redirect_stdout(sys.stderr):
        diagrams = DiagramBuilder(RelatedAgents(loader)).build(loader.load(agent).agent)
    if sys.stdout.isatty():
        print_lines(as_outline(diagrams), sys.stdout)
    else:
        print(as_mermaid(diagrams))
