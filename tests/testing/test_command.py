"""What `arcli test` prints and writes, and its flags."""

import os
from xml.etree import ElementTree

import pytest

from tests.support.model_server import call, failure, text


def test_a_failure_shows_expected_beside_actual(bench):
    bench.shop()
    bench.cases("""
        cases:
          - turns:
              - say: Refund 7
                expect:
                  tools: [{tool: refund, with: {order: "7"}}]
              - Thanks
            expect: {contains: welcome}
    """)
    bench.record(call("refund", order="7"), "Cannot.", "Bye \x1b[31m[bold]", code=1)
    output = bench.replay(code=1)
    assert (
        "      tools (turn 1, tests/shop.arcli.yaml:7)\n"
        '        expected: refund {"order": "7"}\n'
        '        actual:   refund {"order": "7"} (refused: Not approved: the user said no.)\n'
        "      contains (tests/shop.arcli.yaml:9)\n"
        '        expected: "welcome"\n'
        "        actual:   Bye ␛[31m[bold]\n"
    ) in output
    assert "under `approve`" in output


@pytest.mark.parametrize(
    ("check", "wrong", "right"),
    [
        ("no_tools: [NAME]", "refnud", "refund"),
        ("no_tools: {tool: refund, with: {NAME: 5}}", "amont", "amount"),
        ("no_skills: [NAME]", "tones", "tone"),
    ],
)
def test_a_misspelt_name_fails_the_check_that_it_would_void(bench, check, wrong, right):
    bench.workspace.skill("tone")
    bench.shop("skills: [tone]")
    bench.cases(f"cases: [{{say: Hi, expect: {{{check.replace('NAME', wrong)}}}}}]")
    assert f"Did you mean `{right}`?" in bench.record("Yo", code=1)
    bench.replay(code=1)
    bench.edit("tests/shop.arcli.yaml", wrong, right)
    bench.replay()


def test_a_name_that_another_run_could_offer_is_only_a_warning(bench):
    bench.workspace.skill("tone")
    bench.shop("skills: [tone]")
    bench.write("agents/boss.yaml", "prompt: Lead.\ntools: [{agent: shop}]")
    bench.cases("cases: [{say: Hi, expect: {no_tools: refund, no_skills: tone}}]", "boss")
    assert "`refund` is not a tool in this run" in bench.record("Yo")
    assert "in this run" not in bench.record(call("shop", message="?"), "Inner.", "Yo")
    bench.edit("tests/boss.arcli.yaml", "refund", "refnud")
    bench.replay(code=1)


def test_a_run_that_fails_fails_its_case(bench):
    bench.shop("max_rounds: 1")
    bench.cases("cases: [{say: Hi, expect: {tools: [lookup]}}]")
    assert "no answer within 1 rounds" in bench.record(call("lookup", order="1"), code=1)


def test_inputs_come_from_the_file_and_the_case(bench):
    bench.write("agents/shop.yaml", "prompt: '{{a}} {{b}}'\ninputs: {a: string, b: string}")
    bench.cases("inputs: {a: x, b: y}\ncases: [{inputs: {b: 1.10}, expect: {contains: Yo}}]")
    bench.record("Yo")
    assert bench.server.requests[0]["messages"][0]["content"] == "x 1.10"
    bench.edit("tests/shop.arcli.yaml", "{b:", "{c:")
    assert "Unknown input `c`" in bench.record(code=1)
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    assert "Add `inputs: {a: ..., b: ...}`." in bench.record(code=1)


def test_an_error_is_judged_alike_when_recorded_and_replayed(bench):
    bench.shop("on_tool_error: fail")
    bench.edit("agents/shop_tools.py", '"""Find an order."""', "open(Path.cwd() / 'gone')")
    bench.cases("cases: [{say: Hi, expect: {fails: <arcli:root>/gone}}]")
    bench.record(call("lookup", order="7"))
    bench.replay()


def test_the_totals_are_shown_even_if_junit_cannot_be_written(bench):
    bench.shop()
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    assert "1 not recorded" in bench.replay("--junit", "arcli.yaml/report.xml", code=1)


def test_junit_holds_every_kind_of_result(bench):
    bench.shop()
    cases = "cases:\n- {say: A, expect: {contains: a}}\n- {say: B, expect: {contains: b}}\n"
    bench.cases(cases)
    bench.record("a", "<&\x01>", code=1)
    bench.cases(cases + "- {say: C, expect: {contains: c}}")
    bench.cases(cases, "shopp")
    output = bench.replay("--junit", "out/report.xml", code=1)
    assert "tests/shopp.arcli.yaml:1:8" in output and "Did you mean `shop`?" in output
    root = ElementTree.parse(bench.workspace / "out/report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    kinds = [[each.get("type") for each in case] for case in root.iter("testcase")]
    assert kinds == [[], ["failed"], ["missing"], ["error"]]
    assert "<&␁>" in root.find(".//failure").text


def test_live_compares_models_and_stores_nothing(bench):
    bench.shop()
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    bench.server.script("Yo", "Yo", "Yo", text("No", tokens=(90, 9)), failure(400), "Yo")
    output = bench.arcli("test", "--live", "--runs", 3, "-m", "openai/a", "-m", "openai/b", code=1)
    rows = [line.split()[:5] for line in output.splitlines() if line.startswith("openai/")]
    assert rows == [["openai/a", "3/3", "100%", "0", "15"], ["openai/b", "1/2", "50%", "1", "57"]]
    assert [request["model"] for request in bench.server.requests] == list("aaabbb")
    assert os.listdir(bench.workspace / "tests") == ["shop.arcli.yaml"]  # noqa: PTH208


def test_recording_uses_the_users_model(bench, home, monkeypatch):
    from arcli.definitions.config import save_model, user_config_file

    bench.shop()
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    monkeypatch.delenv("ARCLI_MODEL")
    assert "No model is set" in bench.record(code=2)
    save_model(user_config_file(), "openai/mine")
    bench.record("Yo")
    assert bench.server.requests[0]["model"] == "mine"


def test_tests_run_from_any_folder_of_a_project_without_a_config(bench, monkeypatch):
    bench.shop()
    bench.cases("cases: [{say: Hi, expect: {tools: [lookup]}}]")
    (bench.workspace / "arcli.yaml").unlink()
    monkeypatch.chdir(bench.workspace / "tests")
    bench.server.script(call("lookup", order="1"), "Yo")
    bench.arcli("test", "shop.arcli.yaml", "--record")
    assert bench.ran == ["lookup 1"]
    assert "1 passed" in bench.replay("shop.arcli.yaml", "shop.recording.yaml")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--record", "--live"], "do not go together"),
        (["--runs", "2"], "needs --live"),
        (["--record", "-m", "a", "-m", "b"], "needs --live"),
        (["shp"], "Did you mean `shop`?"),
        (["-k", "nothing"], "No case has"),
    ],
)
def test_bad_usage(bench, arguments, words):
    bench.shop()
    bench.cases("cases: [{say: Hi, expect: {contains: Yo}}]")
    assert words in bench.replay(*arguments, code=2)


def test_an_agent_is_not_taken_for_a_test(bench):
    bench.shop()
    assert bench.replay("agents/shop.yaml", code=1).count("error[") == 1


def test_no_tests_is_no_success(bench):
    assert "There are no tests" in bench.replay(code=2)


def test_text_that_a_comment_cuts_is_warned_of_in_the_agent_and_the_test(bench):
    bench.write("agents/shop.yaml", "prompt: Post in #general and be brief.")
    bench.cases("""\
        cases:
          - say: Where is order #1042?
            expect:
              contains: order #1042
    """)
    output = bench.record("order 7 is lost")
    assert output.count("warning[cut-text]") == 3
    for place in ("shop.yaml:1:17", "shop.arcli.yaml:3:25", "shop.arcli.yaml:5:23"):
        assert place in output
