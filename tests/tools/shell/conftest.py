import os

import pytest

from arcli.core.skill_environment import SkillEnvironment
from arcli.tools.shell.policy import ShellPolicy
from arcli.tools.shell.tool import shell_tools
from tests.support.tool_bench import ToolBench


class Shell(ToolBench):
    def __init__(self, folder):
        super().__init__(folder)
        self.skills, self.loaded = [], []
        self.allow("echo", "cat")

    def allow(self, *entries, **settings):
        self.policy = ShellPolicy(entries, **settings)
        self.auto_approve = self.policy.auto_approve

    @property
    def tool(self):
        return shell_tools(self.policy, self.skills, self.loaded_skills)[0]

    def loaded_skills(self):
        """`loaded` holds whole environments, or just folders."""
        return [
            each if isinstance(each, SkillEnvironment) else SkillEnvironment(each.name, each)
            for each in self.loaded
        ]

    def job(self, number, **arguments):
        return self.call(shell_tools(self.policy, [], list)[1], id=number, **arguments).text

    def __call__(self, command, **arguments):
        return self.call(self.tool, command=command, **arguments).text

    def output(self, command, **arguments):
        """The stdout of a line that must succeed with nothing on stderr."""
        text = self(command, **arguments)
        assert text.startswith("exit code: 0") and "\nstderr:\n" not in text, text
        return text.partition("\nstdout:\n")[2]


class StandIns:
    """Programs that only log their name and arguments, first on PATH."""

    def __init__(self, folder, log):
        self.folder, self.log = folder, log
        folder.mkdir()
        os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"

    def add(self, *names):
        for name in names:
            program = self.folder / name
            program.write_text(
                f'#!/bin/sh\nline={name}; for word; do line="$line|$word"; done\n'
                f"printf '%s\\0' \"$line\" >> {self.log}\n"
            )
            program.chmod(0o755)

    def take_calls(self):
        calls = self.log.read_text().split("\0")[:-1] if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return calls


@pytest.fixture
def shell(workspace):
    bench = Shell(workspace.path)
    yield bench
    bench.resources.close()


@pytest.fixture
def stand_ins(workspace, tmp_path):
    return StandIns(tmp_path / "bin", workspace / ".calls")
