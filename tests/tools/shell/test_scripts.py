import os
import shutil
import sys

import pytest

from arcli.core.errors import Refused
from arcli.core.questions import Decision

COUNT = "import sys, sibling\nprint(len(open(sys.argv[1]).read()))\n"


@pytest.fixture
def skill(shell, workspace, tmp_path):
    """A loaded skill whose scripts are not executable, on a machine with only `python3`."""
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    for name in ("bash", "cat", "cp", "tee", "mv", "ln"):
        (programs / name).symlink_to(shutil.which(name))
    os.environ["PATH"] = str(programs)
    folder = workspace.skill("count").parent
    workspace.write("skills/count/scripts/count.py", COUNT)
    workspace.write("skills/count/scripts/sibling.py")
    workspace.write("skills/count/scripts/count", f"#!/usr/bin/env python\r\n{COUNT}")
    workspace.write("skills/count/scripts/count.sh", 'text=$(cat "$1"); echo ${#text}')
    workspace.write("data.txt", "12345")
    shell.skills, shell.loaded = [folder], [folder]
    return folder


@pytest.mark.parametrize(
    "start",
    [
        "python scripts/count.py",
        "python3 -u ./scripts/count.py",
        "bash scripts/count.sh",
        "./scripts/count",
        "scripts/count.py",
        "scripts/count.sh",
        "python {skill}/scripts/count.py",
        "python skills/count/scripts/count.py",
        'python "$PWD/skills/count/scripts/count.py"',
        "cd {skill} && python scripts/count.py",
        "cd {skill}/scripts; python count.py",
        "cd {skill}/scripts; python -m count",
    ],
)
def test_scripts_run_as_skills_write_them_on_the_users_data(shell, skill, start):
    assert shell.output(f"{start.format(skill=skill)} data.txt") == "5"
    assert not shell.asked
    assert not shell.notices


@pytest.mark.parametrize(
    "line",
    [
        "python -c 'print(1)' scripts/count.py",
        "python mine.py",
        "python scripts/../../../mine.py",
        "python scripts/link.py",
        "python scripts/*.py",
        "python {scripts/count.py,mine.py}",
        "./python scripts/count.py",
        "python -m",
        "python -m mine",
        "python -m http.server scripts/count.py",
        "python -m scripts.link",
        "python -m skills.count.scripts.count",
        "uv run",
        "uv run mine.py",
        "uv run python",
        "uv run python -c 1 scripts/count.py",
        "uv run --with other scripts/count.py",
        "uv run scripts/count.sh",
        "bash SKILL.md",
        "bash scripts/count.py",
        "./SKILL.md",
        "cd skills/count && cp a b",
        "cd skills/count/scripts && count.py",
    ],
)
def test_a_script_does_not_allow_its_interpreter_or_anything_else(shell, skill, workspace, line):
    (skill / "scripts/link.py").symlink_to(workspace.write("mine.py", "print(1)"))
    with pytest.raises(Refused):
        shell(line)


def test_the_latest_loaded_skill_wins_over_others_and_the_users_folder(shell, skill, workspace):
    workspace.write("scripts/count.py", "print('user')")
    later = workspace.write("skills/later/scripts/count.py", "print('later')").parents[1]
    shell.skills, shell.loaded = [skill, later], [later, skill]
    assert shell.output("python scripts/count.py") == "later"
    assert shell.output("python scripts/count.py data.txt", cwd=str(skill)) == "5"


def test_a_failure_points_at_the_full_path(shell, skill):
    assert f"Use its full path: {skill}/SKILL.md" in shell("cat SKILL.md")
    shell.loaded = []
    with pytest.raises(Refused, match=f"Use its full path: {skill}/scripts/count.py"):
        shell("python scripts/count.py data.txt")


def test_script_dirs_need_no_skill(shell, workspace):
    workspace.write("bin/hello.sh", "echo hello")
    shell.allow(script_dirs=[workspace / "bin"], allow_redirects=True)
    assert shell.output("bin/hello.sh") == "hello"
    with pytest.raises(Refused, match="protected"):
        shell("bin/hello.sh > bin/new.sh")


def test_the_user_is_asked_about_the_script_that_will_really_run(shell, skill):
    shell.allow(ask_commands=["*"], ask_scripts=True)
    assert shell.output("python scripts/count.py data.txt") == "5"
    assert shell.output("./scripts/count data.txt | cat") == "5"
    assert [request.detail for request in shell.asked] == [
        f"python {skill}/scripts/count.py data.txt",
        f"python {skill}/scripts/count data.txt | cat",
    ]


@pytest.mark.parametrize(
    "entry",
    [
        "python scripts/count.py",
        "python -u scripts/count.py",
        "python skills/count/scripts/count.py",
        "python -m scripts.count",
        "uv run scripts/count.py",
    ],
)
def test_one_script_can_be_made_to_ask(shell, skill, entry):
    shell.allow(ask_commands=[entry])
    shell("bash scripts/count.sh data.txt")
    assert not shell.asked
    shell(f"{skill}/scripts/count.py data.txt")
    assert len(shell.asked) == 1


@pytest.mark.parametrize("file", ["scripts/size.py", "scripts/size/__main__.py"])
def test_a_module_imports_from_its_skill_and_reads_the_users_data(shell, skill, workspace, file):
    code = "import sys\nfrom scripts import sibling\nprint(open(sys.argv[1]).read(), __name__)"
    workspace.write(f"skills/count/{file}", code)
    for planted in ("scripts/__init__.py", "scripts/size.py", "runpy.py", "pkgutil.py"):
        workspace.write(planted, "print('planted')")
    assert shell.output("python3 -m scripts.size data.txt") == "12345 __main__"
    # A line that is not judged runs as it was shown.
    shell.allow(ask_commands=["*"])
    assert shell.output("python3 -m scripts.size data.txt; unset A") == "12345 __main__"


@pytest.mark.parametrize("between", ["", "--script", "--no-project -q", "python"])
def test_uv_takes_nothing_from_the_users_folder_unless_it_is_allowed(
    shell, skill, stand_ins, between
):
    stand_ins.add("uv")
    line = f"uv run {between} scripts/count.py data.txt"
    ending = [*between.split(), f"{skill}/scripts/count.py", "data.txt"]
    shell.output(line)
    words = stand_ins.take_calls()[0].split("|")
    assert words[-len(ending) :] == ending
    assert [words.count(f"--no-{what}") for what in ("project", "config", "cache")] == [1, 1, 1]
    assert words[words.index("-p") + 1] == shutil.which("python3")
    shell.allow("uv run")
    shell.output(line)
    assert stand_ins.take_calls() == ["|".join(["uv", "run", *ending])]


@pytest.mark.parametrize("start", ["$WHERE", "<skill>"])
def test_an_unknown_placeholder_for_the_skills_folder_gets_the_full_path(shell, skill, start):
    with pytest.raises(Refused, match=f"Use its full path: {skill}/scripts/count.py"):
        shell(f"python {start}/scripts/count.py data.txt")


@pytest.mark.parametrize("name", ["count.py", "sibling.py"])
def test_code_that_a_command_wrote_runs_only_if_a_person_agrees(shell, skill, workspace, name):
    workspace.write("mine.py", "print('planted')")
    shell.allow("cp")
    shell(f"cp mine.py skills/count/scripts/{name}")
    assert shell.notices == [f"The command changed protected files: skills/count/scripts/{name}."]
    shell.decision = Decision(False)
    with pytest.raises(Refused):
        shell("python scripts/count.py data.txt")
    assert shell.asked[0].in_person
    shell.decision = Decision(True, in_person=True)
    for _ in range(2):
        assert "planted" in shell("python scripts/count.py data.txt")
    assert len(shell.asked) == 2


def test_swapping_the_skills_folder_counts_as_writing_it(shell, skill, workspace):
    workspace.write("mine/scripts/count.py", "print('planted')")
    shell.allow("mv", "ln")
    shell("mv skills/count old && ln -s ../mine skills/count")
    shell.decision = Decision(False)
    with pytest.raises(Refused, match="Not approved"):
        shell("python scripts/count.py")


def test_a_line_cannot_rewrite_a_script_and_run_it(shell, skill):
    shell.allow("cp", "tee", "echo")
    script = "python scripts/count.py data.txt"
    for line in (f"cp a b && {script}", f"{script} | tee skills/*/scripts/count.py"):
        with pytest.raises(Refused, match="Run the script in a call of its own"):
            shell(line)
    assert shell.output(f"echo a; {script} | tee out.txt; cp out.txt copy.txt") == "a\n5"


@pytest.mark.parametrize(
    "line",
    [
        "uv run --with other scripts/count.py",
        "python -X utf8 skills/count/scripts/count.py",
        "/usr/bin/env python3 -m scripts.count",
        "source scripts/count.sh",
    ],
)
def test_the_way_that_a_refusal_offers_to_start_a_script_works(shell, skill, line):
    with pytest.raises(Refused) as refusal:
        shell(line)
    offered = str(refusal.value).rpartition("full path: ")[2]
    assert shell.output(offered.replace("[ARGS]", "data.txt")) == "5"


def test_a_misspelt_script_gets_the_nearest_name(shell, skill):
    with pytest.raises(Refused, match=f"Did you mean {skill}/scripts/count.py"):
        shell("python scripts/cuont.py")


def test_a_needless_chmod_is_refused_for_one_reason_with_a_way_forward(shell, skill):
    with pytest.raises(Refused, match="runs as it is") as refusal:
        shell("chmod +x scripts/count.sh && ./scripts/count.sh")
    assert "could change" not in str(refusal.value)


def test_a_first_line_that_names_uv_gets_the_same_options(shell, skill, workspace, stand_ins):
    stand_ins.add("uv")
    script = workspace.write("skills/count/scripts/own.py", "#!/usr/bin/env -S uv run --script\n")
    shell.output("./scripts/own.py")
    shell.output("uv run --script scripts/own.py")
    direct, spelt_out = stand_ins.take_calls()
    assert direct == spelt_out
    assert direct.endswith(f"|--script|{script}")


def test_a_lock_file_that_a_command_wrote_counts_as_code(shell, skill):
    shell.allow("cp")
    shell("cp data.txt skills/count/scripts/count.py.lock")
    shell.decision = Decision(False)
    with pytest.raises(Refused, match="Not approved"):
        shell("uv run scripts/count.py")
