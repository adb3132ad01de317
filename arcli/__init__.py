"""Write, check, chat with and test LLM agents.

The names in `__all__` are the public interface. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from arcli.core import default
from arcli.core.version import __version__ as __version__

if TYPE_CHECKING:
    from arcli.core.errors import (
        AgentFailed,
        ArcliError,
        DefinitionError,
        ModelError,
        RateLimitTimeout,
        SetupError,
        ToolError,
    )
    from arcli.core.events import (
        AgentFinished,
        Event,
        SkillLoaded,
        TextDelta,
        ToolFinished,
        ToolStarted,
    )
    from arcli.core.messages import Message, Usage
    from arcli.definitions.loading import load_agent
    from arcli.runtime.agent import Agent
    from arcli.runtime.context import Context
    from arcli.runtime.conversation import Conversation
    from arcli.runtime.group import Agents
    from arcli.runtime.limits import Limit
    from arcli.skills.skill import Skill, SkillInfo, SkillProvider
    from arcli.skills.sources import SkillSource
    from arcli.tools.function import tool

__all__ = [
    "Agent",
    "AgentFailed",
    "AgentFinished",
    "Agents",
    "ArcliError",
    "Context",
    "Conversation",
    "DefinitionError",
    "Event",
    "Limit",
    "Message",
    "ModelError",
    "RateLimitTimeout",
    "SetupError",
    "Skill",
    "SkillInfo",
    "SkillLoaded",
    "SkillProvider",
    "SkillSource",
    "TextDelta",
    "ToolError",
    "ToolFinished",
    "ToolStarted",
    "Usage",
    "load_agent",
    "tool",
]

# Cheapest first: a name is taken from the first of these that has it.
_HOMES = (
    *("core.errors", "core.events", "core.messages", "skills.skill", "skills.sources"),
    *("tools.function", "runtime.agent", "runtime.group", "runtime.conversation"),
    "definitions.loading",
)


def _project_host(folder: Any) -> Any:
    from arcli.definitions.project import open_project

    return open_project(folder).host()


default.make_host = _project_host

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'arcli' has no attribute {name!r}")
        modules = (import_module(f"arcli.{home}") for home in _HOMES)
        globals()[name] = next(vars(module)[name] for module in modules if name in vars(module))
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
