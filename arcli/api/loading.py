"""Agents from files."""

import os
from pathlib import Path
from typing import cast

from arcli.api.agent import Agent
from arcli.definitions.loading import Loader, project_for


def load_agent(
    path: str | os.PathLike[str],
    *,
    tools: str | os.PathLike[str] | None = None,
    components: str | os.PathLike[str] | None = None,
) -> Agent:
    """Read an agent from YAML, Markdown, Python (`FILE.py` or `FILE.py:NAME`) or Agent Spec.

    `tools` and `components` are the files that `--tools` and `--components` take. Raises
    `DefinitionError` with every problem in the agent.
    """
    reference = os.fspath(path)
    loader = Loader(project_for(reference), Agent, _absolute(tools), _absolute(components))
    return cast("Agent", loader.load(reference).agent)


def _absolute(path: str | os.PathLike[str] | None) -> Path | None:
    if path is None:
        return None
    return Path(path).absolute()
