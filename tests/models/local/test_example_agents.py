"""The commands that the example skills show, run as a model would run them."""

import re
import shutil
from datetime import date, timedelta

import pytest

from arcli import ToolFinished, load_agent
from tests.support.model_server import call, calls, text
from tests.support.workspace import REPOSITORY


def results(server, agent, skill, commands):
    server.script(
        call("load_skill", name=skill),
        calls(*(("bash", {"command": command}) for command in commands)),
        text("Done."),
    )
    events = load_agent(REPOSITORY / "agents" / f"{agent}.yaml").stream("Go")
    finished = [event for event in events if isinstance(event, ToolFinished)]
    return [event.result.splitlines()[-1] for event in finished[1:]]


def shown(skill):
    instructions = (REPOSITORY / "skills" / skill / "SKILL.md").read_text()
    return re.findall(r"^(?:echo|python3) .*", instructions, re.MULTILINE)


@pytest.mark.skipif(not shutil.which("bc"), reason="needs bc")
def test_math(server, workspace):
    printed = results(server, "math", "math-calculator", shown("math-calculator"))
    assert printed == ["168", "1024", "2", "3.142857", "1.414213", "12.000000"]


def test_dates(server, workspace):
    before = date.today()
    *fixed, relative = results(server, "dates", "date-calculator", shown("date-calculator"))
    assert fixed == ["2026-07-04 is a Saturday", "299 days", "2025-04-15"]
    assert before <= date.fromisoformat(relative) + timedelta(days=10) <= date.today()


def test_impossible_dates_are_explained(server, workspace):
    commands = [
        f"python3 scripts/dates.py {x}" for x in ("weekday 2023-02-30", "add today 9999999")
    ]
    unreal, far = results(server, "dates", "date-calculator", commands)
    assert "2023-02-30 is not a real date" in unreal
    assert "outside the years" in far
