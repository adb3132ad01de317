"""What the author and the model learn of a tool that raises, hangs or is called in circles."""

import logging
import os
import signal
import subprocess
import threading

import pytest

from arcli import Agent, AgentFailed, ToolError
from arcli.testing import ScriptedModel, call
from tests.support import model_server
from tests.support.processes import eventually
from tests.support.workspace import ARCLI

BROKEN = "def lookup() -> str:\n    return {}['k']\n"
SPINNING = """
    import pathlib, re

    def spin() -> str:
        pathlib.Path("started").touch()
        return str(re.match("(a+)+$", "a" * 60 + "b"))

    def indirect() -> str:
        return spin()
"""


def result_of(function, **fields):
    model = ScriptedModel(call(function.__name__), lambda request: request.messages[-1].content)
    return Agent(prompt="p", tools=[function], model=model, **fields).ask("Go")


def test_the_logger_gets_the_traceback_without_keys_and_the_model_does_not(workspace, caplog):
    os.environ["SHOP_API_KEY"] = "sk-shop-0123456789"

    def lookup() -> str:
        raise KeyError(os.environ["SHOP_API_KEY"])

    assert result_of(lookup) == "The tool failed: KeyError: '[redacted]'"
    (record,) = caplog.records
    assert (record.name, record.levelno) == ("arcli", logging.ERROR)
    assert "in lookup" in caplog.text
    assert "sk-shop" not in caplog.text


def test_a_tool_error_is_no_bug(workspace, caplog):
    def lookup() -> str:
        raise ToolError("No such order.")

    assert "No such order." in result_of(lookup)
    assert caplog.records == []


@pytest.fixture
def broken(workspace, server):
    workspace.write("agents/code.py", BROKEN)
    workspace.write("agents/a.yaml", "prompt: p\ntools: [code.py:lookup]")
    server.script(*[model_server.call("lookup"), "Sorry."] * 2)
    return workspace


def test_debug_shows_the_traceback(broken):
    assert "line 2" not in broken.run("run", "a", "Go").stderr
    assert "line 2, in lookup" in " ".join(broken.run("run", "a", "Go", "--debug").stderr.split())


def test_last_shows_the_traceback(broken):
    done = subprocess.run(
        [*ARCLI, "chat", "a"], input="Go\n/last\n", capture_output=True, text=True, check=True
    )
    assert "line 2, in lookup" in done.stderr


def test_the_agents_tool_timeout_holds(workspace):
    never = threading.Event()

    def hang() -> None:
        never.wait(60)

    assert "gave no result within 0.05 s" in result_of(hang, tool_timeout=0.05)
    never.set()


def test_a_regular_expression_that_backtracks_times_out(workspace, server):
    workspace.write("agents/code.py", SPINNING)
    workspace.write("agents/a.yaml", "prompt: p\ntools: [code.py:spin]\ntool_timeout: 1s")
    server.script(model_server.call("spin"), lambda request: request["messages"][-1]["content"])
    assert "gave no result within 1 s" in workspace.run("run", "a", "Go").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_arcli_even_while_a_thread_holds_the_interpreter(workspace, server, number):
    workspace.write("agents/code.py", SPINNING)
    workspace.write("agents/a.yaml", "prompt: p\ntools: [code.py:indirect]\ntool_timeout: 1h")
    server.script(model_server.call("indirect"))
    command = [*ARCLI, "run", "a", "Go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            eventually((workspace / "started").exists)
            threading.Event().wait(0.5)
            process.send_signal(number)
            assert b"a tool is stuck" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_a_model_that_repeats_a_call_is_told_and_the_error_says_so(workspace):
    def note() -> str:
        return "Noted."

    model = ScriptedModel(*[call("note")] * 6)
    with pytest.raises(AgentFailed, match="same call of `note` 6 times"):
        Agent(prompt="p", tools=[note], model=model, max_rounds=6).ask("Go")
    told = ["same call" in m.content for m in model.requests[-1].messages if m.role == "tool"]
    assert told == [False, False, True, True, True]


def test_a_call_whose_result_changes_is_no_repeat(workspace):
    counter = iter(range(9))

    def poll() -> int:
        return next(counter)

    model = ScriptedModel(*[call("poll")] * 5, "Done.")
    Agent(prompt="p", tools=[poll], model=model).ask("Go")
    assert "same call" not in str(model.requests[-1].messages)
