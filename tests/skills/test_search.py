import shutil
from dataclasses import replace

import pytest

from arcli.skills import opened_source
from arcli.skills.query import EVERY_SKILL, SkillSearch
from arcli.skills.search import resolve_skills, survey
from arcli.skills.skill import Skill
from arcli.skills.sources import SkillSource
from tests.support.skill_files import document


class Provider(dict):
    def load(self, source):
        return self.get(source)


@pytest.fixture
def search(workspace, home):
    return SkillSearch(workspace / "agents", workspace.path, home)


def outcome(wanted, search):
    skills, diagnostics = resolve_skills(wanted, search)
    return [s.instructions for s in skills], [(d.severity, d.code) for d in diagnostics]


def test_each_place_outranks_the_next(workspace, home, search):
    places = ["own", "agents/skills", "agents", "vendor", "skills", ".agents/skills"]
    places += [".claude/skills", f"{home}/.agents/skills", f"{home}/.claude/skills"]
    for place in places:
        workspace.skill("report", place, under=place)
    search = replace(
        search,
        request_provider=Provider(report=document(body="request_provider").decode()),
        inline=[Skill("report", "Inline.", "inline")],
        provider=Provider(report=document(body="provider").decode()),
        sources=[SkillSource.from_local_dir(workspace / "own")],
        project_sources=[SkillSource.from_local_dir(workspace / "vendor")],
    )
    for field, nothing in [("request_provider", None), ("inline", ()), ("provider", None)]:
        assert outcome(["report"], search)[0] == [field]
        search = replace(search, **{field: nothing})
    for place in places:
        assert outcome(["report"], search)[0] == [place]
        shutil.rmtree(workspace / place / "report")
    assert ("error", "skill-not-found") in outcome(["report"], search)[1]


def test_a_request_provider_replaces_everything_even_when_it_is_empty(workspace, search):
    workspace.skill("report")
    search = replace(search, request_provider=Provider())
    wanted = ["report", Skill("tone", "Inline.", "Be brief.")]
    assert outcome(wanted, search) == ([], [("error", "skill-not-found")] * 2)


@pytest.mark.parametrize("wanted", ["report", "*"])
def test_the_later_source_wins_with_a_warning_and_a_repeat_keeps_its_place(
    workspace, search, wanted
):
    for place in ("first", "second"):
        workspace.skill("report", place, under=place)
    sources = [SkillSource.from_local_dir(workspace / n) for n in ("first", "second", "first")]
    [skill], [warning] = resolve_skills([wanted], replace(search, sources=sources))
    assert (skill.instructions, warning.severity) == ("second", "warning")
    assert "from first/report/SKILL.md is shadowed by second/report/SKILL.md" in warning.message


def test_a_star_leaves_out_the_home_folder(workspace, home, search):
    workspace.skill("ours", "ours")
    workspace.skill("mine", "mine", under=f"{home}/.claude/skills")
    assert outcome(["*"], search) == (["ours"], [])
    assert outcome([EVERY_SKILL], search) == (["ours", "mine"], [])


def test_a_broken_skill_fails_by_name_and_is_skipped_under_a_star(workspace, search):
    workspace.skill("good", "good")
    workspace.write("skills/bad/SKILL.md", "No frontmatter.")
    assert outcome(["bad"], search) == ([], [("error", "frontmatter")])
    assert outcome(["*"], search) == (["good"], [("warning", "frontmatter")])


def test_a_repaired_skill_loads_with_a_warning(workspace, search):
    workspace.skill("report", description="Use when: asked")
    assert outcome(["report"], search) == (["Do the work."], [("warning", "yaml-syntax")])


@pytest.mark.parametrize("base", ["agents", "."])
def test_one_name_twice_in_a_source_cannot_be_asked_for(workspace, search, base):
    workspace.skill("report")
    workspace.write("skills/report-copy/SKILL.md", document())
    search = replace(search, base=workspace / base)
    assert outcome(["report"], search) == ([], [("error", "duplicate-name")])
    assert [found.status for found in survey(search)] == ["ok", "ok"]
    assert outcome(["*"], search) == ([], [("warning", "duplicate-name")] * 2)


@pytest.mark.parametrize("under", ["skills", "vendor"])
def test_a_path_picks_one_of_two_skills_of_a_name(workspace, search, under):
    workspace.write("agents/a.yaml")
    for owner in ("ann", "bob"):
        workspace.skill("report", owner, under=f"{under}/{owner}")
    if under == "vendor":
        search = replace(search, sources=[SkillSource.from_local_dir(workspace / under)])
    [clash] = resolve_skills(["report"], search).diagnostics
    assert "such as `ann/report`" in clash.remedy
    assert outcome(["ann/report"], search) == (["ann"], [])
    assert outcome(["*", f"../{under}/bob/report"], search) == (["bob"], [])


def test_repeats_collapse_and_two_skills_of_one_name_do_not(workspace, search):
    workspace.skill("report")
    workspace.write("agents/other.md", document())
    assert outcome(["report", "../skills/report", "*"], search) == (["Do the work."], [])
    assert outcome(["report", "other.md"], search)[1] == [("error", "duplicate-name")]


def test_a_skill_is_found_by_its_own_name_and_keeps_its_real_folder(workspace, search):
    path = workspace.write("skills/folder/SKILL.md", document().decode().encode("utf-16"))
    workspace.skill("inner", "inner", under="skills/folder")
    assert resolve_skills(["report"], search).skills[0].folder == path.parent
    assert resolve_skills(["folder"], search).skills[0].name == "report"
    assert outcome(["inner"], search)[0] == ["inner"]


def test_a_missing_skill_or_source_is_an_error_with_a_remedy(workspace, search):
    workspace.skill("report")
    [missing] = resolve_skills(["reprot"], search).diagnostics
    assert (missing.path, missing.remedy) == ("", "Did you mean `report`?")
    search = replace(search, sources=[SkillSource.from_local_dir("gone")])
    assert outcome(["report"], search)[1] == [("error", "skill-source")]
    assert outcome([EVERY_SKILL], search) == (["Do the work."], [("warning", "skill-source")])


def test_one_named_skill_is_read_afresh_without_parsing_the_rest(workspace, search, monkeypatch):
    for number in range(20):
        workspace.skill(f"other-{number}", "Mentions report.")
    parsed, read = [], opened_source.read_document
    monkeypatch.setattr(
        opened_source, "read_document", lambda file: parsed.append(file) or read(file)
    )
    for body in ("one", "two"):
        workspace.skill("report", body)
        assert outcome(["report"], search) == ([body], [])
    assert {file.expected_name for file in parsed} == {"report"}
