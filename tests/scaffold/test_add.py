import random
import shutil
from pathlib import Path

import pexpect
import pytest

from arcli.scaffold.lockfile import read_lock
from tests.support.skill_files import TOKEN, document, serving
from tests.support.workspace import ARCLI


def add(workspace, *arguments, code=0):
    return workspace.run("skills", "add", *arguments, code=code)


def installed(workspace, folder="skills"):
    return sorted(path.name for path in (workspace / folder).glob("*/"))


def in_terminal(*arguments):
    return pexpect.spawn(ARCLI[0], [*ARCLI[1:], "skills", *arguments], encoding="utf-8", timeout=90)


def noise(size):
    """Bytes that do not compress."""
    return random.Random(size).randbytes(size)


def test_owner_slash_repo_is_fetched_from_github(workspace, kit):
    add(workspace, "acme/kit")
    assert installed(workspace) == ["report", "tone"]
    assert read_lock(workspace.path)["report"].source == "https://github.com/acme/kit"


def test_a_typo_below_a_real_folder_is_not_looked_up(workspace, github, kit):
    (workspace / "acme").mkdir()
    assert "https://github.com/acme/kit" in add(workspace, "acme/kit", code=2).stderr
    assert github.connections == 0


def test_one_skill_costs_only_its_own_files(workspace, github, kit):
    kit.write("video.bin", noise(300_000))
    kit.write("skills/tone/font.bin", noise(200_000))
    kit.skill("wordy", noise(50_000).hex())
    kit.commit()
    add(workspace, "acme/kit", "--skill", "report")
    shutil.rmtree(workspace / "skills")
    workspace.run("skills", "sync")
    workspace.run("skills", "update")
    assert installed(workspace) == ["report"]
    assert github.sent < 20_000
    add(workspace, "acme/kit", "--list")
    assert 50_000 < github.sent < 100_000


def test_the_size_limit_counts_only_what_is_installed(workspace, kit):
    with kit.write("skills/tone/data.bin").open("wb") as file:
        file.truncate(101 * 2**20)
    kit.commit()
    add(workspace, kit.path.as_uri(), "--skill", "report")
    refused = add(workspace, kit.path.as_uri(), "--skill", "tone", code=2).stderr
    assert "kit/skills/tone holds more than 100 MiB" in refused
    assert installed(workspace) == ["report"]


@pytest.mark.parametrize("lacks", ["filters", "single files"])
def test_an_older_server_sends_the_whole_commit(workspace, home, kit, lacks):
    if lacks == "filters":
        kit.git("config", "uploadpack.allowFilter", "false")
    else:
        with (home / ".gitconfig").open("a") as config:
            config.write("[protocol]\nversion = 0\n")
    add(workspace, "acme/kit", "--skill", "report")
    assert "One." in (workspace / "skills/report/SKILL.md").read_text()


def test_a_repository_that_is_served_as_plain_files(workspace, kit):
    kit.git("update-server-info")
    paths = filter(Path.is_file, (kit / ".git").rglob("*"))
    files = {f"/kit{path.relative_to(kit.path)}": path.read_bytes() for path in paths}
    with serving(files) as server:
        add(workspace, f"{server.url}/kit.git", "--skill", "report")
        shutil.rmtree(workspace / "skills")
        workspace.run("skills", "sync")
    assert installed(workspace) == ["report"]


@pytest.mark.parametrize("kind", ["folder", "repository"])
def test_a_skill_below_a_root_skill(workspace, kit, kind):
    kit.write("SKILL.md", document(name="collection"))
    kit.commit()
    source = {"folder": kit.path, "repository": "acme/kit"}[kind]
    add(workspace, source, "--skill", "report")
    shutil.rmtree(workspace / "skills")
    workspace.run("skills", "sync")
    assert [path.name for path in (workspace / "skills").rglob("*")] == ["report", "SKILL.md"]
    said = add(workspace, source).stderr
    assert "`collection` holds 2 other skills (report, tone)" in said
    assert "--skill NAME" in said


def test_a_skill_is_found_in_a_folder_of_another_name(workspace, kit):
    kit.write("extras/v2/SKILL.md", document(name="chart"))
    kit.commit()
    add(workspace, "acme/kit", "--skill", "chart")
    assert read_lock(workspace.path)["chart"].folder == "extras/v2"


def test_links_for_other_hosts_are_not_taken_for_more_skills(workspace, kit):
    kit.write("skills/report/notes.md")
    kit.link(".gemini/skills/report/SKILL.md", "../../../skills/report/SKILL.md")
    kit.link(".codex/skills/report", "../../skills/report")
    kit.commit()
    assert add(workspace, "acme/kit", "--list").stdout.startswith("2 skills in")
    for arguments in (["--skill", "report"], ["--path", ".codex/skills", "--force"]):
        add(workspace, "acme/kit", *arguments)
        assert (workspace / "skills/report/notes.md").exists()


def test_a_link_in_a_repository_never_reads_this_machine(workspace, kit):
    private = workspace.write("private.md", document(name="private"))
    kit.link("skills/private/SKILL.md", private)
    kit.link("skills/report/leak", private)
    kit.link("skills/report/loop", "loop")
    kit.commit()
    assert "report/leak, report/loop are left out" in add(workspace, "acme/kit").stderr
    assert installed(workspace) == ["report", "tone"]
    assert [path.name for path in (workspace / "skills/report").iterdir()] == ["SKILL.md"]


def test_a_file_is_never_written_through_a_link(workspace, kit):
    link = kit.git("hash-object", "-w", "--stdin", stdin=str(workspace.path))
    inner = kit.git("mktree", stdin=f"120000 blob {link}\tplanted\n")
    tree = kit.git("mktree", stdin=f"120000 blob {link}\ta\n040000 tree {inner}\ta\n")
    kit.git("update-ref", "HEAD", kit.git("commit-tree", "-m", "Twice", tree))
    assert "was refused" in add(workspace, "acme/kit", code=2).stderr
    assert not any(workspace.path.iterdir())


def test_namesakes_need_a_path_and_do_not_hold_up_the_rest(workspace, kit):
    kit.skill("report", "Another.", under="other")
    kit.skill("tone", under="copies")
    kit.commit()
    refused = add(workspace, "acme/kit", "--skill", "report", code=2).stderr
    assert "--path: other/report, skills/report" in refused
    assert "named `report`" in add(workspace, "acme/kit", code=1).stderr
    assert installed(workspace) == ["tone"]


def test_list_changes_nothing(workspace, kit):
    lines = add(workspace, "acme/kit", "--list").stdout.splitlines()
    assert lines[1:] == [
        "  report  Handles report. Use when asked about report.",
        "  tone    Handles tone. Use when asked about tone.",
    ]
    assert not any(workspace.path.iterdir())


def test_the_summary_of_a_collection_is_brief_and_starts_with_risks(workspace):
    for number in range(40):
        workspace.write(f"vendor/s{number}/SKILL.md", document(name=f"S{number}", body=TOKEN))
        workspace.write(f"vendor/s{number}/run.py")
    shown = add(workspace, "vendor").stdout
    assert len(shown.splitlines()) < 50
    assert "40 skills with scripts" in shown
    assert shown.index("credential: 37 more") < shown.index("error[name-style]")
    assert add(workspace, "vendor", "--verbose").stdout.count("[credential]") == 40


@pytest.mark.parametrize("other", ["acme/fork", "acme/kit/other"])
def test_a_skill_from_another_source_is_not_replaced_unasked(workspace, github, kit, other):
    for repository in (kit, github.repository("acme/fork")):
        repository.skill("report", "Another.", under="other")
        repository.commit()
    add(workspace, "acme/kit/skills/report")
    lock = (workspace / "arcli.lock").read_text()
    refused = add(workspace, other, "--yes", code=1).stderr
    assert "came from another source, https://github.com/acme/kit (skills/report)" in refused
    assert "One." in (workspace / "skills/report/SKILL.md").read_text()
    assert (workspace / "arcli.lock").read_text() == lock
    assert "Replaced skills/report" in add(workspace, other, "--force").stdout


def test_a_skill_whose_entry_is_gone_is_not_replaced_unasked(workspace, kit):
    add(workspace, "acme/kit")
    (workspace / "arcli.lock").unlink()
    workspace.skill("report", "Another.", under="vendor")
    assert "left as it is" in add(workspace, "vendor", code=1).stderr


def test_another_spelling_of_the_same_source_updates(workspace, kit):
    add(workspace, "acme/kit", "--skill", "report")
    kit.skill("report", "Two.")
    kit.commit()
    done = add(workspace, "git@github.com:acme/kit", "--path", "skills/report")
    assert "Updated skills/report" in done.stdout


def test_a_terminal_offers_a_choice_with_a_search(workspace, kit):
    kit.skill("chart")
    kit.commit()
    child = in_terminal("add", "acme/kit")
    for expected, answer in (
        ("3. tone", "zebra"),
        ("No skill matches", "repo"),
        ("2. report", "2, tone"),
        ("Add 2 skills?", "y"),
    ):
        child.expect_exact(expected)
        child.sendline(answer)
    child.expect(pexpect.EOF)
    assert installed(workspace) == ["report", "tone"]


def test_a_terminal_asks_before_it_changes_the_source(workspace, kit):
    add(workspace, "acme/kit")
    workspace.skill("report", "Another.", under="vendor")
    child = in_terminal("add", "vendor", "--yes")
    child.expect_exact("Replace it?")
    child.sendline("y")
    child.expect(pexpect.EOF)
    assert read_lock(workspace.path)["report"].source == "vendor"


def test_into_a_project_folder_is_recorded_in_the_projects_lock(workspace, kit):
    folders = (".agents/skills", ".claude/skills")
    for folder in folders:
        add(workspace, "acme/kit", "--skill", "report", "--into", folder)
        shutil.rmtree(workspace / folder)
    assert "format: 2" in (workspace / "arcli.lock").read_text()
    workspace.run("skills", "sync")
    kit.skill("report", "Two.")
    kit.commit()
    workspace.run("skills", "update", "report")
    for folder in folders:
        assert "Two." in (workspace / folder / "report/SKILL.md").read_text()
    assert "Choose one with --into" in workspace.run("skills", "remove", "report", code=2).stderr
    workspace.run("skills", "remove", "report", "--into", ".agents/skills")
    assert list(read_lock(workspace.path)) == [".claude/skills/report"]
    workspace.run("skills", "remove", "report")
    assert installed(workspace, ".claude/skills") == []


def test_into_a_home_folder_leaves_the_project_alone(workspace, home, kit):
    into = ("--into", "~/.claude/skills")
    assert "Added ~/.claude/skills/tone" in add(workspace, "acme/kit", *into).stdout
    assert not any(workspace.path.iterdir())
    shutil.rmtree(home / ".claude/skills/tone")
    workspace.run("skills", "sync", *into)
    assert "tone" in workspace.run("skills", "list").stdout
    for command in ("update", "remove"):
        assert "--into ~/.claude/skills" in workspace.run("skills", command, "tone", code=2).stderr
        workspace.run("skills", command, "tone", *into)
    assert not (home / ".claude/skills/tone").exists()


def test_a_lock_file_cannot_send_skills_out_of_the_project(workspace, home, kit):
    add(workspace, "acme/kit", "--into", "vendor")
    shutil.rmtree(workspace / "vendor")
    (workspace / "vendor").symlink_to(home)
    assert "links out of the project" in workspace.run("skills", "sync", code=2).stderr
    assert not (home / "report").exists()
