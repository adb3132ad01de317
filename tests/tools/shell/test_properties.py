"""Generated lines against real bash, with stand-in programs that log how they were started."""

import os
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arcli.core.errors import Refused
from arcli.tools.shell.crosscheck import starts_only
from arcli.tools.shell.judge import judge
from arcli.tools.shell.policy import Sandbox, ShellPolicy
from arcli.tools.shell.syntax import read_commands
from arcli.tools.shell.verdict import Surroundings
from arcli.tools.shell.words import Unsupported

PLAIN_PIECES = [
    *("a", "other", "status", "-v", "é", "=", "%", "@", ":", ".", "..", ",", "{", "}", "[", "]"),
    *("*", "?", "~", "!", "a#", "{a,b}", "{1..3}", "$X", "${X}", '"$X"', "$UNSET''", "$?", "''"),
    *("'a b'", '"a;other"', "'$(other)'", "'a[$(other)]'", '"\\$(other)"', "\\;", "\\ ", "\\\\"),
    *("\\'", "\\`", "$'a\\n'", '"\'"', "a\\\n", "'\n'"),
]
WILD_PIECES = [
    *("$(other)", "`other`", "<(other)", "${X:-$(other)}", "${X@P}", "${!X}", "$((X))", "$[X]"),
    *("$", "$_", "\\", "'", '"', "`", "(", ")", "#", "\n", "\n\\", "\r", "\t", ";", "&", "|"),
    *(">", "<", ">&", ">out", "2>", "<<", "<<<", "EOF", "{Z..a}", "{$,}", " other", "X="),
]
REDIRECTS = [
    "0</dev/null",
    "2>&-",
    ">&2",
    "&>/dev/null",
    "0<<<a",
    "<<E\n$X 'a'\nE\nok",
    "2>&1",
    "2>/dev/null",
    "</dev/null",
    "<<<$X",
    "<<'EOF'\nother `other`\nEOF\nok",
]


def lines(names, pieces, operators):
    word = st.lists(st.sampled_from(pieces), min_size=1, max_size=4).map("".join)
    rest = st.lists(word | word | st.sampled_from(REDIRECTS), max_size=3).map(" ".join)
    command = st.tuples(st.sampled_from(names), st.just(" "), rest).map("".join)
    tail = st.lists(st.tuples(st.sampled_from(operators), command).map("".join), max_size=2)
    return st.builds(lambda first, more: first + "".join(more), command, tail)


def test_no_accepted_line_starts_another_program_or_writes_a_file(shell, stand_ins, workspace):
    stand_ins.add("ok", "git", "other")
    os.environ["X"] = "a[$(other)]"
    # No sandbox, so that the judgement alone is tested.
    shell.allow("ok", "git status", "echo", "printf", "test", sandbox=Sandbox("off"))
    names = ["ok", "ok", "git status", "git", "echo", "printf", "printf -v", "test -v", "TZ=a ok"]
    accepted = []

    @settings(max_examples=300)
    @given(lines(names, PLAIN_PIECES * 4 + WILD_PIECES, [";", "&&", "||", "|", "&", "\n"]))
    def check(line):
        with suppress(Refused):
            shell(line)
            accepted.append(line)
        for call in stand_ins.take_calls():
            assert f"{call}|".startswith(("ok|", "git|status|"))
        assert not list(workspace.path.iterdir())

    check()
    assert len(accepted) > 50


def test_a_rebuilt_line_passes_the_arguments_that_bash_would(shell, stand_ins, workspace):
    stand_ins.add("ok")
    os.environ["X"] = "two *.md"
    workspace.write("a.md")
    shell.allow("ok")
    # Two quirks are deliberately not kept: odd ranges, and `$X{a,b}` as `$Xa $Xb`.
    pieces = [piece for piece in PLAIN_PIECES if piece not in (".", "..", "$X")] + ["$X/"]

    @settings(max_examples=100)
    @given(lines(["ok", "'o'k", "LC_ALL=C ok"], pieces, [" ; ", " && ", " || ", " \n"]))
    def check(line):
        subprocess.run(["bash", "-c", line], stdin=subprocess.DEVNULL, capture_output=True)
        expected = stand_ins.take_calls()
        shell(line)
        assert stand_ins.take_calls() == expected

    check()


@given(st.lists(st.sampled_from([" ", *PLAIN_PIECES, *WILD_PIECES]) | st.text(max_size=2)))
def test_any_text_is_read_or_refused(pieces):
    with suppress(Unsupported):
        assert all(command.words for command in read_commands("".join(pieces)))


@settings(max_examples=300)
@given(lines(["ok", "TZ=$X LANG= ok"], PLAIN_PIECES, [" ; ", " && ", " | ", " |& ", " & ", " \n"]))
def test_the_second_reader_refuses_no_plain_line(shell, line):
    around = Surroundings(shell.context, shell.folder, [], [], [], {})
    assert not judge(line, around.workdir, ShellPolicy(["ok"]), around).problems


@pytest.mark.parametrize(
    "text",
    ["ok; other", "other", "ok $(ok)", 'ok "`ok`"', "ok ${X@P}", "ok ${!X}", "(ok)", "ok 'a", ""],
)
def test_the_second_reader_would_catch_a_faulty_rebuild(text):
    assert starts_only("ok 'a' ${X} ;", ["ok"])
    assert not starts_only(text, ["ok"])
