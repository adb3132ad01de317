"""`arcli skills test`."""

import json

import pytest

from tests.support.model_server import call, failure

QUERIES = "skills/dates/evals/eval_queries.json"


@pytest.fixture
def bench(bench):
    bench.workspace.skill("dates", "SECRET BODY")
    bench.workspace.skill("math")
    return bench


def load(name):
    return call("load_skill", name=name)


def measure(bench, queries, *flags, code):
    rows = [{"query": text, "should_trigger": wanted} for text, wanted in queries.items()]
    bench.write(QUERIES, json.dumps(rows))
    output = bench.arcli("skills", "test", "dates", *flags, code=code)
    return json.loads(bench.stdout) if "--json" in flags else output


def by_query(bench, **scripts):
    """Each query's replies, by round."""

    def reply(request):
        messages = request["messages"]
        rounds = sum(message["role"] == "assistant" for message in messages)
        return [*scripts[messages[1]["content"]], "Done."][rounds]

    bench.server.fallback = reply


def test_rates_precision_recall_and_rivals(bench, home):
    bench.workspace.skill("private", under=home / ".claude/skills")
    by_query(bench, hit=[load("dates")], lost=[load("math")], wrong=[load("dates")], quiet=[])
    queries = {"hit": True, "lost": True, "wrong": False, "quiet": False}
    report = measure(bench, queries, "--json", code=1)
    found = [(q["status"], q["trigger_rate"], q["picked_instead"]) for q in report["queries"]]
    assert found == [
        ("passed", 1, {}),
        ("failed", 0, {"math": 3}),
        ("failed", 1, {}),
        ("passed", 0, {}),
    ]
    assert (report["precision"], report["recall"]) == (0.5, 0.5)
    assert report["competing_skills"] == ["math"]
    sent = json.dumps(bench.server.requests)
    assert "<name>math</name>" in sent and "SECRET BODY" not in sent and "private" not in sent
    output = measure(bench, queries, code=1)
    assert "math (3)" in output and "2/4 passed · precision 50% · recall 50%" in output


def test_a_late_load_counts_and_nothing_is_executed(bench):
    write = call("write_file", path="written", content="x")
    by_query(bench, late=[call("bash", command="touch made"), write, load("math"), load("dates")])
    assert "1/1 passed" in measure(bench, {"late": True}, code=0)
    assert not {"made", "written"} & {each.name for each in bench.workspace.path.iterdir()}
    assert len(bench.server.requests) == 12


def test_a_model_that_never_stops_is_a_miss(bench):
    bench.server.fallback = lambda request: call("list_files")
    report = measure(bench, {"busy": False}, "--json", "--runs", 1, code=0)
    assert report["errors"] == 0 and len(bench.server.requests) == 4


def test_errors_are_not_misses(bench):
    bench.server.script(failure(400), failure(400), failure(400), load("dates"))
    report = measure(bench, {"a": False, "b": True}, "--json", "--runs", 2, "-j", 1, code=1)
    found = [(q["status"], q["trigger_rate"], len(q["errors"])) for q in report["queries"]]
    assert found == [("error", None, 2), ("passed", 1, 1)]


@pytest.mark.parametrize("wanted", [True, False])
def test_one_half_is_on_neither_side(bench, wanted):
    bench.server.script(load("dates"), "No.")
    assert "1/2 50%" in measure(bench, {"a": wanted}, "--runs", 2, code=1)


def test_an_agent_brings_its_own_prompt_and_skills(bench):
    bench.shop("skills: [dates]\nskill_tool: activate_skill")
    by_query(bench, a=[call("refund", order="1"), call("activate_skill", name="dates")])
    assert "among 0 other skills" in measure(bench, {"a": True}, "--agent", "shop", code=0)
    assert bench.server.requests[0]["messages"][0]["content"].startswith("Help the shop.")
    assert bench.ran == []
    assert "offers no skill" in bench.arcli("skills", "test", "math", "--agent", "shop", code=2)


def test_an_agent_gets_its_inputs_and_extra_tools(bench):
    bench.shop()
    agent = "prompt: '{{a}} {{b}}'\ninputs: {a: integer, b: integer}\nskills: [dates]"
    bench.write("agents/shop.yaml", agent)
    by_query(bench, q=[call("lookup", order="1"), load("dates")])
    flags = "--agent", "shop", "-i", "a=1", "-i", "b=2", "--tools", "agents/shop_tools.py"
    measure(bench, {"q": True}, *flags, code=0)
    first = bench.server.requests[0]
    assert first["messages"][0]["content"].startswith("1 2") and "refund" in str(first["tools"])
    assert bench.ran == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[]", "at least one query"),
        ('[{"query": "a"}]', "`should_trigger` is missing"),
        ('[\n{"query": "a", "should_trigger": "maybe"}]', "eval_queries.json:2:"),
        ('[{"query": " ", "should_trigger": true}]', "is empty"),
        ('["a"]', "must be a mapping"),
        ("[null]", "`query` is missing"),
    ],
)
def test_a_bad_queries_file_is_reported(bench, content, words):
    bench.write(QUERIES, content)
    assert words in bench.arcli("skills", "test", "dates", code=2)


def test_what_is_missing_is_named(bench, monkeypatch):
    assert QUERIES in bench.arcli("skills", "test", "dates", code=2)
    assert "Did you mean `dates`?" in bench.arcli("skills", "test", "date", code=2)
    monkeypatch.delenv("ARCLI_MODEL")
    assert "No model is set" in measure(bench, {"a": True}, code=2)


def test_a_new_skill_can_be_measured_at_once(bench):
    bench.arcli("skills", "new", "fresh")
    bench.server.fallback = lambda request: "No."
    assert "1/2 passed" in bench.arcli("skills", "test", "fresh", code=1)
