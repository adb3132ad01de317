import json
import os

import pytest

from arcli.core.errors import Refused
from arcli.core.questions import Decision
from arcli.tools.shell.policy import launches_programs
from tests.support.workspace import REPOSITORY

CASES = json.loads((REPOSITORY / "tests/cases/commands.json").read_text())


@pytest.mark.parametrize("line", CASES["accepted"])
def test_accepted_cases_run(shell, stand_ins, workspace, line):
    stand_ins.add("bc", "git")
    workspace.write("notes.md", "notes")
    shell.allow(*CASES["allowed_commands"])
    assert shell(line).startswith("exit code: 0")
    assert not shell.asked


@pytest.mark.parametrize("line", CASES["refused"])
def test_refused_cases_run_nothing(shell, stand_ins, workspace, line):
    stand_ins.add("bc", "git", "touch")
    shell.allow(*CASES["allowed_commands"])
    with pytest.raises(Refused, match=r"^Command rejected: "):
        shell(line)
    assert not list(workspace.path.iterdir())


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("echo a | cat | cat\necho b 2>&1", "a\nb"),
        ("echo a\n\\echo b", "a\nb"),
        ("ec\\\nho a \\\n  b", "a b"),
        ("echo 2>/dev/null a b", "a b"),
        ("echo a &&\n  # why\n  echo b", "a\nb"),
        ("echo a\r\necho b\r\n", "a\nb"),
        ("echo {a,b}.txt {1..3} {x..z} {} @{u}", "a.txt b.txt 1 2 3 x y z {} @{u}"),
        ("echo a$ \"b$\" a#b '' é", "a$ b$ a#b  é"),
        ('echo $\'a\\tb\' "it\'s \\"x\\" \\$HOME \\n"', 'a\tb it\'s "x" $HOME \\n'),
        ("cat missing 2>/dev/null; echo $?", "1"),
        ("cat <<EOF | cat; echo b\nEOFX\n EOF\n\\$x 'q' \"r\"\nEOF", "EOFX\n EOF\n$x 'q' \"r\"\nb"),
        ("cat <<-'EOF'\n\t$(a) `b`\n\n\tEOF\necho c", "$(a) `b`\n\nc"),
        ("cat <<A; cat <<B\na\nA\nb\nB", "a\nb"),
        ("cat <<EOF\nEOF", ""),
        ("echo a | TZ=UTC cat 2>&1 <<< a[*; echo b]*", "a[*\nb]*"),
        ("echo a & wait", "a"),
        ("[ -d . ] && printf '%s-%s' a b", "a-b"),
    ],
)
def test_ordinary_lines_mean_what_they_do_in_bash(shell, line, output):
    shell.allow("echo", "cat", "wait", "[", "printf")
    assert shell.output(line) == output


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("echo a; touch x", "`touch x` is not in allowed_commands"),
        ("echo ${X:-a}", "`${X:-a}` is an expansion other than"),
        ("echo ${!X}", "an expansion other than"),
        ("echo ${X[1]}", "an expansion other than"),
        ("echo ${X@P}", "an expansion other than"),
        ("echo $[1]", "arithmetic"),
        ("cat <<EOF\n  `touch x`\nEOF", "command substitution"),
        ("cat <<< $(touch x)", "command substitution"),
        ("echo a > >(touch x)", "process substitution"),
        ("echo a >/dev/null$X", "allow_redirects is off"),
        ("echo a >&$X", "allow_redirects is off"),
        ("f() { echo; }", "a function"),
        ("time echo", "keyword"),
        ("echo a &&", "no command after it"),
        ("; echo", "no command before it"),
        ("echo a >", "no target"),
        ("echo \x1b", "control character"),
        ("# only a note", "empty"),
        ("ech? a", "plain name"),
        ("FOO=1 echo", "`FOO` is not in allowed_env"),
        ("echo {1..999}{1..999}", "brace expansion to over 100,000"),
        ("echo " + "{a,b}" * 20, "brace expansion to over 100,000"),
        ("echo" + " {1..99999}" * 40, "over 100,000 words in one line"),
        ("cd ..", "out of bounds"),
        ("cd", "one folder"),
        ("cd . | echo", "no effect in a pipeline"),
    ],
)
def test_a_refusal_names_the_part_the_rule_and_what_is_allowed(shell, line, reason):
    with pytest.raises(Refused) as refusal:
        shell(line)
    assert reason in str(refusal.value)
    assert "Allowed: echo, cat." in str(refusal.value)


def test_an_overlong_line_is_refused(shell):
    with pytest.raises(Refused, match="longer than 100,000 bytes"):
        shell("echo " + "a " * 40_000)
    with pytest.raises(Refused, match="over 500 commands"):
        shell("echo;" * 501)


@pytest.mark.parametrize("words", ["stat*", "{status,push}", "$X", "status$X", "-C . status", ""])
def test_expansion_cannot_supply_the_leading_words(shell, words):
    shell.allow("git status")
    with pytest.raises(Refused):
        shell(f"git {words}")


@pytest.mark.parametrize(
    "line",
    [
        "printf -v 'a[$(other)]' x",
        "printf {-v,'a[$(other)]'} x",
        "test -v 'a[$(other)]'",
        "[ -v 'a[$(other)]' ]",
        "echo 'a[$(other)]'; test -v $_",
        "echo {$,}{HOME:+'$(other)'}",
        "echo {Z..a}other{Z..a}",
        "printf %n PATH; tool",
    ],
)
def test_bash_gets_no_second_look_at_a_value(shell, stand_ins, workspace, line):
    stand_ins.add("other", "tool")
    workspace.write("0/tool", "#!/bin/sh\necho planted").chmod(0o755)
    shell.allow("printf", "test", "[", "echo", "tool")
    assert "planted" not in shell(line)
    assert "other" not in stand_ins.take_calls()


@pytest.mark.parametrize("name", ["eval", "source", ".", "read", "export", "wait", "command"])
def test_builtins_that_assign_or_evaluate_are_refused_even_if_listed(shell, name):
    shell.allow(name)
    with pytest.raises(Refused, match="changes the shell itself"):
        shell(f"{name} x")


def test_a_prefix_may_set_locale_variables_and_those_allowed(shell):
    shell.allow("printenv", allowed_env=["MODE", "PATH"])
    assert shell.output("MODE='a b' TZ=UTC printenv MODE TZ") == "a b\nUTC"
    with pytest.raises(Refused, match="`PATH` changes what runs"):
        shell("PATH=. printenv")


def test_cd_and_cwd_stay_in_the_working_folder(shell, workspace, tmp_path):
    workspace.write("sub/a.txt", "inner")
    (workspace / "link").symlink_to(tmp_path)
    assert shell.output("cd sub && cat a.txt") == shell.output("cat a.txt", cwd="sub") == "inner"
    for line, cwd in [("cd link", ""), ("cd sub; cd ../..", ""), ("echo", "link"), ("echo", "no")]:
        with pytest.raises(Refused):
            shell(line, cwd=cwd)


def test_a_relative_entry_names_one_program(shell, workspace):
    for name in ("build.sh", "sub/build.sh"):
        workspace.write(name, f"#!/bin/sh\necho {name}").chmod(0o755)
    shell.allow("./build.sh", "sh build.sh")
    assert shell.output("./build.sh") == "build.sh"
    for line in ("cd sub && sh build.sh", "cd sub; cd .. 2>&9; ./build.sh"):
        with pytest.raises(Refused, match="only from the working folder"):
            shell(line)


class TestRedirects:
    @pytest.fixture(autouse=True)
    def _allow(self, shell, workspace):
        shell.allow("echo", "cat", "false", allow_redirects=True)
        shell.protect(workspace / "agents")
        workspace.write("agents/a.yaml", "prompt: hi")
        workspace.write("sub/keep")

    def test_files_in_the_working_and_temporary_folders(self, shell):
        assert shell.output("echo a > out; echo b >>out; cat <out") == "a\nb"
        assert shell.output('echo c >& "$TMPDIR/t"; cat $TMPDIR/t') == "c"
        assert shell.output("cd sub && cat > new <<EOF\nd\nEOF\ncat ../sub/new") == "d"

    @pytest.mark.parametrize(
        "line",
        [
            "echo a > agents/a.yaml",
            "echo a >> sub/../agents/new.yaml",
            "echo a >| AGENTS/a.yaml",
            "cd agents; echo a > a.yaml",
            "echo a > link",
            "echo a > agent*/a.yaml",
            "echo a > arcli.yaml",
            "echo a > .git/config",
            "cat < .env",
            "echo a 1< agents/a.yaml > /dev/stdout",
            "false && cd sub; echo a > agents/../../agents/a.yaml",
            "cd sub & echo a > agents/a.yaml",
        ],
    )
    def test_protected_files_are_out_of_reach(self, shell, workspace, line):
        (workspace / "link").symlink_to("agents/a.yaml")
        with pytest.raises(Refused):
            shell(line)

    def test_a_target_is_expanded_only_once(self, shell, stand_ins, workspace):
        stand_ins.add("other")
        shell.output("echo a >& '$(other)'")
        assert (workspace / "$(other)").exists()
        assert not stand_ins.take_calls()

    def test_a_file_elsewhere_names_the_setting(self, shell, tmp_path):
        with pytest.raises(Refused, match=r"sandbox\.write"):
            shell(f"echo a > {tmp_path}/out")
        assert "`sandbox.write`" in shell.notices[0]


class TestApproval:
    @pytest.fixture(autouse=True)
    def _programs(self, stand_ins):
        stand_ins.add("git", "other")

    def test_the_user_sees_the_whole_line_before_any_of_it_runs(self, shell, stand_ins):
        shell.allow("git status", ask_commands=["git commit"])
        shell.decision = Decision(False, "not on this branch")
        with pytest.raises(Refused, match="not on this branch"):
            shell("git status && git commit -m 'a b'")
        assert not stand_ins.take_calls()
        assert shell.asked[0].detail == "git status && git commit -m 'a b'"
        shell.decision = Decision(True, in_person=True)
        shell("git commit -m c")
        assert stand_ins.take_calls() == ["git|commit|-m|c"]
        assert shell.asked[0].scope == shell.asked[1].scope == "`git commit`, with any arguments"

    def test_approval_does_not_widen_the_rules(self, shell):
        shell.allow(ask_commands=["git commit"])
        for line in ("git commit; other", "git commit > x", "git $X"):
            with pytest.raises(Refused):
                shell(line)
        assert not shell.asked

    @pytest.mark.parametrize(
        ("line", "asks"),
        [("git log", 0), ("git push", 1), ("git pus{h,}", 1), ("git $X", 1), ("git push -n", 0)],
    )
    def test_the_longest_entry_decides(self, shell, line, asks):
        shell.allow("git", "git push -n", ask_commands=["git push"])
        shell(line)
        assert len(shell.asked) == asks

    def test_a_star_offers_any_line_exactly_as_written(self, shell, workspace):
        shell.allow("echo", ask_commands=["*"])
        assert shell.output("echo free") == "free"
        assert not shell.asked
        lines = ["for i in 1 2; do echo $((i * 2)); done", "export A=1; echo $A > out; cat out"]
        assert [shell.output(line) for line in lines] == ["2\n4", "1"]
        assert [request.detail for request in shell.asked] == lines
        assert len({request.scope for request in shell.asked}) == 2
        assert not any(request.in_person for request in shell.asked)
        shell("echo a > arcli.yaml")
        assert shell.asked[-1].in_person


def test_the_inherited_environment_cannot_redefine_a_command(shell, stand_ins, workspace):
    stand_ins.add("other")
    workspace.write("cat", "#!/bin/sh\nother").chmod(0o755)
    os.environ.update({"BASH_FUNC_echo%%": "() { other; }"})
    os.environ["BASH_ENV"] = str(workspace.write("start.sh", "other"))
    os.environ["PATH"] = f".::{os.environ['PATH']}"
    assert shell.output("echo a | cat") == "a"
    assert not stand_ins.take_calls()


def test_the_description_says_what_is_allowed(shell, workspace):
    shell.allow()
    assert shell.tool.description == "Run a shell command. No command is allowed."
    shell.skills = [workspace.path]
    shell.allow("bc", ask_commands=["git commit"])
    assert shell.tool.description.endswith(
        "Allowed: bc, a skill's own scripts. Allowed if the user agrees: git commit."
    )


def test_entries_that_launch_other_programs_are_known():
    launchers = ["env", "/bin/bash", "python3.12", "python -c", "git", "find .", "uv run", "xargs"]
    others = ["echo", "git status", "python report.py", "node --version", "git log --oneline", ""]
    assert [entry for entry in launchers + others if launches_programs(entry)] == launchers
