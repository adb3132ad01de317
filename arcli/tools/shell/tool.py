"""The `bash` tool as the model sees it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from arcli.core.skill_environment import SkillEnvironment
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


def shell_tools(
    policy: ShellPolicy,
    skill_folders: Sequence[Path],
    loaded_skills: Callable[[], Sequence[SkillEnvironment]],
) -> list[Tool]:
    """`skill_folders` are those of the enabled skills; `loaded_skills` gives the latest first."""
    return [bash_tool(policy, skill_folders, lambda: [skill.folder for skill in loaded_skills()])]


def bash_tool(
    policy: ShellPolicy, skill_folders: Sequence[Path], loaded_folders: Callable[[], Sequence[Path]]
) -> Tool:
    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        from arcli.tools.shell.call import ShellCall

        return ShellCall(policy, context, skill_folders, loaded_folders()).run(arguments)

    has_scripts = bool(skill_folders or policy.script_dirs)
    settings = {
        "allowed_commands": list(policy.allowed_commands),
        "ask_commands": list(policy.ask_commands),
        "scripts": has_scripts,
    }
    return Tool(
        "bash",
        f"Run a shell command. {policy.summary(has_scripts=has_scripts)}",
        _PARAMETERS,
        run,
        kind="built_in",
        settings={name: value for name, value in settings.items() if value},
    )
