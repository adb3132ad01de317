"""The hints after a failed command, from what the real programs print."""

import shutil
import subprocess
import sys

import pytest

from arcli.skills.environments import skill_environment

PYTHON = sys.executable
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


@pytest.fixture
def hints(workspace):
    folder = workspace.skill("report").parent
    workspace.write("skills/report/requirements.txt", "Python_Docx")
    workspace.write("skills/report/scripts/helpers.py")

    def after(*command):
        program = shutil.which(command[0])
        # With nothing on PATH, every other program is missing.
        done = subprocess.run(
            [program, *command[1:]], env={"PATH": str(folder)}, capture_output=True, text=True
        )
        assert done.returncode
        environment = skill_environment("report", folder, workspace.path)
        return "\n".join(environment.explain_failure(done.stdout + done.stderr))

    return after


def test_a_skill_that_is_not_set_up_changes_nothing(workspace):
    environment = skill_environment("report", workspace.skill("report").parent, workspace.path)
    assert not (environment.path or environment.variables or environment.readable)


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        (["-c", "import docx"], "declares it. Ask the user to run: arcli skills setup report"),
        (["-c", "import yaml.nodes"], "arcli skills setup report --with pyyaml"),
        (["-m", "markitdown"], "arcli skills setup report --with markitdown"),
    ],
)
def test_a_missing_module(hints, arguments, ending):
    assert hints(PYTHON, "-S", "-I", *arguments).endswith(ending)


@needs_node
@pytest.mark.parametrize("code", ["require('@acme/ui/button')", "import('@acme/ui')"])
def test_a_missing_npm_package(hints, code):
    assert hints("node", "-e", code).endswith("arcli skills setup report --with npm:@acme/ui")


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "soffice --headless"],
        ["sh", "-c", "soffice --headless"],
        ["env", "soffice"],
        [PYTHON, "-c", "import subprocess; subprocess.run(['soffice'])"],
    ],
)
def test_a_missing_program(hints, command):
    hint = hints(*command)
    assert "`soffice` is not installed" in hint and hint.endswith("libreoffice")


@pytest.mark.parametrize(
    "code", ["1 / 0", "open('notes')", "import helpers", "import json.nothing", "__import__('a;b')"]
)
def test_other_failures_get_no_hint(hints, code):
    assert hints(PYTHON, "-I", "-c", code) == ""
