"""What is stored about a conversation, besides its messages."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

from arcli.core.frozen import frozen
from arcli.core.messages import Usage
from arcli.runtime.history import Summary


@frozen
class Setup:
    """What it takes to start the same agent again. Paths are absolute."""

    root: str
    agent: str
    # What `Loader.load` takes: a path, `FILE.py:NAME` or "assistant".
    reference: str
    # The user named this agent, and so chose to run its project's code.
    named: bool = False
    model: str = ""
    # A model from a file may have an endpoint, so its name alone cannot bring it back.
    model_from: Literal["flag", "default", "file"] = "file"
    tools: str | None = None
    components: str | None = None


@frozen
class SessionSummary:
    """A session as a listing shows it. Times are seconds since 1970."""

    id: str
    root: str
    agent: str
    title: str
    turns: int
    created: float
    updated: float
    # In US dollars, where the price is known.
    cost: float | None = None


@frozen
class Session:
    overview: SessionSummary
    setup: Setup
    inputs: Mapping[str, Any] = field(default_factory=dict)
    summary: Summary | None = None
    usage: Usage = field(default_factory=Usage)
    # Differs with each save, by which a process notices that another has written the session.
    revision: int = 0
