"""Recording and replaying through the real command, loop and tools."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from arcli.testing.outcomes import rebuild_exception
from arcli.testing.recording_file import read_recording
from arcli.testing.staleness import Stale, compare
from tests.support.model_server import call, calls, failure, text
from tests.support.workspace import REPOSITORY
from tests.terminal.test_batch import PRICED

RECORDING = "tests/shop.recording.yaml"
WHERE = """
cases:
  - say: Where is 7?
    expect: {tools: [lookup], contains: DHL}
"""


@pytest.fixture
def recorded(bench):
    bench.shop()
    bench.cases(WHERE)
    bench.record(call("lookup", order="7"), "With DHL.")
    return bench


def test_a_replay_calls_no_model_and_runs_no_tool(recorded):
    assert "1 passed" in recorded.replay()
    assert recorded.ran == ["lookup 7"]


def test_a_replay_needs_no_key_model_code_or_user_config(recorded, home):
    (home / ".config/arcli").mkdir(parents=True)
    (home / ".config/arcli/arcli.yaml").write_text("model: [broken")
    recorded.edit("agents/shop.yaml", "prompt:", "model: anthropic/another\nprompt:")
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "ARCLI_"))}
    command = [sys.executable, "-X", "importtime", "-m", "arcli", "test"]
    done = subprocess.run(command, env=clean, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "arcli.testing.replayer" in done.stderr
    assert not any(name in done.stderr for name in ("arcli.models", "litellm", "httpx"))


def test_recording_the_same_replies_again_changes_nothing(recorded):
    before = recorded.read(RECORDING)
    recorded.record(call("lookup", order="7"), "With DHL.")
    assert recorded.read(RECORDING) == before


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (
            "agents/shop.yaml",
            "Help the",
            "Run the",
            ["prompt", "-Help the shop.", "+Run the shop."],
        ),
        ("agents/shop_tools.py", "amount: int", "amount: float", ["+refund: ", "type: number"]),
        ("agents/shop_tools.py", "Find an", "Seek an", ["the tools", "+lookup: description: Seek"]),
        ("agents/shop.yaml", "prompt:", "output: {type: object}\nprompt:", ["declared output"]),
    ],
)
def test_a_change_makes_the_case_stale(recorded, file, old, new, said):
    recorded.edit(file, old, new)
    output = recorded.replay(code=1)
    for words in (*said, "stale", "arcli test tests/shop.arcli.yaml --record"):
        assert words in output


def test_on_fail_cannot_hide_staleness(recorded):
    recorded.edit("agents/shop.yaml", "Help the shop.", "Other.\non_fail: {reply: DHL}")
    assert "1 stale" in recorded.replay(code=1)


def test_a_long_line_is_shown_where_it_changed(bench):
    bench.write("agents/shop.yaml", f"prompt: {'word ' * 500}old{' word' * 500}")
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    bench.record("Yo")
    bench.edit("agents/shop.yaml", "old", "new")
    output = bench.replay(code=1)
    assert "word old word" in output and "word new word" in output and len(output) < 900


def test_skills_are_read_afresh(bench):
    bench.workspace.skill("tone", "Be brief.")
    bench.write("agents/shop.yaml", "prompt: Help.\nskills: [tone]")
    bench.cases("cases: [{say: Hi, expect: {skills: [tone]}}]")
    bench.record(call("load_skill", name="tone"), "Yo")
    bench.replay()
    bench.edit("skills/tone/SKILL.md", "brief", "long")
    output = bench.replay(code=1)
    assert "a skill changed" in output and "+Be long." in output


def test_run_tools_runs_them_and_notices_another_result(recorded):
    recorded.cases("run_tools: [lookup]" + WHERE)
    recorded.replay()
    assert len(recorded.ran) == 2
    recorded.write("status.txt", "Lost.")
    output = recorded.replay(code=1)
    assert "the result of lookup changed" in output and "+Lost." in output


def test_ignore_masks_text_that_changes(recorded):
    recorded.cases("run_tools: [lookup]\nignore: ['DHL-\\d+']" + WHERE)
    recorded.write("status.txt", "Order 7 left with DHL-1234.")
    recorded.replay()


@pytest.mark.parametrize("pattern", [r"\d*", "system|name"])
def test_ignore_leaves_the_recordings_own_words_alone(recorded, pattern):
    recorded.cases(f"ignore: '{pattern}'" + WHERE)
    recorded.edit("agents/shop.yaml", "Help", "Mind")
    recorded.edit("agents/shop_tools.py", "Find an", "Seek an")
    output = recorded.replay(code=1)
    assert "+Mind the shop." in output and "+lookup: description: Seek" in output


def test_a_folder_written_out_is_alike_but_another_in_the_project_is_not():
    recorded = [{"system": "Read <arcli:root>/a.txt"}]
    for same in ("/home/ann/shop", "<arcli:home>/shop"):
        compare(recorded, [{"system": f"Read {same}/a.txt"}])
    with pytest.raises(Stale):
        compare(recorded, [{"system": "Read <arcli:root>/old/a.txt"}])


def test_cutting_a_long_result_leaves_no_half_of_a_key(bench):
    key = os.environ["OPENAI_API_KEY"]
    bench.shop("max_result_chars: 1000")
    bench.write("status.txt", "." * 450 + key + "." * 2000)
    bench.cases(WHERE)
    bench.record(call("lookup", order="7"), "DHL")
    assert key[:12] not in bench.read(RECORDING) + str(bench.server.requests)


def test_missing_recordings_and_empty_expectations_fail(bench):
    bench.shop()
    bench.cases("cases: [{say: One, expect: {contains: x}}, {say: Two}, {say: No, expect: {}}]")
    output = bench.replay(code=1)
    assert "--record -k One" in output and output.count("expects nothing") == 2


def test_a_failed_recording_keeps_the_good_one(recorded):
    good = read_recording(recorded.workspace / RECORDING)["Where is 7?"]
    assert "was kept" in recorded.record("No idea.", code=1)
    assert "Bad key" in recorded.record(failure(401, "Bad key"), code=1)
    recorded.edit("tests/shop.arcli.yaml", "- say", "- name: renamed\n    say")
    recorded.record("No idea.", code=1)
    assert read_recording(recorded.workspace / RECORDING)["Where is 7?"] == good
    recorded.record(call("lookup", order="7"), "With DHL.")
    assert "name: Where" not in recorded.read(RECORDING)


def test_an_outage_that_on_fail_covers_is_not_recorded_by_accident(bench):
    bench.shop("on_fail: {reply: Later.}")
    bench.cases("cases: [{say: Hi, expect: {no_tools: [refund]}}]")
    assert "1 with errors" in bench.record(failure(400), code=1)
    assert not (bench.workspace / RECORDING).exists()
    bench.cases("cases: [{say: Hi, expect: {contains: Later}}]")
    bench.record(failure(400))
    bench.replay()


def test_an_outage_is_not_the_failure_that_a_case_expects(bench):
    bench.shop()
    bench.cases("cases: [{say: Hi, expect: {fails: true}}]")
    assert "1 with errors" in bench.record(failure(401), code=1)


def test_what_was_recorded_before_ctrl_c_is_kept(bench):
    bench.shop()
    bench.edit("agents/shop_tools.py", '"""Find an order."""', "raise KeyboardInterrupt")
    bench.cases("cases: [{say: A, expect: {contains: a}}, {say: B, expect: {contains: b}}]")
    bench.record("a", call("lookup", order="7"), code=130)
    assert "1 passed, 1 not recorded" in bench.replay(code=1)


def test_recording_one_case_leaves_the_others(recorded):
    recorded.cases(WHERE + "  - {say: Hello, expect: {contains: Yo}}")
    recorded.server.script("Yo")
    recorded.arcli("test", "shop", "--record", "-k", "hello")
    assert "2 passed" in recorded.replay()


def test_a_recording_is_valid_elsewhere_and_holds_no_key(bench, home, tmp_path, monkeypatch):
    folder = bench.workspace.skill("notes").parent
    bench.write("skills/notes/a.txt", "A")
    bench.workspace.skill("far", under="../outside")
    key = os.environ["OPENAI_API_KEY"]
    agent = "prompt: Help.\nskills: [notes, '${far}']\nallowed_commands: [cat, pwd]"
    bench.write("agents/shop.yaml", agent.replace("${far}", str(tmp_path / "outside/far")))
    bench.cases(f"""
        run_tools: [bash]
        cases: [{{say: "Not {home}/x", expect: {{tools: [bash], contains: Done}}}}]
    """)
    loads = calls(("load_skill", {"name": "notes"}), ("load_skill", {"name": "far"}))
    bench.record(loads, call("bash", command=f"cat {folder}/a.txt; pwd"), f"Done {key} {folder}")
    recording = bench.read(RECORDING)
    assert not any(str(each) in recording for each in (tmp_path, home, key, "call_"))

    moved = tmp_path / "a longer name"
    bench.workspace.path.rename(tmp_path / "moved")
    (tmp_path / "outside").rename(moved)
    bench.workspace.path = tmp_path / "moved"
    bench.edit("agents/shop.yaml", "outside", "a longer name")
    for file in bench.workspace.path.rglob("*.*"):
        if file.suffix in (".yaml", ".md"):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("HOME", str(tmp_path / "another-home"))
    monkeypatch.chdir(tmp_path)
    bench.replay("moved/tests")


def test_home_skills_are_ignored(bench, home):
    bench.workspace.skill("mine", under=home / ".claude/skills")
    bench.workspace.skill("ours")
    bench.cases("cases: [{say: Hi, expect: {skills: []}}]", "assistant")
    bench.record("Yo")
    prompt = bench.server.requests[0]["messages"][0]["content"]
    assert "ours" in prompt and "mine" not in prompt


def test_approvals_are_denied_unless_listed(bench):
    bench.shop()
    bench.cases("""
        cases:
          - {say: Refund 1, expect: {refused: [refund]}}
          - {say: Refund 2, approve: [refund], expect: {tools: [refund], refused: false}}
    """)
    bench.record(call("refund", order="1"), "No.", call("refund", order="2"), "Yes.")
    bench.replay()
    assert bench.ran == ["refund 2"]
    bench.edit("agents/shop.yaml", "confirm: true", "confirm: false")
    assert "runs refund" in bench.replay(code=1)
    assert bench.ran == ["refund 2"]


def test_commands_replay_with_their_refusals_and_approvals(bench):
    bench.write("agents/shop.yaml", "prompt: Help.\nask_commands: [touch]")
    bench.cases("cases: [{say: Go, approve: bash, expect: {refused: true, tools: [bash, bash]}}]")
    bench.record(call("bash", command="ls"), call("bash", command="touch made"), "Done")
    (bench.workspace / "made").unlink()
    bench.replay()
    assert not (bench.workspace / "made").exists()
    bench.edit("tests/shop.arcli.yaml", "approve: bash, ", "")
    assert "approval of bash was granted" in bench.replay(code=1)


def test_given_results_stand_in_for_the_tool(bench):
    bench.shop()
    bench.cases("""
        results: {lookup: {status: lost}}
        cases:
          - {say: One, expect: {tools: [lookup]}}
          - say: Two
            results:
              - {tool: lookup, with: {order: "2"}, error: Down.}
              - {tool: lookup, with: {order: "2"}, result: Up.}
            expect: {tools: [lookup]}
    """)
    again = [call("lookup", order="2") for _ in range(3)]
    bench.record(call("lookup", order="1"), "A", *again, call("lookup", order="3"), "B")
    results = [m["content"] for m in bench.server.requests[-1]["messages"] if m["role"] == "tool"]
    assert results == ["The tool failed: Down.", "Up.", "Up.", '{"status": "lost"}']
    bench.replay()
    assert bench.ran == []
    bench.edit("tests/shop.arcli.yaml", "Up.", "Sideways.")
    assert "+Sideways." in bench.replay(code=1)


def test_one_result_needs_no_list(bench):
    bench.shop()
    bench.cases("results: {tool: lookup, with: {order: 7}, result: Given.}" + WHERE)
    bench.record(call("lookup", order="7"), "DHL")
    assert bench.ran == [] and bench.server.requests[-1]["messages"][-1]["content"] == "Given."


def test_a_misspelt_result_does_not_run_the_real_tool(bench):
    bench.shop()
    bench.cases("results: {look_up: x}" + WHERE)
    assert "Did you mean `lookup`?" in bench.record(call("lookup", order="7"), code=1)
    assert bench.ran == []


def test_nor_does_it_within_an_agent_that_is_a_tool(bench):
    bench.shop()
    bench.write("agents/boss.yaml", "prompt: Lead.\ntools: [{agent: shop}]")
    bench.cases("results: {look_up: x}" + WHERE, "boss")
    replies = call("shop", message="7?"), call("lookup", order="7")
    assert "Did you mean `lookup`?" in bench.record(*replies, code=1)
    assert bench.ran == []


def test_bad_calls_and_long_results_replay(bench):
    bench.shop("max_result_chars: 1000")
    bench.write("status.txt", f"{bench.workspace.path}/x " * 300)
    bench.cases(WHERE)
    bad = calls(("lookup", {}), ("lookup", "{oops"), ("nothing", {}), ("refund", {"x": 1}))
    bench.record(bad, call("lookup", order="7"), "DHL")
    bench.replay()
    bench.cases("run_tools: [lookup]" + WHERE)
    bench.replay()


def test_typed_output_replays_with_its_repairs(bench):
    bench.shop("output: {type: object, properties: {n: {type: integer}}, required: [n]}")
    bench.cases("cases: [{turns: [One, Two], expect: {output: {n: 2}, max_rounds: 3}}]")
    bench.record("nonsense", '{ "n" : 1 }', '{"n": 2}')
    bench.replay()


def test_an_agent_as_a_tool_is_checked_too(bench):
    bench.shop("limit: {requests: 1, per: 1h, wait: 0}")
    bench.write("agents/boss.yaml", "prompt: Lead.\ntools: [{agent: shop}]")
    bench.cases("cases: [{turns: [A, B], expect: {tools: [lookup, shop, shop]}}]", "boss")
    ask = call("shop", message="7?")
    bench.record(ask, call("lookup", order="7"), "Left.", "It left.", ask, "Same.", "Same.")
    bench.replay()
    assert bench.ran == ["lookup 7"]
    bench.edit("agents/shop.yaml", "Help", "Mind")
    assert "+Mind the shop." in bench.replay(code=1)


ASKING = '''
from arcli import Agent, Context

inner = Agent(name="inner", prompt="Judge.")

def guard(text, ctx):
    if ctx.ask_agent(inner, text) == "bad" or inner.ask("Sure?") == "no":
        ctx.break_with("I cannot help.")
    return text

def consult(question: str, ctx: Context) -> str:
    """Ask around."""
    return ctx.ask_agent(inner, question)

shop = Agent(name="shop", prompt="Help.", tools=[consult], filter_input=[guard])
'''


@pytest.mark.parametrize("run_tools", ["[]", "[consult]"])
def test_agents_that_code_asks_replay(bench, run_tools):
    bench.write("agents/shop.py", ASKING)
    bench.cases(f"""
        run_tools: {run_tools}
        cases:
          - {{say: Bad, expect: {{refused: true, contains: cannot}}}}
          - {{say: Good, expect: {{tools: [consult], max_tokens: 75}}}}
    """)
    bench.record("bad", "fine", "yes", call("consult", question="?"), "Advice.", "Done.")
    bench.replay()
    bench.edit("tests/shop.arcli.yaml", "75", "74")
    assert "actual:   75" in bench.replay(code=1)


def test_the_tools_behind_a_replayed_function_take_results_but_no_checks(bench):
    bench.shop()
    own = "from shop_tools import lookup\n\ndef lookups() -> str:\n    return 'real'\n"
    asking = ASKING.replace('"Judge."', '"Judge.", tools=[lookup, lookups]')
    bench.write("agents/desk.py", own + asking.replace(", filter_input=[guard]", ""))
    case = "results: {lookups: x}\ncases: [{say: Hi, expect: {no_tools: lookup}}]"
    bench.write("tests/desk.arcli.yaml", f"agent: agents/desk.py:shop\n{case}")
    replies = call("consult", question="?"), call("lookup", order="7"), "Advice.", "Done."
    assert "rules nothing out" in bench.record(*replies, code=1)
    assert "rules nothing out" in bench.replay(code=1)


RAISING = '''
from arcli import Agent, Context

class Declined(LookupError):
    def __init__(self, code, bank):
        super().__init__(f"{bank} said {code}")

def act(how: str, ctx: Context) -> str:
    """Act."""
    open("ran.log", "a").write(how + "\\n")
    if how == "break":
        ctx.break_with("Broke off.")
    if how == "retry":
        ctx.retry("too soon", {"wait": 5})
    raise Declined(51, "Bank") if how == "decline" else KeyError("k")

def prompt(ctx):
    return f"Help. {ctx.attempt}"

def recover(error, ctx):
    return f"Sorry: {error}" if isinstance(error, Declined) else None

shop = Agent(name="shop", prompt=prompt, tools=[act], on_tool_error="fail", on_fail=recover)
'''


def test_tools_that_raise_break_or_retry_replay(bench):
    bench.write("agents/shop.py", RAISING)
    bench.cases("""
        cases:
          - {say: A, expect: {contains: "Sorry: Bank said 51"}}
          - {say: B, expect: {fails: "KeyError: 'k'"}}
          - {say: C, expect: {contains: Broke off}}
          - {say: D, expect: {contains: Second}}
    """)
    bench.record(*(call("act", how=how) for how in ("decline", "key", "break", "retry")), "Second")
    bench.replay()
    assert len(bench.ran) == 4


def test_compaction_replays_whatever_the_model(bench):
    bench.write("agents/shop.yaml", "prompt: Help.\nmodel: {context_window: 1000}")
    bench.cases(f"cases: [{{turns: {list('ABCDEF')}, expect: {{contains: word}}}}]")
    bench.server.fallback = lambda request: (
        "Gist."
        if "Summarise" in request["messages"][0]["content"]
        else text("word " * 250, size=999)
    )
    bench.record()
    assert "Gist." in bench.read(RECORDING)
    bench.write("agents/shop.yaml", "prompt: Help.")
    bench.replay()


def test_a_refused_long_request_replays(bench):
    bench.shop()
    bench.cases("cases: [{turns: [A, B], expect: {contains: Second}}]")
    too_long = failure(400, "This model's maximum context length is 10 tokens.")
    bench.record("word " * 100, too_long, "Gist.", "Second")
    bench.replay()


def test_recordings_grow_linearly(bench):
    bench.write("agents/shop.yaml", "prompt: Inner.")
    bench.write("agents/boss.yaml", "prompt: Lead.\ntools: [{agent: shop}]")
    sizes = []
    for turns in (10, 40):
        bench.cases(f"cases: [{{turns: {['Go'] * turns}, expect: {{contains: Done}}}}]", "boss")
        bench.record(*[call("shop", message="?"), "Inner answer.", "Done."] * turns)
        bench.replay()
        sizes.append(len(bench.read("tests/boss.recording.yaml")))
    assert sizes[1] < 4 * sizes[0]


def test_an_mcp_server_starts_only_if_run_tools_names_its_tool(bench):
    pytest.importorskip("mcp")
    from arcli.tools.mcp.server import close_servers

    bench.write("agents/server.py", MCP_SERVER)
    entry = f"{{mcp: {{command: {sys.executable}, args: [server.py]}}}}"
    bench.write("agents/shop.yaml", f"prompt: Help.\ntools: [{entry}]")
    case = "cases: [{turns: [A, B], expect: {tools: [double]}}]"
    bench.cases(case)
    bench.record(call("double", n="x"), call("double", n=2), "4", "Bye")
    close_servers()
    bench.replay()
    assert bench.read("agents/started") == "x"
    bench.cases(f"run_tools: [double]\n{case}")
    bench.replay()
    close_servers()
    assert bench.read("agents/started") == "xx"
    bench.cases(case)
    bench.edit("agents/shop.yaml", "]}}", "]}, confirm: true}")
    assert "the tools changed" in bench.replay(code=1)


MCP_SERVER = '''
from mcp.server.mcpserver import MCPServer

open("started", "a").write("x")
server = MCPServer("numbers")

@server.tool()
def double(n: int) -> int:
    """Double it."""
    return 2 * n

server.run()
'''


def test_declared_tools_replay_without_their_database(bench):
    shutil.copy(REPOSITORY / "agents/order-support/postgres.yaml", bench.write("agents/shop.yaml"))
    bench.cases("results: {lookup_order: Left.}\ncases: [{say: Hi, expect: {contains: Left}}]")
    bench.record(call("lookup_order", order_id="1"), "Left.")
    bench.replay()
    bench.edit("agents/shop.yaml", "Says what was ordered", "Tells what was ordered")
    assert "the tools changed" in bench.replay(code=1)


def test_a_newer_recording_is_refused_and_left_alone(recorded):
    recorded.edit(RECORDING, "format: 2", "format: 3")
    assert "Upgrade arcli" in recorded.replay(code=1)
    assert "Upgrade arcli" in recorded.record(code=1)
    assert "format: 3" in recorded.read(RECORDING)


@pytest.mark.parametrize(
    ("old", "new"),
    [("- ran:", "- run:"), ("tokens: 15", "request: 1-99"), ("cases:", "<<<<<<< HEAD\ncases:")],
)
def test_a_damaged_recording_is_reported_and_can_be_made_again(recorded, old, new):
    recorded.edit(RECORDING, old, new)
    assert f"{RECORDING}:" in recorded.replay(code=1)
    recorded.record(call("lookup", order="7"), "With DHL.")
    recorded.replay()


def test_recording_one_case_does_not_replace_a_damaged_file(recorded):
    recorded.cases(WHERE + "  - {say: Hello, expect: {contains: Yo}}")
    recorded.edit(RECORDING, "cases:", "<<<<<<< HEAD\ncases:")
    recorded.server.script("Yo")
    assert f"{RECORDING}:" in recorded.arcli("test", "--record", "-k", "hello", code=1)
    assert "With DHL." in recorded.read(RECORDING)


def test_a_built_in_error_comes_back_as_itself_and_not_as_a_namesake():
    namesake = type("LookupError", (Exception,), {})
    error = rebuild_exception(["LookupError"], "gone")
    assert (isinstance(error, LookupError), isinstance(error, namesake)) == (True, False)


def test_a_version_1_recording_replays(bench):
    assert "4 passed" in bench.replay(Path(__file__).parent / "version-1/tests")


def test_max_cost_stops_a_replay_where_it_stopped_the_recording(bench):
    bench.write("agents/shop.py", PRICED)
    bench.cases("cases: [{say: dear, expect: {fails: max_cost}}]")
    bench.record()
    bench.replay()
    bench.edit("agents/shop.py", "max_cost=0.01", "max_cost=1")
    assert "the agent now asks the model" in bench.replay(code=1)
