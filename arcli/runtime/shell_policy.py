"""What an agent's definition allows its shell, with every path made absolute."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from arcli.agent.config import AnyAgent, folder_of_agent
from arcli.agent.fields import as_sandbox, as_tuple
from arcli.core.files import expand_home
from arcli.tools.shell.policy import ShellPolicy


def shell_policy(agent: AnyAgent) -> ShellPolicy:
    sandbox = as_sandbox(agent.sandbox)
    return ShellPolicy(
        allowed_commands=agent.allowed_commands,
        ask_commands=agent.ask_commands,
        script_dirs=_absolute(agent.allowed_script_dirs, agent),
        allowed_env=agent.allowed_env,
        allow_redirects=agent.allow_redirects,
        pass_env=agent.pass_env,
        sandbox=replace(sandbox, write=_absolute(sandbox.write, agent), hide=hidden_paths(agent)),
        ask_scripts=agent.internal.built_in,
    )


def hidden_paths(agent: AnyAgent) -> tuple[Path, ...]:
    return _absolute(as_sandbox(agent.sandbox).hide, agent)


def _absolute(paths: Sequence[str | Path], agent: AnyAgent) -> tuple[Path, ...]:
    return tuple(folder_of_agent(agent) / expand_home(path) for path in as_tuple(paths))
