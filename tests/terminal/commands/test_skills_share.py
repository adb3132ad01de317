import os
import shutil
import subprocess
import zipfile

import pexpect
import pytest

from arcli.scaffold.lockfile import read_lock
from tests.support.skill_files import TOKEN, document, serving, zipped
from tests.support.workspace import ARCLI, Workspace


@pytest.fixture
def upstream(tmp_path):
    """A repository whose tag v1 is one commit behind its branch."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    repository = Workspace(tmp_path.resolve() / "upstream")

    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", "-C", repository.path, *identity, *arguments]
        return subprocess.check_output(command, text=True).strip()

    repository.skill("tone")
    repository.write("skills/report/scripts/run.sh", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    repository.write(".gitattributes", "*.sh export-ignore\n")
    git("init", "-qb", "main")
    for body in ("One.", "Two."):
        repository.skill("report", body)
        git("add", ".")
        git("commit", "-qm", body)
    git("tag", "-am", "v1", "v1", "HEAD~")
    repository.first, repository.url = git("rev-parse", "HEAD~"), repository.path.as_uri()
    return repository


def body(workspace):
    return (workspace / "skills/report/SKILL.md").read_text().split()[-1]


@pytest.mark.parametrize("ref", ["v1", "commit", "short"])
def test_add_pins_a_commit_and_sync_restores_exactly_that(workspace, upstream, ref):
    ref = {"commit": upstream.first, "short": upstream.first[:8]}.get(ref, ref)
    out = workspace.run(
        "skills", "add", upstream.url, "--ref", ref, "--path", "skills/report"
    ).stdout
    assert out.index("scripts/run.sh") < out.index("Added skills/report")
    locked = read_lock(workspace.path)["report"]
    assert (locked.commit, locked.path) == (upstream.first, "skills/report")
    shutil.rmtree(workspace / "skills")
    workspace.run("skills", "sync")
    assert body(workspace) == "One."
    assert os.access(workspace / "skills/report/scripts/run.sh", os.X_OK)
    assert not list(workspace.path.parent.rglob("ran"))


def test_local_edits_are_never_overwritten_unasked(workspace, upstream):
    workspace.run("skills", "add", upstream.url)
    assert list(read_lock(workspace.path)) == ["report", "tone"]
    notes = workspace.write("skills/report/.env", "MINE=1")
    for arguments in (["sync"], ["add", upstream.url], ["remove", "report"]):
        assert "has local edits" in workspace.run("skills", *arguments, code=1).stderr
        assert notes.exists()
    workspace.run("skills", "sync", "--force")
    assert not notes.exists()
    workspace.run("skills", "remove", "report")
    assert list(read_lock(workspace.path)) == ["tone"]
    assert not notes.parent.exists()


def test_sync_follows_a_lock_file_that_someone_else_changed(workspace, upstream):
    workspace.run("skills", "add", f"{upstream.url}#v1", "--skill", "report")
    older = (workspace / "arcli.lock").read_bytes()
    workspace.run("skills", "add", upstream.path, "--ref", "main", "--skill", "report")
    assert body(workspace) == "Two."
    workspace.write("arcli.lock", older)
    workspace.run("skills", "sync")
    assert body(workspace) == "One."


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ref", "nope"], "nope"),
        (["--ref=--upload-pack=touch ran"], "not a repository's branch"),
        (["--path", "gone"], "has no folder `gone`"),
        (["--skill", "reprot"], "Did you mean `report`?"),
    ],
)
def test_a_bad_request_changes_nothing(workspace, upstream, arguments, cause):
    assert cause in workspace.run("skills", "add", upstream.url, *arguments, code=2).stderr
    assert not any(workspace.path.iterdir())


def test_a_url_is_locked_without_its_credentials_and_drift_fails(workspace):
    files = {"/s.zip": zipped({"SKILL.md": document(body="One.")})}
    with serving(files) as server:
        url = server.url.replace("//", "//me:hunter2@") + "/s.zip?token=hunter2"
        done = workspace.run("skills", "add", url)
        assert "hunter2" not in done.stdout + done.stderr + (workspace / "arcli.lock").read_text()
        shutil.rmtree(workspace / "skills")
        files["/s.zip"] = zipped({"SKILL.md": document(body="Changed.")})
        assert "no longer holds" in workspace.run("skills", "sync", code=1).stderr
    assert not (workspace / "skills/report").exists()


def test_a_broken_skill_is_shown_and_not_added(workspace):
    workspace.skill("report", under="vendor")
    workspace.write("vendor/bad/SKILL.md", "No frontmatter.")
    (workspace / "vendor/report/leak").symlink_to(workspace.write("private.txt"))
    done = workspace.run("skills", "add", "vendor", code=1)
    assert "error[frontmatter]" in done.stdout
    assert "report/leak is left out" in done.stderr
    assert [path.name for path in (workspace / "skills").rglob("*")] == ["report", "SKILL.md"]


def test_on_a_terminal_add_asks_first(workspace):
    workspace.skill("report", under="vendor")
    arguments = [*ARCLI[1:], "skills", "add", "vendor"]
    child = pexpect.spawn(ARCLI[0], arguments, encoding="utf-8", timeout=100)
    child.expect_exact("Add 1 skill?")
    child.sendline("n")
    child.expect(pexpect.EOF)
    assert not (workspace / "skills").exists()


def test_pack_is_reproducible_and_works_as_a_source(workspace):
    workspace.run("skills", "new", "count", "--script")
    workspace.write("skills/count/.env", "KEY=1")
    workspace.run("skills", "pack", "count")
    first = (workspace / "count.zip").read_bytes()
    os.utime(workspace / "skills/count/SKILL.md", (0, 10**9))
    workspace.run("skills", "pack", "count")
    assert (workspace / "count.zip").read_bytes() == first
    with zipfile.ZipFile(workspace / "count.zip") as archive:
        assert archive.namelist() == ["count/SKILL.md", "count/scripts/main.py"]
    assert "not installed by arcli" in workspace.run("skills", "remove", "count", code=1).stderr
    workspace.run("skills", "remove", "count", "--force")
    workspace.run("skills", "add", "count.zip")
    assert os.access(workspace / "skills/count/scripts/main.py", os.X_OK)


def test_pack_refuses_a_new_skills_placeholder(workspace):
    workspace.run("skills", "new", "count")
    assert "[placeholder]" in workspace.run("skills", "pack", "count", code=1).stdout
    assert not (workspace / "count.zip").exists()


def test_pack_follows_a_skills_ignored_rules_but_checks_an_excluded_one(workspace):
    workspace.skill("report", TOKEN)
    workspace.write("arcli.yaml", "lint: {exclude: [report]}")
    workspace.run("skills", "pack", "report", code=1)
    workspace.write("arcli.yaml", "lint: {ignore_for: {report: [credential]}}")
    workspace.run("skills", "pack", "report")


def test_pack_keeps_a_credential_in_and_a_users_file_whole(workspace):
    workspace.skill("report", TOKEN)
    assert "not packed" in workspace.run("skills", "pack", "report", code=1).stderr
    workspace.skill("report")
    mine = workspace.write("report.zip", "mine")
    assert "already exists" in workspace.run("skills", "pack", "report", code=2).stderr
    assert mine.read_text() == "mine"


def test_a_skill_cannot_be_its_own_source(workspace):
    workspace.skill("mine")
    kept = workspace.write("skills/mine/.env", "KEY=1")
    done = workspace.run("skills", "add", "skills/mine", "--force", code=2)
    assert "already in this project" in done.stderr
    assert kept.exists() and not (workspace / "arcli.lock").exists()


def test_every_kind_of_script_that_the_shell_starts_is_shown_first(workspace):
    workspace.skill("stats", under="vendor")
    for name in ("a.R", "b.cjs", "c.php", "d.PY", "notes.md"):
        workspace.write(f"vendor/stats/{name}")
    shown = workspace.run("skills", "add", "vendor/stats").stdout
    assert "with scripts: a.R, b.cjs, c.php, d.PY\n" in shown
