"""A replay names the scripts, functions and models that are not as they were recorded."""

import json
import sys
from xml.etree import ElementTree

import pytest

from arcli.definitions import python_files
from tests.support.model_server import call
from tests.testing.test_replay import ASKING, MCP_SERVER, WHERE

SCRIPT = "skills/sums/scripts/add.py"


@pytest.fixture
def with_script(bench):
    bench.workspace.skill("sums")
    bench.write(SCRIPT, "from rounding import whole\nprint(whole(2.2 + 3))\n")
    bench.write("skills/sums/scripts/rounding.py", "whole = round\n")
    bench.write("skills/sums/scripts/unused.py", "print(1)\n")
    bench.write("agents/shop.yaml", "prompt: Help.\nskills: [sums]")
    bench.cases("cases: [{say: Add, expect: {contains: '5'}}]")
    return bench


ADDING = [call("load_skill", name="sums"), call("bash", command="python scripts/add.py"), "5"]


def test_a_broken_script_is_named_and_fails_when_asked_to(with_script):
    bench = with_script
    bench.record(*ADDING)
    assert "changed" not in bench.replay("--strict", "--run-tools")
    bench.write(SCRIPT, "raise SystemExit(3)")
    named = f"the script {SCRIPT} changed"
    output = bench.replay("--junit", "report.xml")
    assert named in output and "1 passed" in output and "--run-tools" in output
    assert named in ElementTree.parse("report.xml").find(".//system-out").text
    output = bench.replay("--strict", code=1)
    assert named in output and "1 stale" in output and "--record" in output
    output = bench.replay("--run-tools", code=1)
    assert named in output and "the result of bash changed" in output


def test_only_the_scripts_that_a_case_ran_count(with_script):
    bench = with_script
    bench.record(*ADDING)
    bench.write("skills/sums/scripts/unused.py", "print(2)\n")
    bench.write(SCRIPT, bench.read(SCRIPT).replace("\n", "\r\n").encode())
    bench.replay("--strict")
    bench.write("skills/sums/scripts/rounding.py", "whole = int\n")
    assert "scripts/rounding.py changed" in bench.replay("--strict", code=1)
    assert "changed" not in bench.replay("--strict", "--run-tools")


def test_a_projects_script_counts_unless_the_run_wrote_it(bench):
    bench.write("bin/my report.sh", "echo fine")
    bench.write("agents/shop.yaml", "prompt: Help.\nallowed_commands: [sh]\ntools: [write_file]")
    bench.cases("cases: [{say: Go, approve: true, expect: {contains: Done}}]")
    write = call("write_file", path="made.sh", content="echo made")
    report = call("bash", command="sh 'my report.sh'", cwd="bin")
    bench.record(write, call("bash", command="sh made.sh"), report, "Done")
    (bench.workspace / "made.sh").unlink()
    bench.replay("--strict")
    (bench.workspace / "bin/my report.sh").unlink()
    assert "the script bin/my report.sh was removed" in bench.replay("--strict", code=1)


TOOLS = '''
import carriers
from wording import polite, rude

ORDERS = {"7": "left"}
ORDERS["8"] = "lost"

def _status(order):
    return ORDERS[order]

def lookup(order: str) -> str:
    """Find an order."""
    return polite(f"{_status(order):>4} with {carriers.NAME}")

def refund(order: str, amount: int = 0) -> str:
    """Pay back."""
    return rude("Refunded.")
'''


@pytest.fixture
def with_function(bench, monkeypatch):
    # Each test has modules of these names, in a folder of its own.
    monkeypatch.setattr(sys, "path", list(sys.path))
    bench.shop()
    bench.write("agents/shop_tools.py", TOOLS)
    bench.write("agents/carriers.py", "NAME = 'DHL'")
    bench.write("agents/wording.py", "def polite(text): return text\ndef rude(text): return 1")
    bench.cases(WHERE)
    bench.record(call("lookup", order="7"), "With DHL.")
    yield bench
    bench.write("agents/carriers.py", "")
    python_files.forget_if_changed()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("shop_tools.py", "} with {", "} by {"),
        ("shop_tools.py", "ORDERS[order]", "ORDERS[order].upper()"),
        ("shop_tools.py", '"left"', '"came"'),
        ("shop_tools.py", '["8"]', '["7"]'),
        ("carriers.py", "DHL", "UPS"),
        ("wording.py", "return text", "return 1 / 0"),
    ],
)
def test_a_function_changes_with_the_code_that_it_uses(with_function, file, old, new):
    with_function.edit(f"agents/{file}", old, new)
    assert "the function agents/shop_tools.py:lookup changed" in with_function.replay()
    with_function.replay("--strict", code=1)
    assert "the result of lookup changed" in with_function.replay("--run-tools", code=1)


def test_layout_comments_and_other_functions_do_not_count(with_function):
    with_function.edit("agents/shop_tools.py", "Refunded.", "Paid.")
    with_function.edit("agents/shop_tools.py", "def _status", "# Why.\n\n\ndef _status")
    with_function.edit("agents/shop_tools.py", '"left"', "'left',")
    with_function.edit("agents/shop_tools.py", "import carriers", "import os, carriers")
    with_function.edit("agents/wording.py", "return 1", "return 2")
    with_function.replay("--strict")


def test_a_stubbed_function_neither_counts_nor_runs(bench):
    bench.shop()
    bench.cases("results: {lookup: Left.}" + WHERE)
    bench.record(call("lookup", order="7"), "With DHL.")
    bench.edit("agents/shop_tools.py", "DHL-77", "UPS")
    bench.replay("--strict")
    bench.replay("--run-tools")
    assert bench.ran == []


def test_the_function_of_an_agent_spec_tool_counts(bench):
    bench.shop()
    order = {"title": "order", "type": "string"}
    tool = {"component_type": "ServerTool", "id": "t", "name": "lookup", "inputs": [order]}
    model = {"component_type": "LlmConfig", "id": "m", "name": "m", "model_id": "default"}
    agent = {"component_type": "Agent", "agentspec_version": "26.3.1", "id": "a", "name": "a"}
    agent |= {"system_prompt": "Help.", "llm_config": model, "tools": [tool]}
    bench.write("agents/desk.json", json.dumps(agent))
    bench.cases("tools: agents/shop_tools.py" + WHERE, "desk")
    bench.record(call("lookup", order="7"), "With DHL.")
    bench.edit("agents/shop_tools.py", "DHL-77", "UPS")
    assert "shop_tools.py:lookup changed" in bench.replay("--strict", code=1)


def test_the_script_of_an_mcp_server_counts(bench):
    pytest.importorskip("mcp")
    from arcli.tools.mcp.server import close_servers

    bench.write("agents/server.py", MCP_SERVER)
    entry = f"{{mcp: {{command: {sys.executable}, args: [server.py]}}}}"
    bench.write("agents/shop.yaml", f"prompt: Help.\ntools: [{entry}]")
    bench.cases("cases: [{say: A, expect: {tools: [double]}}]")
    bench.record(call("double", n=2), "4")
    close_servers()
    bench.edit("agents/server.py", "2 * n", "3 * n")
    assert "the script agents/server.py changed" in bench.replay()
    assert "+6" in bench.replay("--run-tools", code=1)
    close_servers()


@pytest.mark.parametrize(
    ("file", "text", "now"),
    [
        ("agents/shop.yaml", "prompt: Help.\nmodel: openai/b", "openai/b"),
        ("arcli.yaml", "models: {fast: openai/c}", "openai/c"),
        ("agents/shop.yaml", "prompt: Help.\nmodel: {name: fast, seed: 1}", 'openai/a with {"seed'),
    ],
)
def test_another_model_is_named(bench, file, text, now):
    bench.write("arcli.yaml", "models: {fast: openai/a}")
    bench.write("agents/shop.yaml", "prompt: Help.\nmodel: fast")
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    bench.record("Yo")
    bench.write(file, text)
    assert f"the model changed from openai/a to {now}" in bench.replay()
    bench.replay("--strict", code=1)


def test_the_machines_own_model_is_no_change(bench, monkeypatch):
    bench.write("agents/shop.yaml", "prompt: Help.")
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    bench.record("Yo")
    monkeypatch.delenv("ARCLI_MODEL")
    bench.replay("--strict")
    bench.write("agents/shop.yaml", "prompt: Help.\nmodel: openai/scripted")
    bench.replay("--strict")


def test_run_tools_says_which_function_it_cannot_run(bench):
    bench.write("agents/shop.py", ASKING.replace(", filter_input=[guard]", ""))
    bench.cases("cases: [{say: Hi, expect: {tools: [consult]}}]")
    bench.record(call("consult", question="?"), "Advice.", "Done.")
    assert "agent behind it: consult" in bench.replay("--run-tools")


def save_as_test(bench, *replies, flags=()):
    bench.server.script(*replies)
    session = json.loads(bench.workspace.run("run", "shop", "Go", "--json", *flags).stdout)
    bench.arcli("sessions", "export", session["session"], "--format", "test", "--name", "saved")


def test_a_stored_session_runs_its_tools_and_knows_their_code(with_script):
    bench = with_script
    bench.shop("skills: [sums]")
    bench.edit("agents/shop_tools.py", '    status = Path("status.txt")', "    status = 1 / 0")
    save_as_test(bench, call("lookup", order="7"), *ADDING)
    bench.replay("saved", "--run-tools")
    assert bench.ran == ["lookup 7", "lookup 7"]
    bench.write(SCRIPT, "print(6)")
    assert SCRIPT in bench.replay("saved", "--strict", code=1)
    assert "+6" in bench.replay("saved", "--run-tools", code=1)


def test_run_tools_approves_nothing_that_the_case_does_not(bench):
    bench.write("agents/shop.yaml", "prompt: Help.\nask_commands: [touch]")
    save_as_test(bench, call("bash", command="touch made"), "Done.", flags=["--yes"])
    (bench.workspace / "made").unlink()
    assert "Add `approve: [bash]`" in bench.replay("--run-tools", code=1)
    assert not (bench.workspace / "made").exists()


@pytest.mark.parametrize("flags", [("--record", "--strict"), ("--live", "--run-tools")])
def test_the_flags_of_a_replay_need_one(bench, flags):
    assert "is for a replay" in bench.arcli("test", *flags, code=2)
