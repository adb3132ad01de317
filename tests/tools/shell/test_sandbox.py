import os
import socket
import sys

import pytest

from arcli.core.errors import Refused
from arcli.core.questions import Decision
from arcli.tools.shell import call, sandbox
from arcli.tools.shell.policy import Sandbox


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
