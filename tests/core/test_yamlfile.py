import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import DefinitionError
from arcli.core.yamlfile import dump_yaml, parse_yaml, read_yaml

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
tricky = st.sampled_from(["no", "1e3", "0o7", "<<", "12:30", "~", "a: b", " x\n", "1.10", "\x85"])
texts = st.text(max_size=20) | tricky
data = st.recursive(
    scalars | texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=12
)


def problem(text):
    with pytest.raises(DefinitionError) as raised:
        parse_yaml(text, "a.yaml").source.raise_errors()
    return raised.value.diagnostics[0]


@given(data)
def test_what_is_written_reads_back_here_and_in_other_parsers(value):
    text = dump_yaml({"value": value})
    assert parse_yaml(text, "a.yaml").value == yaml.safe_load(text) == {"value": value}


@given(data, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_reads_as_json(value, indent, ascii_only):
    text = json.dumps([value], indent=indent, ensure_ascii=ascii_only)
    assert parse_yaml(text, "a.json").value == [value]


@given(st.text(" \n\t-:{}[]&*!|>'\"#?,<ab1\0", max_size=30))
def test_any_text_is_read_or_refused_at_a_line_that_exists(text):
    try:
        parse_yaml(text, "a.yaml")
    except DefinitionError as error:
        assert 1 <= error.diagnostics[0].line <= text.count("\n") + 2


def test_values_know_their_place_and_their_written_form():
    root = parse_yaml("a: 1.10\nb:\n  - no\n  - 2026-01-01\n", "a.yaml")
    assert (root["a"].text(), root["b"].value) == ("1.10", ["no", "2026-01-01"])
    assert (root["b"][1].line, root["b"][1].column, root["b"][0].boolean(True)) == (4, 5, False)


def test_a_quoted_number_is_a_number_where_one_is_wanted():
    root = parse_yaml("a: '3'\nb: '0.5'\nc: true", "a.yaml")
    assert (root["a"].integer(), root["b"].number(), root["c"].integer(7)) == (3, 0.5, 7)
    assert [problem.line for problem in root.source.diagnostics] == [3]


def test_anchors_and_merges_work():
    root = parse_yaml("base: &b {x: 1, y: 2}\nmine: {<<: *b, y: 3}\n", "a.yaml")
    assert root["mine"].value == {"x": 1, "y": 3}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
LADDER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3\n", 3, "already set on line 1"),
        ("a: 1\nb: 'open\nc: 3\n", 2, "quoted scalar"),
        ("a: 1\nb: x: y\n", 2, "not allowed"),
        ("a:\n\t- x\n", 2, "tab"),
        ("```yaml\na: 1\n```\n", 1, "Markdown fence"),
        ("a: 1\nb:\u00a02\nc: 3\n", 2, "no-break space"),
        ("a: 1\n---\nb: 2\n", 3, "second document"),
        ("a: {{name}}\n", 1, "key must be text"),
        ("a: &x [*x]\n", 1, "no anchor"),
        pytest.param(BOMB, 7, "more than 500,000 values", id="bomb"),
        pytest.param("[" * 500 + "]" * 500, 1, "more than 100 deep", id="deep"),
        # Ours says "deep". Newer versions of libyaml refuse first, and say "depth".
        pytest.param("[" * 100_000, 1, " de", id="too deep for the scanner"),
        pytest.param(LADDER, 101, "more than 100 deep", id="deep by alias"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(text, line, cause):
    found = problem(text)
    assert (found.line, cause in found.message, bool(found.remedy)) == (line, True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "a.yaml"
    path.write_bytes("\r\na: |\r\n  é\r\n  b\r\n".encode(encoding))
    assert read_yaml(path).value == {"a": "é\nb\n"}


def test_a_legacy_encoding_is_named_with_its_line(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_bytes("a: 1\nb: café\n".encode("cp1252"))
    with pytest.raises(DefinitionError, match=r"a\.yaml:2:7: .*Windows-1252"):
        read_yaml(path)
