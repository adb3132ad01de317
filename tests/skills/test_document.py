import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from arcli.skills.discovery import find_skill_files, skill_file_at
from arcli.skills.document import parse_document, read_document
from tests.support.skill_files import CASES, DESCRIPTION, document
from tests.support.workspace import shared


def parsed(*lines):
    return parse_document(document(*lines).decode(), "SKILL.md")


def problems(read):
    return [(found.code, found.line) for found in read.report.diagnostics]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_each_case_loads_as_labelled(workspace, case):
    path = workspace.write(case["file"], case["text"].encode(case["encoding"]))
    skill = read_document(skill_file_at(path.parent)).skill
    assert (skill and {"name": skill.name, "description": skill.description}) == case["loads"]


@pytest.mark.parametrize(
    ("written", "meant", "line"),
    [
        ("Use when: asked", "Use when: asked", 3),
        ("Use for these:", "Use for these:", 3),
        ("One.\n  Use when: asked", "One. Use when: asked", 4),
        ("\n  Triggers: a report", "Triggers: a report", 4),
        ("One and\ntwo.", "One and two.", 4),
        ("One and\ntwo, as in: this", "One and two, as in: this", 4),
        (">\nOne and\ntwo.", "One and two.", 4),
        ("Counts the # of rows", "Counts the # of rows", 3),
        ("#1 report tool", "#1 report tool", 3),
        ("Use when: asked  # reviewed", "Use when: asked", 3),
        ('"Fast" reports', '"Fast" reports', 3),
        ('"Fast" or "slow"', '"Fast" or "slow"', 3),
        ('"Says "hi" twice"', 'Says "hi" twice', 3),
        ("'It's a report'", "It's a report", 3),
        ('"Reads C:\\Users\\me"', "Reads C:\\Users\\me", 3),
        ("*Bold* reports", "*Bold* reports", 3),
        ("*Bold", "*Bold", 3),
        ("[beta] Reports", "[beta] Reports", 3),
        ("[beta]", "[beta]", 3),
        ("{{topic}} reports", "{{topic}} reports", 3),
        ("@mentions", "@mentions", 3),
        ("!important reports", "!important reports", 3),
        ("- a report", "- a report", 3),
        ("> Reports", "> Reports", 3),
    ],
)
def test_what_was_plainly_meant_loads_with_a_finding_at_its_line(written, meant, line):
    read = parsed(f"description: {written}", "license: MIT")
    assert (read.description, read.fields["license"].value) == (meant, "MIT")
    assert problems(read)[0][1] == line


@pytest.mark.parametrize(
    "lines",
    [
        f"description: {DESCRIPTION} # reviewed in May",
        f'description: "{DESCRIPTION}" #1',
        f"description: |\n  {DESCRIPTION}\n# a comment",
        f"description: # below\n  {DESCRIPTION}",
        f"license: &text {DESCRIPTION}\ndescription: *text # the same",
        "name: report # the folder's",
        "metadata:\n  note: |\n    a: b: c #1\n    \tindented",
        "allowed-tools: [Read,\n  Write] # both",
        "hooks:\n  - run: |\n      if x; then\n      \techo: a: b #1",
        "hooks:\n  Stop:\n    - matcher: x # all\n      command: y",
    ],
)
def test_valid_yaml_is_never_repaired(lines):
    read = parsed(lines)
    assert (read.name, read.description, problems(read)) == ("report", DESCRIPTION, [])


@pytest.mark.parametrize("colon", [":", ":\t", ":\xa0", "："])
def test_spacing_mistakes_are_repaired(colon):
    read = parsed(f"name{colon}report", "metadata:", "\tauthor: me")
    assert (read.name, read.fields["metadata"].value) == ("report", {"author": "me"})
    assert problems(read) == [("yaml-syntax", 3), ("yaml-syntax", 5)]


def test_a_key_that_is_indented_by_mistake_is_not_swallowed():
    read = parsed(f"description: {DESCRIPTION}", "  license: MIT")
    assert (read.skill, problems(read)) == (None, [("yaml-syntax", 4)])


@pytest.mark.parametrize("name", ["007", "1.10", "true", "null"])
def test_a_name_keeps_its_source_text(name):
    assert parsed(f"name: {name}").name == name


def test_a_body_is_not_taken_for_frontmatter_when_the_fence_is_missing():
    text = f"---\nname: a\ndescription: {DESCRIPTION}\n\nDo it.\nNote: a: b\n\n---\nMore."
    read = parse_document(text, "SKILL.md")
    assert read.skill is None
    assert ("yaml-syntax", 5) in problems(read)
    assert not read.report.edits


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["deep: " + "[" * 500 + "]" * 500], "Nested more than"),
        (["deep: " + "[" * 5000], "est"),
        (
            ["k0: &k0 [x, x]"] + [f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}, *k{n}]" for n in range(30)],
            "expands to more than",
        ),
        (["notes: " + "x" * 70_000], "longer than"),
    ],
)
def test_frontmatter_past_a_limit_is_refused(lines, cause):
    read = parsed(*lines)
    assert read.skill is None
    assert cause in read.report.diagnostics[0].message


def test_windows_1252_loads_and_other_legacy_encodings_are_named(workspace):
    western = workspace.write(
        "report/SKILL.md", document(body="Café – ok").decode().encode("cp1252")
    )
    assert read_document(skill_file_at(western)).skill.instructions == "Café – ok"
    western.write_bytes(document(body="Сделай отчёт").decode().encode("cp1251"))
    read = read_document(skill_file_at(western))
    assert (read.skill, problems(read)) == (None, [("encoding", 6)])


def test_a_dangling_link_or_a_pipe_is_a_broken_skill(workspace):
    workspace.write("a/x"), workspace.write("b/x")
    (workspace / "a/SKILL.md").symlink_to("nowhere")
    os.mkfifo(workspace / "b/SKILL.md")
    found = [problems(read_document(file)) for file in find_skill_files(workspace.path)]
    assert found == [[("unreadable", 1)], [("frontmatter", 1)]]


@given(st.text("ab :#'\"\\-[]{}*&!|>\n\t,?\xa0\x85é", max_size=30))
def test_any_frontmatter_either_loads_or_says_why_not(value):
    read = parsed(f"description: {value}")
    assert read.skill or any(found.severity == "error" for found in read.report.diagnostics)


@given(st.text(min_size=1).filter(str.strip), st.sampled_from([None, "'", '"', "|", ">"]))
def test_every_spelling_that_yaml_writes_reads_the_same(description, style):
    header = yaml.safe_dump(
        {"name": "a", "description": description}, default_style=style, width=30
    )
    read = parse_document(f"---\n{header}---\nBody", "SKILL.md")
    assert read.description == description.strip()


def test_every_public_skill_loads():
    files = find_skill_files(shared("cases/public-skills"), nested=True)
    assert len(files) == 93
    assert all(read_document(file).skill for file in files)
