import pytest

from arcli import Agent, AgentFailed, Agents, DefinitionError, Skill, SkillInfo
from tests.support.model_server import call


class Provider:
    def __init__(self, body):
        self.body, self.asked = body, []

    def load(self, source):
        self.asked.append(source)
        document = f"---\nname: writing\ndescription: Writes. Use when asked.\n---\n{self.body}\n"
        return document if source.startswith("writing") else None


INLINE = Skill("writing", "Writes. Use when asked.", "inline body")


def activated(server, agent, **options):
    server.script(call("activate_skill", name="writing"), "ok")
    agent.ask("hi", **options)
    return server.requests[-1]["messages"][-1]["content"]


def writer(**fields):
    fields = {"skills": ["writing"], **fields}
    return Agent(name="writer", prompt="p", skill_tool="activate_skill", **fields)


def test_skills_are_disclosed_step_by_step_and_bring_bash(server, workspace):
    workspace.skill("report", "Read references/rules.md.")
    workspace.write("skills/report/references/rules.md", "Rule one.")
    workspace.skill("unlisted")
    server.script(
        call("load_skill", name="report"),
        call("load_skill", name="report", path="references/rules.md"),
        call("load_skill", name="unlisted"),
        "ok",
    )
    events = list(Agent(prompt="p", skills=["report"], path=None).stream("hi"))
    seen = [("Read references" in str(r), "Rule one." in str(r)) for r in server.requests[:3]]
    assert seen == [(False, False), (True, False), (True, True)]
    assert "no skill named `unlisted`" in server.requests[3]["messages"][-1]["content"]
    assert [e.skill for e in events if e.type == "skill_loaded"] == ["report"]
    assert [t["function"]["name"] for t in server.requests[0]["tools"]] == [
        "load_skill",
        "bash",
        "bash_job",
    ]


def test_activate_skill_gives_the_body_alone_and_no_shell(server, workspace):
    workspace.skill("writing", "file body")
    assert activated(server, writer(path=None)) == "file body"
    assert [t["function"]["name"] for t in server.requests[0]["tools"]] == ["activate_skill"]


def test_the_requests_provider_beats_inline_skills_which_beat_the_agents(server, workspace):
    fallback = Provider("provider body")
    assert activated(server, writer(skill_provider=fallback.load)) == "provider body"
    grouped = Agents(writer(), skills=[INLINE], skill_provider=fallback)["writer"]
    assert activated(server, grouped) == "inline body"
    assert activated(server, grouped, context=[Provider("request body")]) == "request body"


def test_inline_names_are_unique():
    with pytest.raises(ValueError, match="Two inline skills"):
        Agents(skills=[INLINE, INLINE])


@pytest.mark.parametrize(
    ("skills", "code"),
    [(["absent"], "skill-not-found"), (["writing", "writing-too"], "duplicate-name")],
)
def test_a_bad_skill_fails_before_the_prompt_is_built(server, workspace, skills, code):
    class Varied(Provider):
        def load(self, source):
            self.body = source
            return super().load(source)

    built = []
    agent = Agent(prompt=built.append, skills=skills, skill_provider=Varied(""))
    with pytest.raises(AgentFailed) as failed:
        agent.ask("hi")
    assert isinstance(failed.value.__cause__, DefinitionError)
    assert [d.code for d in failed.value.__cause__.diagnostics] == [code]
    assert (built, server.requests) == ([], [])


def test_metadata_is_published_unchanged_and_reads_no_skill(server, workspace):
    provider = Provider("body")
    info = SkillInfo("writing-v2", "Writing help", tags=("prose",))
    agent = writer(skills=lambda ctx: [info] * ctx.get(int), skill_provider=provider)
    assert agent.skill_info(context=[1]) == [info]
    assert writer(skills=["a", "a"]).skill_info() == [SkillInfo("a", "a")]
    assert provider.asked == []
    assert activated(server, agent, context=[2]) == "body"
    assert provider.asked == ["writing-v2"]


def test_a_loaded_skill_is_refreshed_on_the_next_turn(server, workspace):
    workspace.skill("writing", "old text")
    chat = writer(path=None).conversation()
    server.script(call("activate_skill", name="writing"), "ok", "ok")
    chat.ask("one")
    workspace.skill("writing", "new text")
    chat.ask("two")
    assert "new text" in str(server.requests[2])
    assert "old text" not in str(server.requests[2])
