import runpy
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skills_ref import validate

from arcli.lint.rules import RULES
from arcli.lint.similar import similar_pairs
from tests.support.skill_files import CASES, TOKEN, codes, document, lint
from tests.support.workspace import REPOSITORY, shared


@pytest.fixture
def skill(workspace):
    def write(*lines, **options):
        return workspace.write("report/SKILL.md", document(*lines, **options)).parent

    return write


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_each_case_lints_as_labelled(workspace, case):
    workspace.write(case["file"], case["text"].encode(case["encoding"]))
    found = lint(workspace.path).diagnostics
    worst = min((each.severity for each in found), default="clean")
    assert worst == case["lint"]
    if "line" in case:
        assert next(each.line for each in found if each.severity == worst) == case["line"]


@pytest.mark.parametrize(
    "rule", [rule for rule in RULES.values() if rule.bad], ids=lambda r: r.code
)
def test_each_example_in_the_rules_is_real(skill, rule):
    def example(text):
        return skill(body=text) if rule.in_body else skill(text)

    [found] = lint(example(rule.bad)).diagnostics
    assert (found.code, found.severity) == (rule.code, rule.severity)
    assert codes(example(rule.good), strict=True) == []


def test_the_page_of_rules_is_current():
    page = runpy.run_path(str(REPOSITORY / "docs/write_lint_rules.py"))["page"]()
    assert (REPOSITORY / "docs/lint-rules.md").read_text() == page, "run docs/write_lint_rules.py"


@pytest.mark.parametrize(
    ("line", "code", "column"),
    [
        ("name: a--b", "name-style", 7),
        ("name: -report", "name-style", 7),
        ("name: " + "a" * 65, "too-long", 7),
        ("compatibility: " + "a" * 501, "too-long", 16),
        ("description: Ünï, when: x", "yaml-syntax", 23),
        ("description: Use when #1", "yaml-cut-short", 23),
        ("metadata:\n  tags: [a]", "wrong-type", 3),
        ("metadata: text", "wrong-type", 1),
        ("disable-model-invocation: maybe", "wrong-type", 1),
        ("allowed_tools: Read", "misspelt-key", 1),
        ("licence: MIT", "misspelt-key", 1),
        ("verison: x", "unknown-key", 1),
        ("when-to-use: Asked", "misspelt-key", 1),
    ],
)
def test_a_finding_points_at_its_column(skill, line, code, column):
    assert (code, column) in [(found.code, found.column) for found in lint(skill(line)).diagnostics]


def test_vendor_keys_pass_unless_strict(skill):
    folder = skill("argument-hint: [file]", "model: opus")
    assert codes(folder) == []
    assert codes(folder, strict=True) == ["unknown-key"] * 2


def test_other_keys_are_counted_and_are_errors_only_when_strict(skill):
    folder = skill("owner: billing", "Author: me", "filename: x")
    findings = lint(folder)
    assert (findings.diagnostics, list(findings.extra_keys)) == (
        [],
        ["owner", "Author", "filename"],
    )
    assert codes(folder, strict=True) == ["unknown-key"] * 3


@pytest.mark.parametrize(
    ("line", "usually", "when_strict"),
    [
        ('metadata: {"openclaw": {"requires": {"bins": ["jq"]}}}', [], ["wrong-type"]),
        ("metadata:\n  ours:\n    a: b", ["wrong-type"], ["wrong-type"]),
        ("metadata:\n  updated: 2026-03-05", [], ["unquoted-value"]),
        ("metadata:\n  id: 007", ["unquoted-value"], ["unquoted-value"]),
        ("description: Use when told. Usage /ship <service>", [], ["upload-refused"]),
        ("description: Use when a < b and b > c.", [], []),
        ("description: Reports.\nwhen_to_use: For a summary.", [], ["unknown-key"]),
    ],
)
def test_what_only_strict_reports(skill, line, usually, when_strict):
    assert codes(skill(line)) == usually
    assert codes(skill(line), strict=True) == when_strict


def test_a_name_that_claude_ai_reserves_is_only_a_warning(workspace):
    workspace.skill("claude-notes")
    [found] = lint(workspace.path).diagnostics
    assert (found.code, found.severity, found.line) == ("upload-refused", "warning", 2)


@pytest.mark.parametrize("description", ["Report Builder", "A helpful tool for various PDF tasks."])
def test_a_title_or_filler_is_vague(skill, description):
    assert codes(skill(f"description: {description}")) == ["vague-description"]


@pytest.mark.parametrize(
    "description",
    [
        "Turns a sales spreadsheet into a monthly report with totals.",
        "Reports. USE FOR: charts",
        "Use after a build.",
        "Erstellt Berichte und Tabellen.",
        "报告格式",
    ],
)
def test_other_ways_to_say_when_pass(skill, description):
    assert codes(skill(f'description: "{description}"')) == []


@pytest.mark.parametrize(
    ("body", "dead"),
    [
        ("See [a](references/gone.md#top) and ![b](<my logo.png>).", 2),
        ("[a]: references/gone.md", 1),
        ("Read `references/gone.md`.", 1),
        ("Read [it](references/Rules.md).", 1),
        ("Run `python scripts/gone.py`.", 1),
        ("```bash\npython scripts/gone.py x\n```", 1),
        ("Use {baseDir}/scripts/gone.py.", 1),
        ('[a](./references/rules.md#top "Rules"), [b](references/), references/rules.md.', 0),
        ("[a](https://example.com/x.md) [b](#top) [c](url) [d]({name}.md) [e](/docs/x.md)", 0),
        ("`[a](gone.md)`\n\n````md\n```\n[a](gone.md)\n```\n````", 0),
        ("Create `scripts/deploy.sh`, e.g. `references/aws.md`.", 0),
        ("The build calls `scripts/ci.sh` and `src/assets/logo.png`.", 0),
        ("Format each entry as: - [Title](./docs/page.md), e.g. [Setup](setup.md).", 0),
        ("Follow a guide such as [this](references/gone.md), and see [that](gone.md).", 2),
        ("Read `references/{topic}.md` or `references/*.md`.", 0),
        ("Read `references/gone.md`, [then](references/gone.md) `references/gone.md`.", 1),
        ("```sh\ngit clone https://example.com/x\n./scripts/install.sh\n```", 0),
        ("Run `python scripts/ours.py`.", 0),
        ("See `references/forms.md` in the pdf-forms skill.", 0),
        ("The [runbook](wiki/deploying) has more, as has `references/filename.md`.", 0),
        ("See also [tone](../tone/SKILL.md).", 1),
    ],
)
def test_dead_references(workspace, skill, body, dead):
    workspace.write("report/references/rules.md", "Rules.")
    workspace.write("scripts/ours.py")
    assert codes(skill(body=body)) == ["dead-reference"] * dead


def test_scripts_are_parsed_and_never_run(workspace, skill):
    scripts = {
        "bad.py": "x = 1\ndef f(:\n",
        "bad.sh": "touch ran\nif true; then\n",
        "bare": "#!/usr/bin/env bash\nfi\n",
        "good.py": "open('ran', 'w')\nprint('\\d')\n",
        "good.sh": "shopt -s extglob\ntouch ran !(x)\n",
        "newer.py": '# requires-python = ">=3.99"\nsome new syntax\n',
        "other.sh": "#!/bin/zsh\nfor x (a b) echo $x\n",
    }
    for name, text in scripts.items():
        workspace.write(f"report/scripts/{name}", text)
    found = [(each.path.rpartition("/")[2], each.line) for each in lint(skill()).diagnostics]
    assert found == [("bad.py", 2), ("bad.sh", 2), ("bare", 2)]
    assert not list(workspace.path.rglob("ran"))


@pytest.mark.parametrize(
    ("name", "text", "faults"),
    [
        ("templates/model.py", "class {{ name }}:\n    pass", 0),
        ("assets/run.sh", "#!/bin/bash\ndeploy <SERVICE>", 0),
        ("scripts/job_template.py", "def <name>(): pass", 0),
        ("templates/model.py", "class Model(:\n    pass", 1),
        ("scripts/render.py", "print('{{ name }}'", 1),
    ],
)
def test_a_template_with_blanks_need_not_parse(workspace, skill, name, text, faults):
    workspace.write(f"report/{name}", text)
    assert codes(skill()) == ["script-syntax"] * faults


@pytest.mark.parametrize(
    ("first", "second", "faults"),
    [
        ("echo 'open", "# it's fine\necho", 1),
        ("cat <<END\ntext", "cat <<END\nEND", 0),
        ("f() {", "echo; }", 2),
        ("if true; then", "echo; fi", 2),
        ("true &&", "echo", 1),
        ("if true; then\r\n  echo\r\nfi\r\n", "echo", 1),
    ],
)
def test_one_shell_script_cannot_hide_the_fault_of_another(workspace, skill, first, second, faults):
    workspace.write("report/a.sh", first.encode())
    workspace.write("report/b.sh", second.encode())
    assert codes(skill()) == ["script-syntax"] * faults


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a\u200bb", ["hidden-character"]),
        ("a\U000e0041\U000e0042", ["hidden-character"]),
        ("a\x1b[2J", ["hidden-character"]),
        ("👩\u200d💻 ❤\ufe0f\u200d🔥 می\u200cخواهم", []),
        ("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", []),
        (f"Use {TOKEN}.", ["credential"]),
        ("postgres://app:" + "k8Zq2mW9xLp4@db/app", ["credential"]),
        ("-----BEGIN PRIVATE KEY" + "-----\n" + "MIIEvQ" * 11, ["credential"]),
        ("sk-your-api-key-goes-here AKIAIOSFODNN7EXAMPLE ghp_" + "x" * 36, []),
        ("task-management-for-teams-2024 postgres://user:password@host", []),
        ("postgres://admin:SuperSecret123@db.acme.io mysql://app:MyAdmin2024@localhost", []),
        ("sk-ant-api03-abcdefghijklmnop1234567890 sk-test-Zq8Wm2Kx9Lp4Rt7Vb3Nc5Hd", []),
        ("postgres://app:" + "Winter2024x9@db.acme.io/app", ["credential"]),
        ("line\n" * 500, []),
        ("line\n" * 501, ["long-body"]),
    ],
    ids=range(15),
)
def test_what_a_body_should_not_hold(skill, body, expected):
    assert codes(skill(body=body)) == expected


def test_a_bundled_file_is_searched_once_even_in_a_nested_skill(workspace, skill):
    workspace.write("report/inner/SKILL.md", document("description: Use when inside.", name="x"))
    workspace.write("report/inner/notes.md", TOKEN)
    found = [(each.code, each.severity) for each in lint(skill()).diagnostics]
    assert found == [("name-mismatch", "warning"), ("credential", "warning")]


def test_a_name_clashes_only_within_one_folder(workspace):
    for under in ("skills", ".claude/skills", "skills/old", "market/ann", "market/bob"):
        workspace.skill("report", under=under)
    assert codes(workspace.path) == []
    workspace.write("skills/report2/SKILL.md", document())
    assert codes(workspace.path) == ["duplicate-name", "name-mismatch"]


@pytest.mark.parametrize("folder", ["tests/fixtures/bad", "fixtures", "assets/sample"])
def test_a_fixture_is_data_unless_it_is_named(workspace, skill, folder):
    sample = workspace.write(f"report/{folder}/SKILL.md", "No frontmatter.")
    workspace.write("report/tests/broken.py", "import nowhere\ndef f(:")
    assert codes(skill()) == []
    assert codes(sample) == codes(sample.parent) == ["frontmatter"]


def test_a_link_to_a_skill_that_is_checked_too_repeats_nothing(workspace, skill):
    folder = skill("description: Reports.")
    (workspace / "copy/report").mkdir(parents=True)
    (workspace / "copy/report/SKILL.md").symlink_to(folder / "SKILL.md")
    assert codes(workspace.path) == codes(workspace / "copy") == ["vague-description"]


def test_descriptions_that_differ_as_their_names_do_are_not_alike(workspace):
    text = "Builds a complete {} server with tools, prompts, tests and docs. Use when asked for it"
    for language in ("java", "go"):
        workspace.skill(f"{language}-server", description=text.format(language))
    assert codes(workspace.path) == []


def test_near_identical_descriptions_are_paired(workspace):
    base = "Formats the monthly sales report as a table with totals. Use when asked for it"
    for name, description in {"a": base, "b": "Sings. Use when asked.", "c": f"{base} now"}.items():
        workspace.skill(name, description=description)
    [found] = lint(workspace.path).diagnostics
    assert (found.code, found.message[-4:]) == ("similar-description", "`a`.")
    family = [f"{base} in region {number}" for number in range(2000)]
    assert len(list(similar_pairs(family))) == 1999


_LINES = st.one_of(
    st.builds(
        "{}:{}{}".format,
        st.sampled_from(["name", "description", "license", "metadata", "compatibility", "  a"]),
        st.sampled_from([" ", " ", " ", "\t", "\n  ", " >\n  ", " &a ", " !!str "]),
        st.sampled_from(["report", "Use when asked.", "'Use when x'", "*a", ""])
        | st.text("when :#'\"\t\x85<=~%", max_size=8).map("Use when ".__add__),
    ),
    st.sampled_from(
        ["", "# note", "...", "  b: c", "\t", "<<: x", "? x", "allowed-tools:\n- Read"]
    ),
)


@settings(max_examples=300)
@given(st.lists(_LINES, max_size=3))
def test_whatever_passes_strict_passes_the_reference_validator(skill, lines):
    folder = skill(*lines)
    assert codes(folder, strict=True) or validate(folder) == []


def test_the_public_skills_get_the_findings_that_were_read():
    found = lint(shared("cases/public-skills")).diagnostics
    assert {each.severity for each in found} == {"warning"}
    counts = Counter(each.code for each in found)
    assert counts == {"upload-refused": 1, "long-body": 1}
