"""version-1/arcli.lock was written by `skills add` of the first release, from `write_sources`."""

import os
import shutil
from pathlib import Path

import pytest

from arcli.scaffold.lockfile import read_lock
from tests.support.skill_files import document, zipped

LOCK = Path(__file__).parent / "version-1/arcli.lock"
NAMES = ["linked", "local", "report", "tone", "zipped"]


def write_sources(kit, workspace):
    kit.skill("report", "One.")
    kit.skill("tone", "One.")
    kit.write("skills/report/scripts/run.sh", "#!/bin/sh\r\n").chmod(0o755)
    kit.write("skills/report/evals/queries.json", "[]")
    kit.write("skills/report/node_modules/a/index.js")
    kit.write("skills/report/.env", "KEY=1")
    kit.write("commands/linked.md", document(name="linked"))
    kit.link("skills/report/run", "scripts/run.sh")
    kit.link("skills/report/shared.md", "../../commands/linked.md")
    kit.link("skills/linked/SKILL.md", "../../commands/linked.md")
    kit.commit()
    kit.git("tag", "v1")
    workspace.skill("local", "One.", under="vendor")
    workspace.write("vendor/z.zip", zipped({"zipped/SKILL.md": document(name="zipped")}))


@pytest.fixture
def source(github, workspace):
    repository = github.repository("acme/kit")
    write_sources(repository, workspace)
    shutil.copy(LOCK, workspace.path)
    return repository


def test_sync_restores_every_kind_of_entry(workspace, source):
    source.skill("report", "Two.")
    source.commit()
    assert "5 of 5 skills" in workspace.run("skills", "sync").stdout
    assert sorted(path.name for path in (workspace / "skills").iterdir()) == NAMES
    assert "One." in (workspace / "skills/report/SKILL.md").read_text()
    assert os.access(workspace / "skills/report/scripts/run.sh", os.X_OK)
    assert (workspace / "arcli.lock").read_bytes() == LOCK.read_bytes()


def test_update_moves_what_changed_and_keeps_a_tag(workspace, source):
    workspace.run("skills", "sync")
    workspace.run("skills", "update", "--check")
    source.skill("report", "Two.")
    source.skill("tone", "Two.")
    workspace.skill("local", "Two.", under="vendor")
    commit = source.commit()
    assert "Following `v1`: tone" in workspace.run("skills", "update").stdout
    newer = [n for n in NAMES if "Two." in (workspace / f"skills/{n}/SKILL.md").read_text()]
    assert newer == ["local", "report"]
    assert read_lock(workspace.path)["report"].commit == commit
    assert "format: 1\n" in (workspace / "arcli.lock").read_text()


def test_remove_keeps_the_other_entries(workspace, source):
    workspace.run("skills", "sync")
    before = read_lock(workspace.path)
    workspace.run("skills", "remove", "report", "zipped")
    assert read_lock(workspace.path) == {n: before[n] for n in ("linked", "local", "tone")}


def test_adding_again_in_the_short_form_is_the_same_source(workspace, source):
    workspace.run("skills", "sync")
    assert "Unchanged" in workspace.run("skills", "add", "acme/kit", "--skill", "tone").stdout
