"""The `bash` tool as the model sees it."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path

from arcli.core.events import Event
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.shell.policy import ShellPolicy

_PARAMETERS = {
    "type": "object",
    "properties": {
        "command": {"type": "string"},
        "timeout": {"type": "integer", "minimum": 0, "description": "Seconds. Optional."},
        "cwd": {"type": "string", "description": "Optional. Default: the user's folder."},
    },
    "required": ["command"],
}


def bash_tool(
    policy: ShellPolicy, skill_folders: Sequence[Path], loaded_folders: Callable[[], Sequence[Path]]
) -> Tool:
    """`skill_folders` are those of the enabled skills; `loaded_folders` gives the latest first."""

    def run(arguments: Arguments, context: ToolContext) -> Generator[Event, None, ToolResult]:
        from arcli.tools.shell.call import ShellCall

        return ShellCall(policy, context, skill_folders, loaded_folders()).run(arguments)

    allowed = policy.summary(has_scripts=bool(skill_folders or policy.script_dirs))
    return Tool("bash", f"Run a shell command. {allowed}", _PARAMETERS, run)
