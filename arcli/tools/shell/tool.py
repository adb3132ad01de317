"""The `bash` tool and its companion, as the model sees them."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from arcli.core.errors import ToolError
from arcli.core.skill_environment import SkillEnvironment
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.tools.shell.policy import ANY_LINE, ShellPolicy
from arcli.tools.shell.skill_folders import SkillFolders

_BASH_PROPERTIES = {
    "command": {"type": "string"},
    "timeout": {"type": "integer", "minimum": 0, "description": "Seconds. Optional."},
    "cwd": {"type": "string", "description": "Optional. Default: the user's folder."},
    "background": {"type": "boolean", "description": "Optional. Keep it running, as for a server."},
}
_ACCESS_PROPERTIES = {
    "network": {"type": "boolean", "description": "Optional. Ask the user for the network."},
    "write": {
        "type": "array",
        "items": {"type": "string"},
        "description": "Optional. Ask the user for more folders to write in.",
    },
    "reason": {"type": "string", "description": "Why it needs `network` or `write`."},
}
_JOB_PROPERTIES = {
    "id": {"type": "integer"},
    "wait": {"type": "integer", "minimum": 0, "description": "Optional. Seconds to await its end."},
    "stop": {"type": "boolean", "description": "Optional. End the job."},
}


def shell_tools(
    policy: ShellPolicy,
    skill_folders: Sequence[Path],
    loaded_skills: Callable[[], Sequence[SkillEnvironment]],
) -> list[Tool]:
    """`skill_folders` are those of the enabled skills; `loaded_skills` gives the latest first."""
    return [_bash_tool(policy, skill_folders, loaded_skills), _job_tool()]


def describe_rules(policy: ShellPolicy, workdir: Path) -> str:
    """For the model: what commands may write and reach, and whether the user is asked."""
    return f"{_describe_sandbox(policy, workdir)} {_describe_approval(policy)}"


def _describe_sandbox(policy: ShellPolicy, workdir: Path) -> str:
    from arcli.tools.shell.sandbox import landlock_version, shortfall

    places = ", ".join([str(workdir), "its git data", *map(str, policy.sandbox.write)])
    if policy.confinement == "bubblewrap":
        network = "there is no network but the sandbox's own 127.0.0.1"
        if policy.sandbox.network:
            network = "the network is open"
        return (
            f"Commands can write only in {places} and a private /tmp; agent files, skills and "
            f"git's config are read-only, secrets are hidden, and {network}. If a command needs "
            "more, ask the user through bash's `network` or `write`, with a `reason`."
        )
    if policy.confinement == "none" or not landlock_version():
        return "arcli does not limit what commands write or reach."
    network = "the network is open"
    if policy.sandbox.network is False and not shortfall(policy.sandbox):
        network = "TCP is blocked, also to 127.0.0.1"
    return f"Commands can write only in {places} and $TMPDIR (not /tmp itself), and {network}."


def _describe_approval(policy: ShellPolicy) -> str:
    named = ", ".join(f"`{entry}`" for entry in policy.ask_commands if entry != ANY_LINE)
    if ANY_LINE in policy.ask_commands and not policy.auto_approve:
        if policy.allowed_commands:
            return "Commands that are not on the allowlist need approval."
        return "Commands need approval."
    if named:
        return f"Allowed commands run without approval, except {named}."
    return "Allowed commands run without approval."


def _bash_tool(
    policy: ShellPolicy,
    skill_folders: Sequence[Path],
    loaded_skills: Callable[[], Sequence[SkillEnvironment]],
) -> Tool:
    folders = SkillFolders([*skill_folders, *policy.script_dirs])

    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        _check_system()
        from arcli.tools.shell.call import ShellCall

        return ShellCall(policy, context, folders, loaded_skills()).run(arguments)

    properties: dict[str, Any] = dict(_BASH_PROPERTIES)
    if policy.confinement == "bubblewrap":
        properties |= _ACCESS_PROPERTIES
    has_scripts = bool(folders.listed)
    settings = {
        "allowed_commands": list(policy.allowed_commands),
        "ask_commands": list(policy.ask_commands),
        "scripts": has_scripts,
    }
    return Tool(
        "bash",
        f"Run a shell command. {policy.summary(has_scripts=has_scripts)}",
        {"type": "object", "properties": properties, "required": ["command"]},
        run,
        kind="built_in",
        settings={name: value for name, value in settings.items() if value},
    )


def _job_tool() -> Tool:
    def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        _check_system()
        from arcli.tools.shell.jobs import run_job_tool

        return run_job_tool(arguments, context)

    return Tool(
        "bash_job",
        "Read the new output of a background command, or stop it.",
        {"type": "object", "properties": _JOB_PROPERTIES, "required": ["id"]},
        run,
        kind="built_in",
        implied=True,
    )


def _check_system() -> None:
    if sys.platform == "win32":
        raise ToolError("The shell tool needs Linux or macOS.")
