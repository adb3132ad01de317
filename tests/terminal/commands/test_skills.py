import json
import runpy
import shlex

import pexpect
import pytest
import yaml

from arcli.definitions.trust import store_answer
from arcli.lint import parallel
from arcli.lint.formats import as_json
from arcli.lint.rules import RULES
from tests.support.skill_files import TOKEN, document, lint, serving, zipped
from tests.support.workspace import ARCLI, REPOSITORY


def test_list_gives_status_cause_and_cost(workspace):
    workspace.skill("report")
    workspace.skill("report", under=".claude/skills")
    workspace.write("skills/bad/SKILL.md", "---\nname: bad\n---\n")
    listed = json.loads(workspace.run("skills", "list", "--json").stdout)
    assert [(each["path"], each["status"]) for each in listed] == [
        ("skills/bad/SKILL.md", "broken"),
        ("skills/report/SKILL.md", "ok"),
        (".claude/skills/report/SKILL.md", "shadowed"),
    ]
    assert listed[1]["estimated_tokens"]["body"] == 3
    text = workspace.run("skills", "list").stdout
    assert "`description` is missing" in text
    assert "is shadowed by skills/report/SKILL.md" in text
    assert "estimates" in text


def test_list_searches_a_path_at_any_depth(workspace):
    workspace.skill("outer", under="a/b")
    workspace.skill("inner", under="a/b/outer")
    listed = json.loads(workspace.run("skills", "list", "a", "--json").stdout)
    assert [(each["name"], each["status"]) for each in listed] == [("outer", "ok"), ("inner", "ok")]


def test_a_remote_source_waits_for_trust(workspace):
    with serving({"/s.zip": zipped({"report/SKILL.md": document()})}) as server:
        workspace.write("arcli.yaml", f"skill_sources: ['{server.url}/s.zip']")
        assert "was left out" in workspace.run("skills", "list").stderr
        assert server.asked == []
        store_answer(workspace.path, True)
        assert "report" in workspace.run("skills", "list").stdout


def test_show_prints_what_the_model_gets(workspace):
    workspace.skill("report")
    shown = workspace.run("skills", "show", "report")
    assert shown.stdout.startswith('<skill_content name="report">')
    assert "<name>report</name>" in shown.stderr
    assert "Did you mean `report`?" in workspace.run("skills", "show", "reprot", code=2).stderr


def test_lint_shows_the_line_a_caret_and_a_remedy(workspace):
    workspace.skill("report", description="Use when: asked")
    text = workspace.run("skills", "lint", code=1).stdout
    assert "--> skills/report/SKILL.md:3:22\n3 | description: Use when: asked\n" in text
    assert "  | " + " " * 21 + "^\n  = help: Put the value in double quotes." in text


def test_diff_previews_and_fix_repairs(workspace):
    path = workspace.write("report/skill.md", document("description: Use when: asked"))
    preview = workspace.run("skills", "lint", path, "--fix", "--diff", code=1).stdout
    assert '+description: "Use when: asked"' in preview
    assert path.read_bytes() == document("description: Use when: asked")
    assert "no problems" in workspace.run("skills", "lint", path, "--fix").stdout


def test_a_zip_is_linted_under_its_own_name_and_never_fixed(workspace):
    workspace.write("s.zip", zipped({"report/SKILL.md": document("name: Report")}))
    text = workspace.run("skills", "lint", "s.zip", "--fix", code=1).stdout
    assert "--> s.zip/report/SKILL.md:3:7\n3 | name: Report" in text


def test_rules_are_selected_in_the_config_and_strict_fails_on_warnings(workspace):
    workspace.skill("report", "", description="Reports.")
    workspace.write("arcli.yaml", "lint: {ignore: [vague-description]}")
    found = json.loads(
        workspace.run("skills", "lint", "--strict", "--format", "json", code=1).stdout
    )
    assert [each["code"] for each in found] == ["empty-body"]
    assert list(found[0]) == ["path", "line", "column", "code", "severity", "message"]
    workspace.write("arcli.yaml", "lint: {select: [empty-bdoy]}")
    assert "Did you mean `empty-body`?" in workspace.run("skills", "lint", code=2).stderr


def test_finding_no_skill_is_an_error(workspace):
    assert "No skills were found" in workspace.run("skills", "lint", code=1).stderr
    assert "does not exist" in workspace.run("skills", "lint", "gone", code=2).stderr


def test_explain(workspace):
    assert "--fix quotes" in workspace.run("skills", "lint", "--explain", "yaml-syntax").stdout


def test_github_and_sarif_output(workspace):
    workspace.skill("report", description="Use when 100% #1 {x}", under="a, b")
    line = workspace.run("skills", "lint", "--format", "github", code=1).stdout
    assert line.startswith("::error file=a%2C b/report/SKILL.md,line=3,col=28,endColumn=34,title=")
    log = json.loads(workspace.run("skills", "lint", "--format", "sarif", code=1).stdout)
    [run] = log["runs"]
    [result] = run["results"]
    rules = run["tool"]["driver"]["rules"]
    assert (log["version"], len(rules), result["level"]) == ("2.1.0", len(RULES), "error")
    assert rules[result["ruleIndex"]]["id"] == result["ruleId"] == "yaml-cut-short"
    assert "{{x}}" in result["message"]["text"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2C%20b/report/SKILL.md"},
        "region": {"startLine": 3, "startColumn": 28, "endColumn": 34},
    }


@pytest.mark.parametrize(
    "arguments",
    ["lint", "lint --diff", "list", "list --json"]
    + [f"lint --format {name}" for name in ("json", "github", "sarif")],
)
def test_a_credential_is_never_echoed(workspace, arguments):
    workspace.skill("report", f"[key](x/{TOKEN}.md)", description=f"Use when #1 is {TOKEN}")
    done = workspace.run("skills", *arguments.split(), code=int(arguments.startswith("lint")))
    assert "ghp_****" in done.stdout
    assert TOKEN[4:14] not in done.stdout + done.stderr


def test_the_pre_commit_hook_lints_the_files_it_is_given(workspace):
    [hook] = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    path = workspace.write("report/SKILL.md", document("name: other"))
    assert "name-mismatch" in workspace.run(*shlex.split(hook["entry"])[1:], path, code=1).stdout


def test_new_asks_on_a_terminal_until_the_answers_will_do(workspace):
    child = pexpect.spawn(ARCLI[0], [*ARCLI[1:], "skills", "new"], encoding="utf-8", timeout=100)
    for expected, answer in [
        ("Name", "My Notes"),
        ("my-notes.*Name", "notes"),
        (">", "Use when: x"),
    ]:
        child.expect(expected)
        child.sendline(answer)
    child.expect("Created skills/notes/SKILL.md")
    child.expect(pexpect.EOF)
    assert 'description: "Use when: x"' in (workspace / "skills/notes/SKILL.md").read_text()


def test_a_large_collection_gets_the_same_findings_on_several_cores(workspace, monkeypatch):
    runpy.run_path(str(REPOSITORY / "benchmarks/corpus.py"))["write_skills"](workspace.path, 240)
    workspace.write("z/scripts/bad.sh", "fi")
    workspace.skill("z", under=".")
    shared_out = json.loads(workspace.run("skills", "lint", "--format", "json", code=1).stdout)
    monkeypatch.setattr(parallel, "_MOST_PROCESSES", 1)
    assert shared_out == [as_json(found) for found in lint(workspace.path).diagnostics]
    assert {each["code"] for each in shared_out} == {
        *("yaml-syntax", "dead-reference", "similar-description", "script-syntax")
    }


@pytest.mark.parametrize("arguments", [[], ["skills"], ["--strict"]])
def test_scripts_parsed_during_start_up_get_the_same_findings(workspace, arguments):
    workspace.skill("report")
    workspace.write("skills/report/good.py", "print('\\d')")
    workspace.write("skills/report/bad.py", "def f(:")
    done = workspace.run("skills", "lint", *arguments, code=int("--strict" in arguments))
    assert ("report/bad.py:1" in done.stdout, done.stderr) == (True, "")
    assert done.stdout.endswith("1 warning.\n")


def test_new_keeps_a_vague_description_and_says_so(workspace):
    done = workspace.run("skills", "new", "notes", "-d", "Formats notes.")
    assert "does not say when to use" in done.stderr
    assert "description: Formats notes.\n" in (workspace / "skills/notes/SKILL.md").read_text()


@pytest.mark.parametrize(("name", "remedy"), [("*", "skills list"), ("a/b", "skills new NAME")])
def test_show_gives_a_remedy_that_can_be_followed(workspace, name, remedy):
    assert remedy in workspace.run("skills", "show", name, code=2).stderr
