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


def read(tmp_path, name, text):
    """The file's value, and the line and message of each warning."""
    (tmp_path / name).write_text(text)
    root = read_yaml(tmp_path / name)
    root.source.raise_errors()
    return root.value, [(found.line, found.message) for found in root.source.diagnostics]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("prompt: Post in #general and be brief.", 1),
        ("name: é\nprompt: Greet them,\n  é, in #general", 3),
        ("cases:\n  - say: Where is order # 1042?", 2),
        ("cases:\n  - name: Order #7", 2),
        ("cases:\n  - say: #1042 is late", 2),
        ("expect:\n  contains:\n    - order #1042", 3),
        ("results:\n  lookup: Ticket #12 is open", 2),
        ("inputs:\n  colour:\n    default: use #ff0000", 3),
        ("tools:\n  - description: Posts to #ops", 2),
    ],
)
def test_text_that_a_comment_cuts_loads_with_a_warning(tmp_path, text, line):
    value, warnings = read(tmp_path, "a.yaml", text)
    assert value == yaml.safe_load(text)
    assert [(at, "comment" in message) for at, message in warnings] == [(line, True)]


@pytest.mark.parametrize(
    "text",
    [
        "prompt: Be brief. # or else",
        "prompt: Be brief.  #short",
        "prompt: Be brief. #TODO shorten",
        "prompt: 'Post in #general' #quoted",
        "prompt: |\n  Post in #general",
        "prompt: Write C# for issue#12",
        "model: fast #cheap\nmax_rounds: 3 #few\nallowed_commands:\n  - git log #reads",
        "inputs: #all of them\n  who: string #a name\n  n:\n    type: integer #whole",
    ],
)
def test_a_real_comment_gets_no_warning(tmp_path, text):
    assert read(tmp_path, "a.yaml", text)[1] == []


def test_a_comment_that_hides_a_bracket_is_named():
    found = problem("a: 1\nexpect: {contains: order #1042}\nb: 2\n")
    assert (found.line, found.column, "comment" in found.message) == (2, 26, True)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"Look in D:\archive\exports", r"Look in D:\archive\exports"),
        (r"C:\temp\archive\new", r"C:\temp\archive\new"),
        (r"C:\Program Files\nodejs", r"C:\Program Files\nodejs"),
        (r"C:\users\ann", r"C:\users\ann"),
        (r"One.\nD:\archive.\nSay \"hi\"", 'One.\nD:\\archive.\nSay "hi"'),
        (r"D:\\old\archive", r"D:\old\archive"),
        (r"\"docs\api\" \u00e9", '"docs\\api" é'),
    ],
)
def test_a_path_in_json_keeps_its_backslashes(tmp_path, written, meant):
    value, warnings = read(tmp_path, "a.json", f'{{"other": "a\\nb",\n "path": "{written}"}}')
    assert value == {"other": "a\nb", "path": meant}
    assert [(line, "backslash" in message) for line, message in warnings] == [(2, True)]


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_a_path_of_valid_escapes_is_read_as_they_say_with_a_warning(tmp_path, name):
    value, [(_, message)] = read(tmp_path, name, r'{"path": "C:\temp", "quiz": "A:\nyes"}')
    assert (value["path"], "`C:`" in message) == ("C:\temp", True)


@pytest.mark.parametrize(
    ("text", "value", "cause"),
    [
        ('{"a": 1,}', {"a": 1}, "a comma"),
        ("{'a': 'D:\\x \"\\a\"'}", {"a": 'D:\\x "\\a"'}, "single quotes"),
        ('# mine\n{"a": 1}', {"a": 1}, "comment"),
        ('{"a": “b”}', {"a": "“b”"}, "curly quotes"),
        ("a: 1", {"a": 1}, "read as YAML"),
    ],
)
def test_faulty_json_that_yaml_can_read_still_loads(tmp_path, text, value, cause):
    loaded, [(line, message)] = read(tmp_path, "a.JSON", text)
    assert (loaded, line, cause in message) == (value, 1, True)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('// my queries\n[\n  {\n    "query": "a"\n  }\n]', 1, "comment"),
        ('// mine\n["a"]', 1, "comment"),
        ('{\n"a": "b", /* why */\n"c": 1}', 2, "comment"),
        ("[{“query”: “a”, “should_trigger”: true}]", 1, "curly quotes"),
        ('{"a": "b"\n "c": 1}', 2, "','"),
        ('{"a": 1,\n "a": 2}', 2, "already set"),
    ],
)
def test_json_that_cannot_be_read_has_its_cause_named(tmp_path, text, line, cause):
    with pytest.raises(DefinitionError) as raised:
        read(tmp_path, "a.json", text)
    (found,) = raised.value.diagnostics
    assert (found.line, cause in found.message) == (line, True)


def test_json_that_yaml_refuses_is_read_with_its_places():
    text = '{"%s"\n  : [1e3,\n\t"\\ud83d\\ude00"]}' % ("k" * 2000)
    (items,) = parse_yaml(text, "a.json").children.values()
    assert (items.value, items[1].line, items[1].column) == ([1000, "😀"], 3, 2)


@given(st.text(" \n:{}[],'\"\\#/“aun1D", max_size=30))
def test_any_json_file_is_read_as_json_reads_it_or_is_remarked_on(text):
    try:
        root = parse_yaml(text, "a.json")
    except DefinitionError as error:
        assert 1 <= error.diagnostics[0].line <= text.count("\n") + 1
        return
    if text.strip() and not root.source.diagnostics:
        assert root.value == json.loads(text)
