"""The `bash` tool as the model sees it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from arcli.core.errors import Refused
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.shell.policy import ShellPolicy


def bash_tool(
    policy: ShellPolicy, skill_folders: Sequence[Path], loaded_folders: Callable[[], Sequence[Path]]
) -> Tool:
    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        raise Refused("Command rejected: no command is allowed.")

    parameters = {"type": "object", "properties": {"command": {"type": "string"}}}
    return Tool("bash", "Run a shell command.", {**parameters, "required": ["command"]}, run)
