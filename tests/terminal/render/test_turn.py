"""A turn as a terminal shows it."""

import os
import re
import signal

import pytest

from arcli.core import events as e
from arcli.core.messages import Usage
from tests.support.puppet import Puppet
from tests.support.screen import CTRL_C

SPINNER = re.compile("[⠀-⣿]")
STARTED = e.ToolStarted("1", "work", {})
FINISHED = e.ToolFinished("1", "work", {}, "done", "ok", 1.0)


def ending(text=""):
    return e.AgentFinished("a", text, text, Usage(10, 5), 1.0)


def test_a_whole_turn(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(e.ModelStarted("the-model", 1))
        screen.wait_for(re.compile("[⠀-⣿] the-model"))
        screen.show(e.ReasoningDelta("Hmm, so"))
        screen.wait_for("┊ Hmm, so")
        screen.show(e.TextDelta("Let me see."), e.ModelFinished("m", Usage(), 1, 1), STARTED)
        screen.wait_for(re.compile("● work\n  [⠀-⣿]"))
        screen.show(FINISHED, e.ModelStarted("m", 2), e.TextDelta("It is **so**."), ending("x"))
        assert screen.finish() == (
            "┊ Hmm, so\n\nLet me see.\n\n● work\n  ✓ done · 1.0s\n\n"
            "It is so.\n\n10 tokens in, 5 out · 1.0s"
        )
        assert screen.emulator.cell("so.").bold
        assert not screen.emulator.cursor.hidden


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("```python\n'''\n", "n{}n\n"),
        ("", "- n{}n 日本語 🎉 👨‍👩‍👧 ❤️\n"),
        ("|a|\n|-|\n", "|n{}n|\n"),
        ("`", "n{}n and 日本語のことば "),
    ],
)
def test_the_newest_text_is_visible_and_nothing_is_duplicated(tmp_path, start, unit):
    with Puppet(tmp_path, columns=40, rows=10) as screen:
        screen.show(e.TextDelta(start))
        for first in range(0, 150, 30):
            screen.show(*(e.TextDelta(unit.format(n)) for n in range(first, first + 30)))
            screen.wait_until(lambda last=first + 29: f"n{last}n" in screen.visible)
        assert re.findall(r"n(\d+)n", screen.finish()) == [str(n) for n in range(150)]


def test_a_resize_leaves_no_stale_lines(tmp_path):
    with Puppet(tmp_path, columns=80, rows=24) as screen:
        for first, size in ((0, (30, 8)), (20, (100, 30)), (40, (50, 12))):
            screen.show(e.TextDelta("".join(f"n{n}n 日本語 " for n in range(first, first + 20))))
            screen.wait_for(f"n{first + 19}n")
            screen.resize(*size)
        assert re.findall(r"n(\d+)n", screen.finish()) == [str(n) for n in range(60)]


@pytest.mark.parametrize("env", [{}, {"TERM": "dumb"}])
def test_escape_sequences_split_between_chunks_do_nothing(tmp_path, env):
    with Puppet(tmp_path, env=env) as screen:
        for char in "kept\r\n\x1b[2J\x1b]0;title\x07end":
            screen.show(e.TextDelta(char))
        assert screen.finish() == "kept\n␛[2J␛]0;title␇end"
        assert screen.emulator.title == ""


@pytest.mark.parametrize("env", [{"ARCLI_PLAIN": "1"}, {"TERM": "dumb"}])
def test_plain_mode_only_appends(tmp_path, env):
    with Puppet(tmp_path, env=env) as screen:
        screen.show(STARTED, FINISHED, e.TextDelta("It is **so"))
        screen.wait_for("It is **so")
        screen.show(e.TextDelta("**.\n\n"), ending())
        assert screen.finish() == (
            "● work\n  ✓ done · 1.0s\n\nIt is **so**.\n\n10 tokens in, 5 out · 1.0s"
        )
        assert "\x1b" not in screen.raw


def test_ctrl_c_keeps_the_partial_answer_and_restores_the_terminal(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(e.TextDelta("Half a sent"))
        screen.wait_for("Half a sent")
        assert screen.emulator.cursor.hidden
        screen.send(CTRL_C)
        assert screen.wait_exit() == 130
        assert screen.text == "Half a sent\n\n■ Interrupted"
        assert not screen.emulator.cursor.hidden


def test_an_error_keeps_the_partial_answer(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(e.TextDelta("Half"))
        screen.do("sys.exit('error: it broke')")
        assert screen.wait_exit() == 1
        assert screen.text == "Half\nerror: it broke"


def test_being_terminated_restores_the_terminal(tmp_path):
    with Puppet(tmp_path, shell='"$@"; echo "code $?"; read') as screen:
        screen.do("from arcli.terminal.app import _exit_on_signals; _exit_on_signals()")
        screen.do("print('pid', os.getpid(), '.')")
        screen.wait_for(" .")
        assert not screen.echoes
        os.kill(int(screen.text.split()[1]), signal.SIGTERM)
        screen.wait_for("code 143")
        assert screen.echoes
        assert not screen.emulator.cursor.hidden


def test_a_tool_may_print_run_a_child_and_ask(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(STARTED)
        screen.wait_for(SPINNER)
        screen.do("print('one', 2); print('three', file=sys.stderr)")
        screen.wait_for(re.compile("three\n  [⠀-⣿]"))
        screen.do("subprocess.run(['echo', 'from a child'])", "name = input('Name? ')")
        screen.wait_for("Name?")
        screen.send("Ada\r")
        screen.do("print(name, end='')")
        screen.show(FINISHED)
        assert screen.finish() == (
            "● work\none 2\nthree\nfrom a child\nName? Ada\nAda\n  ✓ done · 1.0s"
        )


def test_keys_typed_during_a_turn_wait_unseen(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(e.TextDelta("Writing"))
        screen.wait_for("Writing")
        screen.send("a\r")
        screen.paste("b\nc")
        screen.show(e.TextDelta(" on."), e.ModelFinished("m", Usage(), 1, 0), ending())
        screen.do("print(sys.stdin.buffer.read(17))")
        assert screen.finish().split("\n")[:2] == ["Writing on.", r"b'a\r\x1b[200~b\rc\x1b[201~'"]


def test_a_download_has_a_bar_that_leaves_no_trace(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(e.Progress("Downloading", 250_000_000, 10**9, "bytes"))
        screen.wait_for("Downloading ━━━━─────────── 25% of 1.0 GB")
        screen.show(ending("Held back."))
        assert screen.finish() == "Held back.\n\n10 tokens in, 5 out · 1.0s"


def test_each_stream_gets_its_own_part(tmp_path):
    with Puppet(tmp_path, shell='"$@" 2>log') as screen:
        screen.show(STARTED, FINISHED, e.TextDelta("**Yes**"), ending())
        assert screen.finish() == "Yes"
    assert (tmp_path / "log").read_text() == "● work\n  ✓ done · 1.0s\n10 tokens in, 5 out · 1.0s\n"


def test_nothing_is_erased_while_a_pipe_may_share_the_screen(tmp_path):
    with Puppet(tmp_path, answer=False, shell='"$@" | cat') as screen:
        screen.show(STARTED, FINISHED, e.TextDelta("Piped"))
        screen.do("print('Piped', end='', flush=True)")
        screen.wait_for("Piped")
        assert screen.finish() == "● work\n  ✓ done · 1.0s\nPiped"
        assert "\x1b[J" not in screen.raw


def test_a_plain_sentence_needs_no_drawing_library(tmp_path):
    with Puppet(tmp_path) as screen:
        screen.show(e.TextDelta("It is a Sunday."), ending())
        screen.do("print({'markdown_it', 'pygments', 'rich'} & set(sys.modules))")
        assert "set()" in screen.finish()
