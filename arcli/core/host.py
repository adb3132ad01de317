"""Everything that a run needs from outside itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from arcli.core.errors import SetupError
from arcli.core.model import Model, ModelChoice
from arcli.core.tool import Tool, Toolbox


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """`detail` is exactly what will happen: the command, the arguments as JSON, or the diff."""

    tool: str
    title: str
    detail: str
    kind: Literal["command", "arguments", "diff"]
    # What "always" covers, in words. Requests with equal `tool` and `scope` share the answer.
    scope: str
    # Only a person at the terminal can grant this, each time: not `--yes`, and not "always".
    in_person: bool = False


@dataclass(frozen=True, slots=True)
class Decision:
    granted: bool
    reason: str = ""


def nobody_to_ask(request: ApprovalRequest) -> Decision:
    return Decision(False, "nobody can be asked here. The user can run in a terminal or add --yes.")


def _unavailable(*wanted: Any) -> Any:
    raise SetupError(f"This host cannot provide {wanted[0]!r}.")


def _open(toolbox: Toolbox, host: "Host") -> Sequence[Tool]:
    return toolbox.open_tools(host)


@dataclass(frozen=True)
class Host:
    """`definitions` builds one for a project; front ends and tests `replace` its parts."""

    # Where commands run and the file tools are confined.
    workdir: Path
    # The project's root, or the working folder where there is no project.
    root: Path
    # The home folder, to look for skills in. Tests have none.
    home: Path | None = None
    # The `SkillSource`s of the project's and the user's config.
    skill_sources: Sequence[Any] = ()
    # Files and folders whose contents decide what a model may do, so it cannot write them unasked.
    protected: Sequence[Path] = ()
    # Takes the agent's own choice, and applies the flag, the defaults and the aliases.
    open_model: Callable[[ModelChoice], Model] = _unavailable
    # Gives the `Agent` of that name.
    find_agent: Callable[[str], Any] = _unavailable
    # Reads an entry of `tools` that a Python agent wrote as YAML would, from the agent's folder.
    read_tool: Callable[[Any, Path], Any] = _unavailable
    approve: Callable[[ApprovalRequest], Decision] = nobody_to_ask
    # Puts a question to the user. Gives None where nobody can answer.
    ask: Callable[[str], str | None] = lambda question: None
    # Every toolbox and every tool passes through these, which lets a test record or replay them.
    open_toolbox: Callable[[Toolbox, "Host"], Sequence[Tool]] = _open
    wrap_tool: Callable[[Tool], Tool] = lambda tool: tool
    # False where no provider is called, so that an agent's `limit` has nothing to protect.
    rate_limited: bool = True
