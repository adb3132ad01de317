from collections import Counter

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from arcli.lint.rules import RULES
from arcli.skills.document import parse_document
from tests.support.skill_files import CASES, codes, document, fix, lint


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_each_case_is_mended_or_left_alone(workspace, case):
    before = case["text"].encode(case["encoding"])
    workspace.write(case["file"], before)
    fix(workspace.path)
    [path] = (workspace / "report").iterdir()
    if case.get("fixable"):
        assert (path.name, codes(workspace.path)) == ("SKILL.md", [])
        assert path.read_text().endswith("---\n\n# Steps\n\nDo the work.\n")
    else:
        assert path.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_comments_order_line_ends_and_body_are_kept(workspace, encoding):
    before = (
        "\r\n---\r\n# Ours\r\nDescripton: Use when: café\r\nor tea  # agreed\r\n"
        "NAME: My_Report # id\r\nmetadata:\r\n\tversion: 1.10\r\n---\r\nA: b: c  \nlast"
    )
    after = (
        '---\r\n# Ours\r\ndescription: "Use when: café\r\n  or tea"  # agreed\r\n'
        'name: my-report # id\r\nmetadata:\r\n  version: "1.10"\r\n---\r\nA: b: c  \nlast'
    )
    workspace.write("my-report/skill.md", before.encode(encoding)).chmod(0o640)
    fix(workspace.path)
    path = workspace / "my-report/SKILL.md"
    assert (path.read_bytes().decode(), path.stat().st_mode & 0o777) == (after, 0o640)
    assert codes(workspace.path) == []


def test_a_missing_name_comes_from_the_folder(workspace):
    path = workspace.write("report/SKILL.md", b"---\r\ndescription: Use when asked.\r\n---\r\nGo.")
    fix(workspace.path)
    assert path.read_bytes().startswith(b"---\r\nname: report\r\ndescription")


def test_an_ignored_rule_fixes_nothing(workspace):
    path = workspace.write("report/SKILL.md", document("name: Report", "Licence: MIT"))
    fix(workspace.path, set(RULES) - {"name-style"})
    assert path.read_bytes() == document("name: Report", "license: MIT")


@given(st.text("ab1 :#'\"\\-[]{}*&!|>`\n\t,", max_size=20))
def test_a_fix_keeps_the_meaning_satisfies_yaml_and_is_final(workspace, value):
    before = document(f"description: {value}")
    path = workspace.write("report/SKILL.md", before)
    meant = parse_document(before.decode(), "").description
    fix(path)
    assert lint(path).fixable == 0
    assert path.read_bytes().endswith(b"\n---\n\nDo the work.\n")
    left_to_the_author = {"yaml-syntax", "duplicate-key", "unknown-key", "wrong-type"}
    if meant and not left_to_the_author & set(codes(path)):
        header = yaml.load(path.read_text().split("\n---\n")[0] + "\n", yaml.BaseLoader)
        assert header["description"].strip() == meant


@pytest.mark.parametrize("key", ["descripton", "Discription", "desc"])
def test_a_misspelt_description_keeps_all_its_words(workspace, key):
    text = "Triages: bugs. Use when ticket #4 is open"
    path = workspace.write("report/SKILL.md", f"---\nname: report\n{key}: {text}\n---\nGo.")
    fix(workspace.path)
    assert f'\ndescription: "{text}"\n' in path.read_text()


def test_quotes_inside_quotes_get_a_remedy_that_works_by_hand(workspace):
    workspace.write("report/SKILL.md", document('description: "Use when told "go" twice"'))
    [found] = lint(workspace.path).diagnostics
    assert found.remedy.endswith('inside it as `\\"`.')


@pytest.mark.parametrize(
    "lines",
    [
        "compatibility:\n  programs:\n    - jq\n  env:\n    - REPORT_DIR   # optional: where",
        "compatibility:\n  # note: these\n  - jq # a: b",
        "compatibility:\n  operating system: linux # or: macOS",
        "description:\n  en: Formats reports.\n  fr: Formate les rapports.",
        "description: {en: Use when asked}",
    ],
)
def test_a_nested_mapping_or_list_is_never_quoted(workspace, lines):
    path = workspace.write("report/SKILL.md", document(lines))
    assert lint(path).fixable == 0
    fix(path)
    assert (path.read_bytes(), codes(path)) == (document(lines), ["wrong-type"])


def test_only_the_value_at_fault_is_quoted(workspace):
    nested = "compatibility:\n  needs: []"
    path = workspace.write("report/SKILL.md", document("description: Use when: told", nested))
    fix(path)
    assert path.read_bytes() == document('description: "Use when: told"', nested)


@pytest.mark.parametrize(
    ("folder", "after"), [("report", "report"), ("My_Reports", "monthly-reports")]
)
def test_a_badly_styled_name_becomes_its_folders_where_that_is_valid(workspace, folder, after):
    path = workspace.write(f"{folder}/SKILL.md", document(name="Monthly Reports"))
    workspace.write("Other_Name/SKILL.md", document("licence: MIT", name="Other_Name"))
    fix(workspace.path / "Other_Name")
    # Restyling this name would part it from its folder's, so only the key is mended.
    other = (workspace / "Other_Name/SKILL.md").read_bytes()
    assert other == document("license: MIT", name="Other_Name")
    fix(path)
    assert path.read_bytes() == document(name=after)


def test_a_stray_byte_does_not_get_a_utf8_file_garbled(workspace):
    before = document(body="Café – naïve") + b"\x92"
    path = workspace.write("report/SKILL.md", before)
    fix(path)
    [found] = lint(path).diagnostics
    assert (path.read_bytes(), found.code, found.line) == (before, "encoding", 7)


_SOUND_VALUES = st.sampled_from(
    [
        *(" plain", ' "a: b"', " [a, b] # c: d", " {a: [b]}", " |\n  a: b #1", "\n  - a # b: c"),
        *("\n  a:\n    - b # c: d\n  e: []", "\n  a: b\n  c: d", "\n  # a: b\n  c: d", "\n- a: b"),
    ]
)
_FAULTS = st.sampled_from(
    [
        *("description: Use when: told", "description: Use when #4", "descripton: Use when: x"),
        *("description: Use when\ntold", "name: My Report", "Name:\treport", "licence: 1.10"),
    ]
)


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.sampled_from(["compatibility", "metadata", "allowed-tools", "when_to_use", "hooks"]),
        _SOUND_VALUES,
    ),
    st.lists(_FAULTS, max_size=2),
    st.randoms(),
)
def test_a_fix_changes_no_other_value_and_leaves_no_new_finding(workspace, sound, faults, chance):
    entries = [f"{key}:{value}" for key, value in sound.items()]
    lines = entries + faults
    chance.shuffle(lines)
    path = workspace.write("report/SKILL.md", document(*lines))
    before = Counter(codes(path))
    fix(path)
    assert not Counter(codes(path)) - before
    assert lint(path).fixable == 0
    after = path.read_text()
    assert [entry for entry in entries if f"\n{entry}\n" not in after] == []
