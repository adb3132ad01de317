"""Under `--auto` the file tools change ordinary files unasked, and keep the sandbox's promises."""

import os

import pytest

from arcli.tools.no_follow import open_for_reading, replace_file
from tests.support.model_server import call, calls
from tests.support.processes import needs_bubblewrap


def results(server):
    return [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]


@needs_bubblewrap
@pytest.mark.parametrize(
    ("path", "is_written"),
    [
        ("src/new.py", True),
        ("agents/a.yaml", False),
        (".git/hooks/x", False),
        (".env", False),
        ("tests/new.arcli.yaml", False),
    ],
)
def test_only_ordinary_files_change_unasked(workspace, server, path, is_written):
    server.script(call("write_file", path=path, content="x"), "Done.")
    workspace.run("run", "assistant", "Go", "--auto")
    assert (workspace / path).exists() == is_written


@needs_bubblewrap
def test_confirm_still_asks(workspace, server):
    fields = "auto_approve: true\ntools: [{function: write_file, confirm: true}]"
    workspace.write("agents/a.yaml", f"prompt: p\n{fields}")
    server.script(call("write_file", path="a.txt", content="x"), "Done.")
    workspace.run("run", "a", "Go")
    assert not (workspace / "a.txt").exists()


@needs_bubblewrap
def test_credentials_in_the_working_folder_stay_hidden(workspace, server, home):
    workspace.path = home
    workspace.write(".ssh/id_ed25519", "canary")
    wanted = [
        ("read_file", {"path": ".ssh/id_ed25519"}),
        ("search_files", {"pattern": "can.ry"}),
        ("write_file", {"path": ".ssh/authorized_keys", "content": "x"}),
    ]
    server.script(calls(*wanted), "Done.")
    workspace.run("run", "assistant", "Go", "--auto", "--yes", "--no-save")
    assert "canary" not in str(results(server))
    assert not (home / ".ssh/authorized_keys").exists()


@needs_bubblewrap
def test_what_the_agent_hides_from_commands_is_hidden_from_the_file_tools(workspace, server):
    fields = "auto_approve: true\nsandbox: {hide: [../payroll]}\ntools: [read_file, search_files]"
    workspace.write("agents/a.yaml", f"prompt: p\n{fields}")
    workspace.write("payroll/may.csv", "canary")
    workspace.write("notes.txt", "canary in the open")
    wanted = [("read_file", {"path": "payroll/may.csv"}), ("search_files", {"pattern": "can.ry"})]
    server.script(calls(*wanted), "Done.")
    workspace.run("run", "a", "Go")
    read, found = results(server)
    assert "canary" not in read
    assert "notes.txt" in found and "may.csv" not in found


@needs_bubblewrap
@pytest.mark.parametrize("is_granted", [False, True])
def test_the_write_flag_lets_commands_write_in_another_folder(workspace, server, home, is_granted):
    reports = home / "reports"
    reports.mkdir()
    flags = ["--write", str(reports)] if is_granted else []
    server.script(call("bash", command=f"touch {reports}/made"), "Done.")
    workspace.run("run", "assistant", "Go", "--auto", *flags)
    assert (reports / "made").exists() == is_granted


def test_without_the_sandbox_nothing_runs_unasked(workspace, server, tmp_path):
    # It stands where bubblewrap is looked for, and confines nothing.
    stand_in = workspace.write("../bin/bwrap", "#!/bin/sh\nexit 1\n")
    stand_in.chmod(0o755)
    os.environ["PATH"] = f"{stand_in.parent}:{os.environ['PATH']}"
    assert (
        "sandbox.mode: external" in workspace.run("run", "assistant", "Go", "--auto", code=2).stderr
    )
    assert server.requests == []


def test_a_folder_that_became_a_link_after_the_check_is_not_followed(workspace, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "key").write_text("canary")
    (workspace / "folder").symlink_to(outside)
    (workspace / "key").symlink_to(outside / "key")
    for path in ("folder/key", "key"):
        with pytest.raises(OSError):
            open_for_reading(workspace / path, workspace.path)
    with pytest.raises(OSError):
        replace_file(workspace / "folder/new/key", workspace.path, b"x")
    assert [path.name for path in outside.iterdir()] == ["key"]


@needs_bubblewrap
def test_what_a_command_saved_in_tmp_can_be_read(workspace, server, tmp_path):
    canary = tmp_path / "outside.txt"
    canary.write_text("canary")
    server.script(
        call("bash", command=f"echo saved > /tmp/note.txt; ln -s {canary} /tmp/link.txt"),
        *(call("read_file", path=path) for path in ("/tmp/note.txt", "/tmp/link.txt", str(canary))),
        "Done.",
    )
    workspace.run("run", "assistant", "Go", "--auto")
    _, note, *refused = results(server)
    assert note == "saved\n"
    assert all("outside the working folder" in result for result in refused)


@needs_bubblewrap
@pytest.mark.parametrize("existing", [".config/libreoffice/mine", ".config/mine", "mine"])
def test_libreoffices_profile_is_private_and_in_its_usual_place(workspace, server, home, existing):
    (home / existing).mkdir(parents=True)
    folder = "~/.config/libreoffice/4/user"
    server.script(
        call("bash", command=f"mkdir -p {folder} && echo kept > {folder}/macro"),
        call("bash", command=f"cat {folder}/macro; echo ${{UserInstallation:-unset}}"),
        "Done.",
    )
    before = list(home.glob(".config/**/"))
    workspace.run("run", "assistant", "Go", "--auto")
    assert "kept\nunset" in results(server)[1]
    assert list(home.glob(".config/**/")) == before
