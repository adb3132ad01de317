import os
import shutil
from dataclasses import replace

import pytest

from arcli.core.errors import Refused, SetupError
from arcli.tools.paths import is_hidden, is_protected
from arcli.tools.shell import availability
from arcli.tools.shell.availability import require_sandbox, sandbox_status
from arcli.tools.shell.policy import Sandbox, ShellPolicy
from arcli.tools.shell.tool import describe_rules
from tests.support.processes import needs_bubblewrap
from tests.support.repositories import git, repository

AUTO = ShellPolicy(ask_commands=["*"], auto_approve=True)
FAILING = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"
# It runs the command, and confines nothing.
PRETENDING = """while [ "$1" != -- ]; do [ "$1" = --chdir ] && cd "$2"; shift; done
shift; exec "$@"
"""


@pytest.fixture
def programs(tmp_path, workspace, monkeypatch):
    """A PATH without bubblewrap, in a process that has not probed yet."""
    monkeypatch.setattr(availability, "_proved", [])
    folder = tmp_path / "programs"
    folder.mkdir()
    (folder / "bash").symlink_to(shutil.which("bash"))
    os.environ["PATH"] = str(folder)
    return folder


def install(folder, script):
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}")
    (folder / "bwrap").chmod(0o755)


@needs_bubblewrap
def test_a_working_bubblewrap_passes():
    assert sandbox_status()[1][0] == "ok"


@pytest.mark.parametrize(
    ("script", "reason"),
    [(None, "not installed"), (FAILING, "No permissions"), (PRETENDING, "read-only folder")],
)
def test_without_proof_nothing_runs(shell, programs, workspace, script, reason):
    if script:
        install(programs, script)
    with pytest.raises(SetupError, match=reason) as failure:
        require_sandbox(AUTO)
    assert "sandbox.mode: external" in failure.value.remedy
    assert reason in sandbox_status()[1][1]
    shell.policy = AUTO
    with pytest.raises(Refused, match=reason):
        shell("echo > ran")
    assert not (workspace / "ran").exists()


def test_a_bubblewrap_in_the_working_folder_is_not_run(programs, workspace):
    install(workspace.path, "echo > ran")
    os.environ["PATH"] = f"{workspace.path}:{programs}"
    with pytest.raises(SetupError, match="not installed"):
        require_sandbox(AUTO)


def test_an_external_boundary_needs_no_bubblewrap(shell, programs, tmp_path):
    shell.allow(ask_commands=["*"], auto_approve=True, sandbox=Sandbox("external"))
    shell.output(f"(echo > {tmp_path}/ran)")
    assert not shell.asked and not shell.notices


def test_the_rules_that_the_model_is_told_follow_the_policy(tmp_path):
    rules = describe_rules(AUTO, tmp_path)
    assert str(tmp_path) in rules and "no network" in rules and "without approval" in rules
    rules = describe_rules(ShellPolicy(ask_commands=["*"], sandbox=Sandbox("off")), tmp_path)
    assert rules == "arcli does not limit what commands write or reach. Commands need approval."


def test_the_file_tools_can_ask_what_commands_are_kept_from(shell, home):
    shell.folder = repository(home)
    git(home, "config", "core.hooksPath", ".husky/_")
    shell.auto_approve = True
    context = replace(shell.context, hidden=[home / "notes", home.parent])
    names = [".ssh/id", "a/.env", "notes/a", "plain"]
    assert [name for name in names if not is_hidden(home / name, context)] == ["plain"]
    names = [".husky/pre-commit", ".gitconfig", "plain"]
    assert [name for name in names if not is_protected(home / name, shell.context)] == ["plain"]
