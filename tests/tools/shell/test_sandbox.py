import os
import shutil
import socket
import sys

import pytest

from arcli.core.errors import Refused
from arcli.core.questions import Decision
from arcli.tools.shell import call, sandbox
from arcli.tools.shell.policy import Sandbox
from tests.support.repositories import git, repository


def landlock(version):
    return pytest.mark.skipif(sandbox.landlock_version() < version, reason="needs Landlock")


@pytest.fixture(autouse=True)
def _no_folder_is_granted(shell):
    shell.decision = Decision(False)


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "kept").write_text("kept")
    return folder


@landlock(3)
@pytest.mark.parametrize(
    "line", ["touch {}/new", "rm {}/kept", "mv {}/kept .", "tee {}/kept", "touch link/new"]
)
def test_writes_elsewhere_are_denied_and_the_setting_is_named(shell, workspace, outside, line):
    (workspace / "link").symlink_to(outside)
    shell.allow("touch", "rm", "mv", "tee")
    assert "`sandbox.write`" in shell(line.format(outside))
    assert "`sandbox.write`" in shell.notices[0]
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("kept", "kept")]
    (outside / "own").write_text("arcli itself is not confined")


@landlock(2)
def test_ordinary_work_is_unhindered(shell, outside):
    shell.allow("mkdir", "mv", "ln", "cp", "cat", "mktemp", "rm")
    line = f"mkdir a b && cp {outside}/kept a && ln a/kept b && mv b/kept $TMPDIR/moved && rm -r a"
    assert shell.output(f"{line} && mktemp >/dev/null && cat $TMPDIR/moved") == "kept"
    assert not shell.notices


@landlock(1)
def test_more_places_can_be_opened_or_the_sandbox_turned_off(shell, outside):
    shell.allow("touch", "tee", sandbox=Sandbox(write=[outside / "cache", outside / "kept"]))
    shell.output(f"touch {outside}/cache/a && tee {outside}/kept <<< new")
    assert "Permission denied" in shell(f"touch {outside}/b")
    shell.allow("touch", sandbox=Sandbox("off"))
    shell.output(f"touch {outside}/b")


@landlock(1)
def test_a_granted_folder_cannot_be_repointed(shell, workspace, outside):
    shell.allow("ln", "touch", sandbox=Sandbox(write=[workspace / "out"]))
    shell.output(f"ln -s {outside} out")
    assert "Permission denied" in shell("touch out/new")


@landlock(1)
def test_a_command_cannot_read_the_keys_in_its_parents_environment(shell):
    shell.allow("wc")
    assert "Permission denied" in shell(f"wc -c /proc/{os.getpid()}/environ")
    assert not shell.notices


@landlock(4)
def test_tcp_can_be_turned_off(shell):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()})"
        shell.allow(sys.executable)
        shell.output(f'{sys.executable} -c "{code}"')
        shell.allow(sys.executable, sandbox=Sandbox(network=False))
        assert "PermissionError" in shell(f'{sys.executable} -c "{code}"')
    assert "`sandbox.network: true`" in shell.notices[0]


@pytest.mark.parametrize(("version", "network"), [(0, True), (3, False)])
def test_a_machine_that_falls_short_warns_once_or_refuses(shell, monkeypatch, version, network):
    if sandbox.landlock_version() < version:
        pytest.skip("needs Landlock")
    monkeypatch.setattr(sandbox, "landlock_version", lambda: version)
    monkeypatch.setattr(call, "_already_said", set())
    shell.allow("echo", sandbox=Sandbox(network=network))
    assert shell.output("echo a") == shell.output("echo a") == "a"
    assert len(shell.notices) == 1
    shell.allow("echo", sandbox=Sandbox("required", network=network))
    with pytest.raises(Refused, match="required"):
        shell("echo a")


@landlock(1)
def test_process_pools_and_pseudo_terminals_work(shell):
    shell.allow(sys.executable)
    code = "import os, multiprocessing as m; os.openpty(); print(m.Pool(1).map(abs, [-1]))"
    assert shell.output(f"{sys.executable} -c '{code}'") == "[1]"


@landlock(1)
def test_caches_are_private_but_earlier_downloads_and_granted_ones_stay(shell, home):
    for name in ("ms-playwright", "uv", "pip"):
        (home / ".cache" / name).mkdir(parents=True)
        (home / ".cache" / name / "old").write_text("old")
    shell.allow("mkdir", "cat", sandbox=Sandbox(write=[home / ".cache/pip"]))
    shell.output("mkdir -p $XDG_CACHE_HOME/{uv,pip}/new $npm_config_cache/new")
    assert shell.output("cat $XDG_CACHE_HOME/ms-playwright/old") == "old"
    assert list(home.rglob("new")) == [home / ".cache/pip/new"]


@landlock(1)
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_can_pack(shell, workspace):
    workspace.write("package.json", '{"name": "a", "version": "1.0.0"}')
    shell.allow("npm")
    assert shell.output("npm pack --offline --silent --no-update-notifier") == "a-1.0.0.tgz"


@landlock(2)
def test_git_commits_from_a_subfolder(shell, workspace):
    repository(workspace.path)
    shell.folder = workspace.write("sub/a").parent
    shell.allow("git", "touch")
    shell.output("git add a && git commit -qm Second")
    assert "Second" in git(workspace.path, "log")
    assert not shell.notices
    assert "Permission denied" in shell("touch ../b")


@pytest.mark.parametrize(
    ("line", "name"),
    [("git config a.b c", ".git/config"), ("cp a .git/hooks/pre-push", ".git/hooks/pre-push")],
)
def test_a_change_to_gits_config_or_hooks_is_reported(shell, workspace, line, name):
    repository(workspace.path)
    workspace.write("a")
    shell.allow("git", "cp")
    shell.output(line)
    assert shell.notices == [f"The command changed protected files: {name}."]


@landlock(4)
@pytest.mark.parametrize(
    "code",
    [
        "socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP).connect({})",
        "socket().sendto(b'canary', MSG_FASTOPEN, {})",
    ],
)
def test_no_other_kind_of_tcp_gets_through(shell, code):
    shell.allow(sys.executable, sandbox=Sandbox(network=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = code.format(listener.getsockname())
        text = shell(f'{sys.executable} -c "from socket import *; {code}"')
    assert "PermissionError" in text and "`sandbox.network: true`" in text
    shell.output(f'{sys.executable} -c "import socket; socket.socketpair()"')


@landlock(1)
@pytest.mark.parametrize(
    ("message", "folder"),
    [
        ("error: failed to create directory `{}/a/b`: Permission denied (os error 13)", "{}"),
        ("Error: EACCES: permission denied, open '{}/kept'", "{}"),
        ("PermissionError: [Errno 13] Permission denied: '{}/socket notes.txt'", "{}"),
        ("sh: 1: cannot create {}/a: Permission denied", "{}"),
        ("mkdir: cannot create directory '{home}/.tool': Permission denied", "{home}/.tool"),
        ("Warning: failed to launch javaldx", "/tmp"),
        ("git@example.com: Permission denied (publickey).", None),
    ],
)
def test_a_denial_names_the_folder(shell, workspace, outside, home, message, folder):
    workspace.write("message", message.format(outside, home=home))
    shell.allow("cat", "false")
    text = shell("cat message; false")
    if folder:
        assert f"`--write {folder.format(outside, home=home)}`" in text
    else:
        assert "hint" not in text


@landlock(1)
def test_assistants_remedy_names_the_users_config(shell, outside):
    shell.allow("touch", ask_scripts=True)
    assert "under `assistant:`" in shell(f"touch {outside}/a")


@landlock(1)
@pytest.mark.parametrize(("for_chat", "questions"), [(False, 2), (True, 1)])
def test_a_person_opens_the_folder_once_or_for_the_chat(shell, outside, for_chat, questions):
    shell.allow("touch")
    shell.decision = Decision(True, in_person=True, for_chat=for_chat)
    shell.output(f"touch {outside}/a")
    shell.output(f"touch {outside}/b")
    assert len(shell.asked) == questions
    assert shell.asked[0].scope == f"writing in {outside}"
    shell.resources.close()
    shell.decision = Decision(True, for_chat=True)
    assert "Permission denied" in shell(f"touch {outside}/c")


@landlock(1)
def test_a_folder_of_credentials_is_never_offered(shell, home):
    (home / ".ssh").mkdir()
    shell.allow("touch")
    assert "Permission denied" in shell("touch ~/.ssh/authorized_keys")
    assert not shell.asked
