"""Test files as they are read, and expectations as they are judged."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import DefinitionError
from arcli.core.events import ToolFinished
from arcli.core.yamlfile import dump_yaml, parse_yaml
from arcli.testing.cases import cases_in
from arcli.testing.expectations import Observed, read_expect
from arcli.testing.placeholders import PathPlaceholders
from arcli.testing.recording import RecordedCase, write_spans
from arcli.testing.recording_file import read_recording, write_recording


def ran(tool, status="ok", **arguments):
    return ToolFinished("", tool, arguments, "", status, 0)


SEEN = Observed(
    answer="It is 20.",
    output={"n": 1, "ok": True, "tags": ["a", "b"], "inner": {"city": "Lisbon", "x": None}},
    skills=["math"],
    calls=[ran("a", x=1, s="echo 2"), ran("b"), ran("a", x=2), ran("r", "refused", id="7")],
    rounds=3,
    tokens=100,
)


@pytest.mark.parametrize(
    ("met", "unmet"),
    [
        ("skills: math", "skills: [math, other]"),
        ("no_skills: [other]", "no_skills: [math]"),
        ("refused: true", "skills: []"),
        ("tools: [b, a, a]", "tools: [b, b]"),
        ("refused: [r]", "refused: [a]"),
        ("refused: r", "refused: false"),
        ("{tools: [a, b, a], in_order: true}", "{tools: [b, a, a], in_order: true}"),
        ("tools: [a, {tool: a, with: {x: 1}}]", "tools: [{tool: a, with: {x: 3}}]"),
        ("tools: {tool: a, with: {s: {contains: echo}}}", "tools: {tool: a, with: {x: true}}"),
        ("{tools: [r], refused: true}", "tools: [r]"),
        ("no_tools: [c, {tool: a, with: {x: 3}}]", "no_tools: [r]"),
        ("{no_tools: [r], refused: true}", "tools: []"),
        ("no_tools: {tool: r, with: {id: 8}}", "no_tools: {tool: r, with: {id: 7}}"),
        ("no_tools: {tool: a, with: {x: '3'}}", "no_tools: {tool: a, with: {x: '2'}}"),
        ("output: {n: {matches: '\\w'}}", "output: {inner: {x: {matches: '\\w'}}}"),
        ("output: {n: 1}", "output: {n: '1'}"),
        ("contains: [20, It]", "contains: [20, it]"),
        ("not_contains: 21", "not_contains: [21, 20]"),
        ("matches: '(?i)^IT .*\\.$'", "matches: ^20"),
        ("output: {inner: {city: {matches: ^Lis}}}", "output: {inner: {city: Porto}}"),
        ("output: {tags: {contains: b}, n: 1.0}", "output: {tags: [a]}"),
        ("output: {ok: true}", "output: {missing: null}"),
        ("max_rounds: 3", "max_rounds: 2"),
        ("max_tokens: 100", "max_tokens: 99"),
        ("{fails: false, contains: It}", "fails: true"),
    ],
)
def test_each_expectation_can_pass_and_fail(met, unmet):
    for written, misses in ((met, 0), (unmet, 1)):
        node = parse_yaml(written, "t")
        expect = read_expect(node)
        assert not node.source.diagnostics
        assert expect and len(list(expect.failed_checks(SEEN))) == misses


def test_an_expected_refusal_excuses_no_other_call():
    seen = Observed(calls=[ran("bash", "refused"), ran("refund", "refused")])
    expect = read_expect(parse_yaml("{refused: bash, tools: refund, no_tools: refund}", "t"))
    assert [miss.key for miss in expect.failed_checks(seen)] == ["tools", "no_tools"]


@pytest.mark.parametrize(
    "written",
    ["{}", "contains: ''", "no_tools: []", "matches: ''", "in_order: true", "output: {}"],
)
def test_an_expectation_that_cannot_fail_is_none(written):
    assert not read_expect(parse_yaml(written, "t"))


def read(text):
    return cases_in(parse_yaml(text, "t.arcli.yaml"), Path("t.arcli.yaml"))


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        ("{say: A, expect: {contain: x}}", "unknown-key", "Did you mean `contains`?"),
        ("{say: A, expect: {matches: '('}}", "bad-pattern", "not a regular expression"),
        ("{say: A, expect: {output: {a: {matches: '['}}}}", "bad-pattern", "regular"),
        ("{say: A, expect: {tools: [{bash: {a: 1}}]}}", "missing-key", "{tool: bash, with:"),
        ("{say: A, expect: {tools: a, contains: }}", "missing-value", "`contains` lacks a"),
        ("{say: A, expect: {not_contains: [a, null]}}", "missing-value", "Quote text"),
        ("{say: A, turns: [B]}", "conflicting-keys", "not both"),
        ("{turns: [A, {expect: {contains: x}}]}", "missing-key", "sends nothing"),
        ("{expect: {contains: x}}", "missing-key", "sends nothing"),
        ("{say: A, results: [{tool: a}]}", "missing-key", "exactly one"),
        ("{say: A, expect: {max_rounds: many}}", "wrong-type", "whole number"),
        ("{say: A, name: first}", "duplicate-name", "line 3"),
    ],
)
def test_a_mistake_is_reported_at_its_line(case, code, words):
    with pytest.raises(DefinitionError) as raised:
        read(f"agent: a\ncases:\n  - {{name: first, say: A}}\n  - {case}")
    (found,) = raised.value.diagnostics
    assert (found.line, found.code) == (4, code) and words in str(found)


def test_cases_with_the_same_words_are_numbered():
    file = read("agent: a\ncases: [{say: Hi}, {say: Hi}, {inputs: {to: Rome}}]")
    assert [case.name for case in file.cases] == ["Hi", "Hi (2)", "to=Rome"]


def test_a_newer_test_file_says_only_that():
    with pytest.raises(DefinitionError) as raised:
        read("format: 2\nsomething: new")
    assert [each.code for each in raised.value.diagnostics] == ["newer-format"]


KEYS = ["agent", "cases", "say", "turns", "expect", "tools", "tool", "with", "results", "result"]
KEYS += ["matches", "output", "approve", "inputs", "refused", "fails", "load", "name", "ignore"]
KEYS += ["format", "transcript", "reply", "calls", "request"]
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "a", "(", "1-2"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@given(DATA)
def test_any_data_is_read_or_reported(tmp_path, data):
    path = tmp_path / "r.yaml"
    path.write_text(dump_yaml({"format": 1, "cases": [{"name": "a", "transcript": data}]}))
    try:
        assert all(case.turns for case in read(dump_yaml({"agent": "a", "cases": data})).cases)
    except DefinitionError as error:
        assert error.diagnostics
    try:
        assert read_recording(path)["a"].transcript == data
    except DefinitionError as error:
        assert error.diagnostics[0].code == "bad-recording"


@given(st.text())
def test_any_text_survives_a_recording_and_a_crlf_checkout(tmp_path, text):
    path, takes = tmp_path / "r.yaml", {text: RecordedCase(transcript=[{"user": text}])}
    write_recording(path, takes)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_recording(path) == takes


@given(st.lists(st.integers(1, 30), min_size=1, unique=True))
def test_spans_read_back(numbers):
    steps = [{"request": write_spans(numbers)}, {"request": write_spans([31], 31)}]
    assert RecordedCase(transcript=[{}] * 30 + steps).sent(32) == [*numbers, 31]


def test_only_whole_folders_become_placeholders():
    portable = PathPlaceholders(Path("/app"))
    text = "/app/a '/app' /apple /x/app /app.txt \\n/app."
    packed = "<arcli:root>/a '<arcli:root>' /apple /x/app /app.txt \\n<arcli:root>."
    assert (portable.pack(text), portable.unpack(packed)) == (packed, text)
