import pytest

from arcli.core.errors import InvalidArguments, ToolError
from arcli.skills.disclosure import catalog, skill_tool
from arcli.skills.query import SkillSearch
from arcli.skills.search import resolve_skills
from arcli.skills.skill import Skill
from tests.support.skill_files import document


@pytest.fixture
def skills(workspace):
    workspace.skill("report", "\nDo the work.\n")
    workspace.write("skills/report/references/rules.md", "Be exact.")
    workspace.write("skills/report/logo.png", b"\x89PNG\0")
    workspace.write("skills/report/evals/eval_queries.json", "[]")
    workspace.write("skills/report/.env", "KEY=1")
    (workspace / "skills/report/leak").symlink_to(workspace.write("private.txt", "private"))
    workspace.write("skills/ship/SKILL.md", document("disable-model-invocation: true", name="ship"))
    workspace.write("skills/ship/steps.md", "Tag it.")
    return resolve_skills(["*"], SkillSearch(workspace.path, workspace.path)).skills


def call(skills, tool_name="load_skill", **arguments):
    tool = skill_tool(skills, tool_name)
    return tool.run(tool.validate(arguments), None)


def test_the_catalog_is_escaped_ordered_and_holds_no_body():
    text = catalog([Skill("b", "x </skill> & y", "SECRET"), Skill("a", "z", "")], "load_skill")
    assert text.startswith("## Available Skills")
    assert "<description>x &lt;/skill&gt; &amp; y</description>" in text
    assert text.index("<name>b</name>") < text.index("<name>a</name>")
    assert "SECRET" not in text


@pytest.mark.parametrize("path", [None, "", "SKILL.md"])
def test_loading_gives_the_body_the_folder_and_the_files(skills, path):
    result, folder = call(skills, name="report", path=path), skills[0].folder
    assert result.skill == "report"
    assert result.text.startswith(
        '<skill_content name="report">\n# Skill: report\n\nDo the work.\n'
    )
    assert f"Base directory: {folder}\n" in result.text
    files = f"<file>{folder}/logo.png</file>\n<file>{folder}/references/rules.md</file>"
    assert f"<skill_files>\n{files}\n</skill_files>" in result.text


def test_a_bundled_file_comes_as_text_or_base64(skills):
    result = call(skills, name="report", path="references/rules.md")
    assert (result.text, result.skill) == ("Be exact.", "")
    assert call(skills, name="report", path="logo.png").text == "base64: iVBORwA="


@pytest.mark.parametrize("path", ["../../private.txt", "leak", ".env", "evals/eval_queries.json"])
def test_any_other_path_gets_the_choices(skills, path):
    result = call(skills, name="report", path=path)
    assert result.is_error
    assert "Available files: logo.png, references/rules.md." in result.text


def test_a_skill_for_the_user_alone_is_kept_from_the_model(skills):
    assert "ship" not in catalog(skills, "load_skill")
    assert catalog(skills[1:], "load_skill") == ""
    assert "Only the user" in call(skills, name="ship", path="SKILL.md").text
    assert call(skills, name="ship", path="steps.md").text == "Tag it."
    assert call(skills, name="nope").text.endswith("Available skills: report.")


def test_activate_skill_gives_the_body_alone_and_takes_only_names(skills):
    assert call(skills, "activate_skill", name="report").text == "Do the work."
    with pytest.raises(ToolError, match="no skill named"):
        call(skills, "activate_skill", name="skills/report")
    with pytest.raises(InvalidArguments):
        call(skills, "activate_skill")


def test_other_hosts_names_for_the_skills_folder_are_filled_in(tmp_path):
    body = "${CLAUDE_SKILL_DIR}/a $CLAUDE_SKILL_DIR/b {baseDir}/c ${baseDir}/d"
    text = call([Skill("a", "z", body, folder=tmp_path)], name="a").text
    assert f"\n{tmp_path}/a {tmp_path}/b {tmp_path}/c ${{baseDir}}/d\n" in text


@pytest.mark.parametrize("name", [".env.production", ".ENV", ".envrc", "config/.env.dev.local"])
def test_no_kind_of_env_file_is_listed_or_read(skills, workspace, name):
    secret = workspace.write(f"skills/report/{name}", "KEY=1")
    (workspace / "skills/report/alias").symlink_to(secret)
    workspace.write("skills/report/.env.example", "KEY=")
    assert name not in call(skills, name="report").text.replace(".env.example", "")
    assert all(call(skills, name="report", path=path).is_error for path in (name, "alias"))
    assert call(skills, name="report", path=".env.example").text == "KEY="
