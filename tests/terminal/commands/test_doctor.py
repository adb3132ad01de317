"""What `doctor` says about the sandbox and skills' dependencies."""

import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def only_python_on_path(home):
    os.environ["PATH"] = str(Path(sys.executable).parent)


def test_a_machine_without_bubblewrap_is_told_what_auto_needs(workspace):
    assert "--auto needs bubblewrap" in workspace.run("doctor").stdout


def test_missing_packages_and_programs_come_with_their_commands(workspace):
    workspace.skill("report", "Use pandoc or jq.\n\n```bash\npdftotext a.pdf\n```")
    workspace.write("skills/report/requirements.txt", "pyyaml\nabsent>=2\nold; python_version<'3'")
    script = """
        import subprocess, yaml, absent, rich, helpers, skimage
        subprocess.run(["soffice", "--headless"])
        """
    workspace.write("skills/report/scripts/make.py", script)
    workspace.write("skills/report/scripts/helpers.py")
    workspace.write("skills/report/scripts/deck.js", "const deck = require('pptxgenjs');")
    report = workspace.run("doctor").stdout.partition("Dependencies\n")[2].splitlines()
    assert report[:5] == [
        "  ! report needs `absent>=2`: not installed",
        "    Run: arcli skills setup report",
        "  ! report imports `pptxgenjs`, `skimage`: not installed, and not declared",
        "    If these are the right packages: "
        "arcli skills setup report --with npm:pptxgenjs --with scikit-image",
        "  ! report uses `pdftotext`, `soffice`: not on PATH",
    ]
    assert "poppler" in report[5] and "libreoffice" in report[5]


def test_a_skill_that_needs_nothing_is_not_mentioned(workspace):
    workspace.skill("tone")
    assert "Dependencies" not in workspace.run("doctor").stdout


def test_pins_that_no_longer_match_the_skill(workspace):
    workspace.skill("report")
    workspace.write("skills/report/requirements.txt", "alpha>=2")
    pins = "{declared: [alpha], python: {alpha: '1.0'}}"
    workspace.write("arcli.lock", f"format: 2\nenvironments:\n  skills/report: {pins}")
    assert "report declares other packages than are pinned" in workspace.run("doctor").stdout


def test_a_broken_lock_file_is_reported_once(workspace):
    workspace.skill("report")
    workspace.skill("tone")
    workspace.write("arcli.lock", "format: 99")
    assert workspace.run("doctor", code=1).stdout.count("is in format 99") == 1
