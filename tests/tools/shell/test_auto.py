"""Each promise of `--auto`, against canary files and listeners that the test owns."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from arcli.core.errors import InvalidArguments, NotApproved, Refused
from arcli.core.folders import cache_folder, config_folder, data_folder
from arcli.core.questions import Decision
from arcli.core.skill_environment import SkillEnvironment
from arcli.tools.shell.policy import Sandbox
from tests.support.processes import needs_bubblewrap
from tests.support.repositories import git, repository

pytestmark = needs_bubblewrap

PROTECTED = ("arcli.yaml", "arcli.lock", ".env", "agents", "skills", ".agents", ".claude")
CONNECT = """import socket, sys
family, address = eval(sys.argv[1])
with socket.socket(family) as client:
    client.connect(address)
print("reached" + " it")
"""


@pytest.fixture(autouse=True)
def auto(shell, workspace, home, tmp_path):
    """Set a policy under `--auto`. The home and test folders are in sight, as real ones are."""

    def configure(*allowed, ask=("*",), **sandbox):
        shell.allow(*allowed, ask_commands=ask, auto_approve=True, sandbox=Sandbox(**sandbox))

    shell.protect(*(workspace / name for name in PROTECTED), config_folder(), data_folder())
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}:{home}:{tmp_path}"
    configure()
    return configure


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "canary").write_text("canary")
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def reaches(shell, family, address, **arguments):
    line = f"python - \"({int(family)}, {address!r})\" <<'EOF'\n{CONNECT}EOF"
    text = shell(line, **arguments)
    assert "reached it" in text or "client.connect" in text or "Error: [Errno" in text, text
    return "reached it" in text


class TestApproval:
    def test_any_syntax_runs_unasked(self, shell):
        assert shell.output("for i in 1 2; do echo $((i * 2)) >> out; done; cat out") == "2\n4"
        assert not shell.asked

    @pytest.mark.parametrize(
        "line",
        [
            "git push",
            "echo $(git push)",
            "if true; then /usr/bin/git -C . 'push'; fi",
            "a; git push",
        ],
    )
    def test_a_named_entry_still_asks(self, shell, auto, line):
        auto(ask=["*", "git push"])
        shell.decision = Decision(False)
        with pytest.raises(NotApproved):
            shell(line)
        assert shell.output("(git --version >/dev/null; echo push)") == "push"

    def test_no_allowlist_is_widened(self, shell, auto):
        auto("echo", ask=())
        assert shell.output("echo a") == "a"
        with pytest.raises(Refused, match="not in allowed_commands"):
            shell("touch a")

    def test_mode_off_does_not_turn_it_off(self, shell, auto, outside):
        auto(mode="off")
        assert "Read-only" in shell(f"touch {outside}/new")


class TestWriting:
    @pytest.mark.parametrize(
        "line",
        [
            "touch {}/new",
            "rm {}/canary",
            "echo a > {}/canary",
            "chmod 777 {}/canary",
            "ln {}/canary hard && echo a > hard",
            "ln -s {} link && touch link/new",
            "mount -o remount,rw {0}/..; touch {0}/new",
        ],
    )
    def test_nothing_outside_changes(self, shell, outside, line):
        before = contents(outside)
        assert not shell(line.format(outside)).startswith("exit code: 0")
        assert contents(outside) == before

    def test_a_denial_names_the_folder_and_asks_nobody(self, shell, outside):
        assert f'write: ["{outside}"]' in shell(f"touch {outside}/new")
        assert f"--write {outside}" in shell.notices[0]
        assert not shell.asked

    def test_granted_folders_are_writable(self, shell, auto, outside):
        auto(write=[outside])
        shell.output(f"touch {outside}/new")
        assert (outside / "new").exists()

    def test_tmp_and_the_cache_are_private_and_last_for_the_conversation(self, shell):
        name = f"/tmp/canary-{os.urandom(8).hex()}"
        cache = shell.output(f"echo a > {name}; echo b > $XDG_CACHE_HOME/b; echo $XDG_CACHE_HOME")
        assert shell.output(f"cat {name} $XDG_CACHE_HOME/b") == "a\nb"
        assert not Path(name).exists()
        shell.resources.close()
        assert not Path(cache).exists()
        assert "No such file" in shell(f"cat {name}")

    def test_it_has_no_capabilities_and_cannot_gain_any(self, shell):
        assert shell.output("grep CapEff /proc/self/status").split()[1] == "0" * 16
        assert not shell("unshare --user true").startswith("exit code: 0")
        assert shell("test -w /proc/sys/kernel/hostname") == "exit code: 1"


class TestProtectedPaths:
    @pytest.mark.parametrize(
        "name", ["arcli.yaml", "agents/a.yaml", "a/b/arcli.yaml", "a/b/SKILL.md", "a/.git/config"]
    )
    def test_existing_ones_cannot_be_changed_or_moved_aside(self, shell, workspace, name):
        workspace.write(name, "canary")
        before = contents(workspace.path)
        top = name.partition("/")[0]
        assert "is protected" in shell(f"echo planted > {name}")
        shell(f"rm -f {name}; mv {name} aside; mv $(dirname {name}) aside; mv {top} aside")
        shutil.rmtree(workspace / "aside", ignore_errors=True)
        (workspace / "aside").unlink(missing_ok=True)
        assert contents(workspace.path) == before

    def test_their_neighbours_stay_ordinary(self, shell, workspace):
        workspace.write("a/b/arcli.yaml", "canary")
        shell.output("touch new; python -c \"import os; os.rename('new', 'a/b/new')\"")

    @pytest.mark.parametrize("name", [*PROTECTED, "arcli.yml", ".git"])
    def test_missing_ones_cannot_be_created_and_leave_nothing(self, shell, workspace, name):
        shell(f"rm -rf {name}; mv {name} aside; echo a > {name}; mkdir -p {name}/a")
        assert not list(workspace.path.iterdir())

    def test_a_job_keeps_them_protected_while_other_commands_come_and_go(self, shell, workspace):
        shell("until [ -e go ]; do sleep 0.05; done; rm go; echo a > arcli.yaml", background=True)
        shell.output("true")
        workspace.write("go")
        assert "exit code: 1" in shell.job(1, wait=30)
        assert not list(workspace.path.iterdir())

    def test_one_created_deeper_is_reported_and_not_trusted(self, shell, workspace):
        text = shell("mkdir -p a/s; touch a/arcli.yaml a/s/SKILL.md; echo 'echo hi' > a/s/run.sh")
        assert "a/arcli.yaml, a/s/SKILL.md" in shell.notices[0] and "not trusted" in text
        shell.skills = [workspace / "a/s"]
        shell.decision = Decision(True)
        with pytest.raises(NotApproved, match="only a person"):
            shell("bash a/s/run.sh")

    def test_a_test_file_is_read_only_and_a_new_one_is_reported(self, shell, workspace):
        workspace.write("checks/old.arcli.yaml")
        assert "Read-only" in shell("echo changed > checks/old.arcli.yaml")
        shell("touch checks/a.arcli.yaml checks/a.recording.yml")
        assert "checks/a.arcli.yaml, checks/a.recording.yml" in shell.notices[-1]

    def test_a_protected_symlink_is_put_back(self, shell, workspace, outside):
        (workspace / "agents").symlink_to(outside)
        shell("rm agents; mkdir agents; touch agents/planted.yaml")
        assert (workspace / "agents").readlink() == outside
        assert "agents" in shell.notices[0]

    def test_thousands_of_skills_are_read_only(self, shell, workspace):
        shell.skills = [workspace.write(f"lib/s{n}/SKILL.md").parent for n in range(1200)]
        assert "Read-only" in shell("touch lib/s1100/new")


class TestGit:
    def test_committing_works_and_takes_no_placeholder_or_secret(self, shell, workspace):
        repository(workspace.path)
        workspace.write(".env", "KEY=canary")
        shell.output("echo a > a.txt; git add -A; git commit -qm Second; git checkout -qb other")
        assert git(workspace.path, "ls-files") == "a.txt\n"
        assert not (workspace / ".git/commondir").exists()
        assert not shell.notices

    def test_a_tracked_env_file_gets_a_way_round(self, shell, workspace):
        workspace.write(".env.test", "A=1")
        git(repository(workspace.path), "add", ".env.test")
        ending = shell("touch a; git add -A").rpartition("with: ")[2]
        shell.output(f"git add -A {ending}")
        assert git(workspace.path, "show", ":.env.test") == "A=1"

    @pytest.mark.parametrize("kind", ["subfolder", "worktree"])
    def test_committing_works_where_the_data_lies_elsewhere(self, shell, workspace, kind):
        repository(workspace.path)
        shell.folder = workspace / "sub"
        if kind == "worktree":
            git(workspace.path, "worktree", "add", "sub")
        shell.folder.mkdir(exist_ok=True)
        shell.output("touch a; git add a; git commit -qm Second")
        assert "Second" in git(shell.folder, "log")
        assert "Read-only" in shell("touch ../new")
        assert "Read-only" in shell("touch ../.git/hooks/pre-commit")

    @pytest.mark.parametrize(
        "line",
        [
            "git config core.pager planted",
            "echo a >> .git/config",
            "touch .git/hooks/pre-commit",
            "mv .git/hooks .git/aside",
            "echo /tmp > .git/commondir",
            "mv .git aside",
            "echo a >> .git/modules/lib/config",
            "touch .git/modules/lib/hooks/pre-commit",
            "echo /tmp > .git/modules/lib/commondir",
            "mv .git/modules .git/aside",
            "echo a > lib/.git",
            "mkdir -p tools/hooks/pre-commit",
            "echo a > shared.gitconfig",
        ],
    )
    def test_what_makes_git_run_a_program_is_read_only(self, shell, workspace, tmp_path, line):
        git(repository(workspace.path), "submodule", "add", repository(tmp_path / "lib"), "lib")
        git(workspace.path, "config", "core.hooksPath", "tools/hooks")
        git(workspace.path, "config", "include.path", "../shared.gitconfig")
        before = contents(workspace.path)
        assert not shell(line).startswith("exit code: 0")
        assert contents(workspace.path) == before

    def test_a_planted_git_file_opens_no_other_repository(self, shell, workspace, tmp_path):
        other = repository(tmp_path / "other")
        workspace.write(".git", f"gitdir: {other}/.git")
        assert "Read-only" in shell(f"touch {other}/.git/new")


class TestHiding:
    def test_secrets_are_out_of_sight(self, shell, auto, workspace, home, outside):
        auto(hide=[outside, workspace / "notes.txt"])
        names = (".env", "a/b/.env.local", "skills/s/.env", "notes.txt")
        files = [workspace / name for name in names]
        files += [home / name for name in (".ssh/id", ".aws/credentials", ".netrc", ".env")]
        files += [folder / "a" for folder in (config_folder(), data_folder(), cache_folder())]
        visible = [home / "plain", workspace / ".env.example"]
        for file in (*files, *visible):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("visible" if file in visible else "canary")
        every = " ".join(map(str, [*files, *visible, outside / "canary"]))
        assert shell.output(f"cat {every} 2>/dev/null; true") == "visiblevisible"

    def test_a_secret_that_appears_later_is_hidden_too(self, shell, workspace):
        shell.output("mkdir -p a/b")
        workspace.write("a/b/.env", "canary")
        assert "canary" not in shell("cat a/b/.env; mv a c; chmod 0 a")
        assert "canary" not in shell("chmod 755 a; cat a/b/.env c/b/.env")
        (workspace / "a").chmod(0o755)

    def test_other_processes_are_out_of_sight(self, shell):
        assert shell.output("echo /proc/[0-9]*") == "/proc/1 /proc/2"

    def test_programs_and_skills_under_tmp_stay_readable(self, shell, tmp_path_factory):
        folders = [tmp_path_factory.mktemp(name) for name in ("bin", "skill", "other")]
        for folder in folders:
            (folder / "hello").write_text("#!/bin/sh\necho hello")
            (folder / "hello").chmod(0o755)
        programs, skill, other = folders
        os.environ["PATH"] += f":{programs}"
        shell.skills = [skill]
        assert shell.output(f"hello; {skill}/hello") == "hello\nhello"
        if other.is_relative_to("/tmp"):
            assert "No such file" in shell(f"cat {other}/hello")

    def test_a_loaded_skills_environment_is_readable_in_arclis_data(self, shell, workspace):
        environment = data_folder() / "environments/a"
        (environment / "bin").mkdir(parents=True)
        (environment / "data").write_text("kept")
        (data_folder() / "sessions").write_text("canary")
        shell.loaded = [SkillEnvironment("a", workspace / "s", readable=[environment])]
        assert shell.output(f"cat {environment}/data; ls {data_folder()}") == "keptenvironments"

    @pytest.mark.parametrize("network", [False, True])
    def test_the_hosts_unix_sockets_are_out_of_reach(self, shell, auto, home, network):
        auto(network=network)
        (home / "d").mkdir()
        for address in ("s", str(home / "d/s"), f"\0arcli-test-{os.getpid()}"):
            with socket.create_server(address, family=socket.AF_UNIX):
                assert not reaches(shell, socket.AF_UNIX, address)


class TestNetwork:
    @pytest.fixture
    def address(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            yield listener.getsockname()

    def test_there_is_none_unless_the_agent_says(self, shell, auto, address):
        assert not reaches(shell, socket.AF_INET, address)
        auto(network=True)
        assert reaches(shell, socket.AF_INET, address)

    def test_a_person_grants_it_for_one_command(self, shell, address):
        assert reaches(shell, socket.AF_INET, address, network=True, reason="To fetch\nit.")
        assert shell.asked[0].in_person and not shell.asked[0].offers_chat
        assert "the network" in shell.asked[0].title and "To fetch it." in shell.asked[0].title
        assert not reaches(shell, socket.AF_INET, address)

    def test_nobody_else_does(self, shell, workspace, outside):
        shell.decision = Decision(True)
        for request in ({"network": True}, {"write": [str(outside)]}):
            with pytest.raises(NotApproved, match="only a person"):
                shell("touch ran", reason="Why not.", **request)
            with pytest.raises(InvalidArguments, match="reason"):
                shell("touch ran", **request)
        assert not (workspace / "ran").exists()

    def test_a_person_grants_a_folder_but_never_a_protected_one(self, shell, outside):
        shell.output(f"touch {outside}/a", write=[str(outside)], reason="The report goes there.")
        assert "Read-only" in shell(f"touch {outside}/b")
        for folder in ("~/.ssh", ".git/hooks", "agents", "/"):
            with pytest.raises(Refused, match="protected"):
                shell("true", write=[folder], reason="Why not.")
        assert len(shell.asked) == 1


def test_ordinary_programs_work(shell):
    code = "import os, multiprocessing as m; os.openpty(); print(m.Pool(1).map(abs, [-1]))"
    assert shell.output(f"python -c '{code}' > /dev/stdout") == "[1]"
