"""What a log of a turn holds, where stderr is not a terminal."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

from arcli.core import events as e
from arcli.core.messages import Usage
from arcli.terminal.render.turn import TurnView


@pytest.fixture
def log(capsys):
    def show(*events):
        with TurnView(answer=False) as view:
            for event in events:
                view.show(event)
        printed = capsys.readouterr()
        assert printed.out == ""
        return printed.err.splitlines()

    return show


def call(tool, result, status="ok", *during, depth=0, **arguments):
    return (
        e.ToolStarted("1", tool, arguments, depth=depth),
        *during,
        e.ToolFinished("1", tool, arguments, result, status, 1.25, depth=depth),
    )


def test_a_call_shows_its_arguments_duration_and_folded_result(log):
    rows = "\n".join(f"row {n}" for n in range(30))
    assert log(*call("search", rows, query="[red]né", limit=3)) == [
        '● search query="[red]né" limit=3',
        *(f"  │ row {n}" for n in range(4)),
        "  ✓ 1.2s · 26 more lines",
    ]


@pytest.mark.parametrize(
    ("result", "status", "expected"),
    [
        ("exit code: 0\nstdout:\nSunday", "ok", ["  ✓ Sunday · 1.2s"]),
        ("exit code: 0", "ok", ["  ✓ 1.2s"]),
        ("exit code: 0\nhint: Set it.", "ok", ["  │ hint: Set it.", "  ✓ 1.2s"]),
        ("exit code: 2\nstderr:\nno", "error", ["  │ stderr:", "  │ no", "  ✗ exit code 2 · 1.2s"]),
        ("It timed out.", "error", ["  │ It timed out.", "  ✗ failed · 1.2s"]),
        ("`date` is not allowed.", "refused", ["  │ `date` is not allowed.", "  ⊘ refused"]),
        ("No such key.", "invalid", ["  │ No such key.", "  ✗ invalid call"]),
    ],
)
def test_bash_is_shown_as_its_command_and_output(log, result, status, expected):
    assert log(*call("bash", result, status, command="date")) == ["● bash $ date", *expected]


def test_a_long_failure_keeps_both_ends(log):
    lines = log(*call("f", "\n".join(map(str, range(50))), "error"))
    assert (lines[1], lines[5], lines[-2]) == ("  │ 0", "  │ … 42 more lines", "  │ 49")


def test_a_skill_is_no_tool_call_unless_it_fails_or_reads_a_file(log):
    loaded = call("load_skill", "Its body.", "ok", e.SkillLoaded("dates", "1"), name="dates")
    assert log(*loaded) == log(e.SkillLoaded("dates")) == ["◆ skill dates"]
    assert log(*call("load_skill", "Text", path="a.md"))[0] == '● load_skill path="a.md"'
    assert log(*call("activate_skill", "None.", "error", name="x"))[-1] == "  ✗ failed · 1.2s"


def test_only_text_that_came_with_a_call_is_activity(log):
    def round_of(text, calls):
        return e.ModelStarted("m", 1), e.TextDelta(text), e.ModelFinished("m", Usage(), 1, calls)

    assert log(*round_of("Let me look.", 1), *round_of("The answer.", 0)) == ["Let me look."]


def test_a_nested_agent_is_indented(log):
    inner = [
        e.AgentStarted("helper", depth=1),
        *call("add", "3", depth=1),
        e.TextDelta("Three", depth=1),
        e.AgentFinished("helper", "Three", "Three", Usage(5, 5), 1, depth=1),
    ]
    assert log(*call("helper", "Three", "ok", *inner)) == [
        "● helper",
        "  ↳ agent helper",
        "  ● add",
        "    ✓ 3 · 1.2s",
        "  ✓ Three · 1.2s",
    ]


@dataclass(frozen=True)
class Unknown(e.Event):
    type = "unknown"


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (e.ReasoningDelta("Hmm."), "┊ Hmm."),
        (e.ModelRetrying("Busy.", 2, 4), "↻ Retry 2 in 4.0s: Busy."),
        (e.Retrying("too short", 1), "↻ Starting over (retry 1): too short"),
        (e.RateLimited("1 per 90s", 75), "! Rate limit 1 per 90s: waiting 1m 15s"),
        (e.RateLimited("1 per 90s", 75, True), "! Rate limit 1 per 90s: gave up waiting"),
        (e.Compacted(8, 7000, 900), "· Summarised 8 messages: about 7,000 → 900 tokens"),
        (e.Notice("No \x1b[2Jsandbox."), "! No ␛[2Jsandbox."),
        (e.FilterApplied("input", "cards", True), "· The input was changed by the filter cards"),
        (e.FilterApplied("input", "cards", False), None),
        (
            e.AgentFinished("a", "", "", Usage(1200, 5, 0.0123), 2),
            "1,200 tokens in, 5 out · 2.0s · $0.0123",
        ),
        (e.AgentFinished("a", "", "", Usage(), 0.02), "20ms"),
        (e.RunFailed("a", "The caller prints this.", Usage(), 1), None),
        (Unknown(), None),
    ],
)
def test_an_event_that_stands_alone(log, event, expected):
    assert log(event) == ([expected] if expected else [])


def test_a_download_is_logged_in_tenths(log):
    lines = log(*(e.Progress("Downloading", n * 10**6, 10**9, "bytes") for n in range(1001)))
    assert lines == [f"Downloading {n}% of 1.0 GB" for n in range(0, 101, 10)]


def test_keys_are_not_logged(log, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789")
    assert log(*call("f", "ok", key="sk-0123456789"))[0] == '● f key="[redacted]"'


def test_a_log_imports_no_drawing_library():
    program = """
import sys
from arcli.core.events import *
from arcli.terminal.render.turn import TurnView
with TurnView(answer=False) as view:
    view.show(ToolStarted("1", "bash", {"command": "date"}))
    view.show(ToolFinished("1", "bash", {}, "Sunday", "ok", 1))
print(*{"rich", "markdown_it", "pygments"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"Sunday" in done.stderr
    assert done.stdout.strip() == b""
