"""A recording holds what its author controls, and does not depend on arcli's wording."""

import shutil
from dataclasses import replace

import pytest

from arcli.definitions import assistant, loading
from arcli.runtime import calls as tool_calls
from arcli.runtime import plan, toolset
from arcli.testing.recording_file import read_recording
from tests.released.test_050593d import RELEASE
from tests.support.model_server import call, calls

AGENT = """
prompt: Help the shop.
instructions: [../NOTES.md]
skills: [tone]
tools: [shop_tools.py:lookup, read_file]
allowed_commands: [cat]
"""
CASES = """
run_tools: "*"
cases: [{say: Look around., load: [extra], approve: true, expect: {contains: Done}}]
"""
EVERY_KIND = calls(
    ("load_skill", {"name": "tone"}),
    ("load_skill", {"name": "absent"}),
    ("bash", {"command": "cat notes.txt"}),
    ("read_file", {"path": "notes.txt"}),
    ("read_file", {"path": "absent.txt"}),
    ("read_file", {}),
    ("lookup", {"order": "7"}),
    ("lookup", {"order": "broken"}),
)
TOOLS = '''
def lookup(order: str) -> str:
    """Find an order."""
    if order == "broken":
        raise ValueError("No such order.")
    return "Late."
'''


@pytest.fixture
def recorded(bench):
    bench.workspace.skill("tone", "Be brief.")
    bench.workspace.skill("extra", "Be kind.")
    bench.write("notes.txt", "7 is late\n")
    bench.write("NOTES.md", "Use metric units.")
    bench.write("agents/shop_tools.py", TOOLS)
    bench.write("agents/shop.yaml", AGENT)
    bench.cases(CASES, "assistant")
    bench.cases(CASES)
    bench.record(EVERY_KIND, "Done.", EVERY_KIND, "Done.")
    return bench


def reword_arcli(monkeypatch):
    """Mark each of arcli's texts, and give `assistant` one more tool. Gives the marks."""

    def mark(module, name, change):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: change(original(*a, **k)))

    def described(tool):
        parameters = {**tool.parameters, "description": "<schema>"}
        return replace(tool, description=f"{tool.description} <{tool.name}>", parameters=parameters)

    def with_remark(tool):
        def run(arguments, context):
            result = tool.run(arguments, context)
            bare = result.text if result.bare is None else result.bare
            return replace(result, text=f"<result>\n{result.text}", bare=bare)

        return replace(described(tool), run=run)

    def built_in(tools):
        clock = replace(tools["list_files"], name="tell_time", description="<added>")
        return {**tools, "read_file": with_remark(tools["read_file"]), "tell_time": clock}

    def failed(ending):
        return replace(ending, result=replace(ending.result, text=f"<error> {ending.result.text}"))

    mark(plan, "catalog", lambda text: text and f"<catalog>\n{text}")
    mark(plan, "skill_text", lambda text: f"<skill text>\n{text}")
    mark(toolset, "skill_tool", described)
    mark(toolset, "_shell_tools", lambda tools: [with_remark(tool) for tool in tools])
    mark(toolset, "built_in_tools", built_in)
    mark(tool_calls, "_failure", failed)
    monkeypatch.setattr(assistant, "_PROMPT", "<assistant>")
    mark(loading, "assistant", lambda agent: replace(agent, tools=(*agent.tools, "tell_time")))
    return [
        *("<catalog>", "<skill text>", "<load_skill>", "<bash>", "<read_file>", "<schema>"),
        *("<result>", "<error>", "<assistant>", "<added>"),
    ]


def test_format_2_passes_whatever_arcli_says(recorded, monkeypatch):
    marks = reword_arcli(monkeypatch)
    assert "2 passed" in recorded.replay("--strict")
    recorded.cases(CASES.replace('"*"', "[]"))
    assert "2 passed" in recorded.replay("--strict")

    recorded.server.requests.clear()
    recorded.record(EVERY_KIND, "Done.", EVERY_KIND, "Done.")
    assert [mark for mark in marks if mark not in str(recorded.server.requests)] == []
    monkeypatch.undo()
    monkeypatch.chdir(recorded.workspace.path)
    assert "2 passed" in recorded.replay("--run-tools")


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_format_1_passes_whatever_arcli_says(bench, monkeypatch, flags):
    shutil.copytree(RELEASE / "project", bench.workspace.path, dirs_exist_ok=True)
    reword_arcli(monkeypatch)
    output = bench.replay(*flags)
    assert "8 passed" in output
    assert ("--strict cannot check" in output) == bool(flags)


@pytest.mark.parametrize(
    ("file", "old", "new", "subject"),
    [
        ("agents/shop.yaml", "Help the", "Run the", "the prompt"),
        ("agents/shop.yaml", "Help the shop.", "$SKILLS Help the shop.", "the prompt"),
        ("agents/shop.yaml", "[cat]", "[cat, bc]", "the tools"),
        ("agents/shop.yaml", "read_file]", "read_file, edit_file]", "the tools"),
        ("agents/shop.yaml", "skills:", "output: {type: object}\nskills:", "the declared output"),
        ("NOTES.md", "metric", "imperial", "the `instructions` files"),
        ("agents/shop_tools.py", "Find an", "Seek an", "the tools"),
        ("agents/shop_tools.py", "Late.", "Lost.", "the result of lookup"),
        ("agents/shop_tools.py", "No such", "Never an", "the result of lookup"),
        ("skills/tone/SKILL.md", "Handles", "Minds", "the skill catalog"),
        ("skills/tone/SKILL.md", "Be brief.", "Be long.", "a skill"),
        ("skills/extra/SKILL.md", "Be kind.", "Be rude.", "a skill"),
        ("notes.txt", "late", "lost", "the result of bash and the result of read_file"),
        ("tests/shop.arcli.yaml", "say: Look around.", "name: Look around., say: Up", "the user's"),
    ],
)
def test_what_an_author_changes_is_still_stale(recorded, monkeypatch, file, old, new, subject):
    reword_arcli(monkeypatch)
    recorded.edit(file, old, new)
    (stale,) = [line for line in recorded.replay("shop", code=1).splitlines() if "stale: " in line]
    assert subject in stale


def test_a_file_added_to_a_loaded_skill_is_stale(recorded):
    recorded.write("skills/tone/references/more.md", "More.")
    assert "a skill changed" in recorded.replay("shop", code=1)


def test_a_case_of_format_1_keeps_it_when_another_is_recorded(bench):
    shutil.copytree(RELEASE / "project", bench.workspace.path, dirs_exist_ok=True)
    path = bench.workspace / "tests/clerk.recording.yaml"
    before = read_recording(path)
    bench.edit(
        "tests/clerk.arcli.yaml", "cases:\n", "cases:\n  - {say: New, expect: {tools: []}}\n"
    )
    bench.server.script("Hello.")
    bench.arcli("test", "clerk", "--record", "-k", "New")
    after = read_recording(path)
    assert (after.pop("New").format, after) == (2, before)
    assert {case.format for case in after.values()} == {1}
    assert "9 passed" in bench.replay()


def test_an_agent_without_a_prompt_has_its_first_message_checked(bench):
    bench.write("agents/shop.py", "from arcli import Agent\nshop = Agent(name='shop', prompt='')")
    bench.cases("cases: [{name: A, say: One, expect: {contains: Yo}}]")
    bench.record("Yo")
    bench.edit("tests/shop.arcli.yaml", "One", "Two")
    assert "+Two" in bench.replay(code=1)


def test_a_change_to_an_early_message_is_noticed_in_a_later_turn(bench):
    prompt = "def prompt(ctx):\n    ctx.map_history(str.upper)\n    return 'Help.'\n"
    agent = "shop = Agent(name='shop', prompt=prompt)"
    bench.write("agents/shop.py", f"from arcli import Agent\n{prompt}{agent}")
    bench.cases("cases: [{turns: [one, two], expect: {contains: Yo}}]")
    bench.record(call("absent"), "yo", "Yo")
    bench.replay()
    bench.edit("agents/shop.py", "str.upper", "str.title")
    assert "+One" in bench.replay(code=1)
