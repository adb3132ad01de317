import pytest
import yaml
from hypothesis import given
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
    if meant and not {"yaml-syntax", "duplicate-key", "unknown-key"} & set(codes(path)):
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
