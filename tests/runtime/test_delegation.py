import pytest

from arcli import Agent, AgentFailed, Agents, Context, tool
from tests.support.model_server import call

translator = Agent(name="translator", description="Translates.", prompt="Translate.")


def last(server, index):
    return server.requests[index]["messages"][-1]["content"]


def test_an_agent_as_a_tool_reports_its_activity_as_nested(server, workspace):
    server.script(call("translator", message="Hello"), "Hallo", "It is Hallo.")
    events = list(Agent(name="desk", prompt="p", tools=[translator]).stream("go"))
    offered = server.requests[0]["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == (
        "Translates.",
        ["message"],
    )
    assert [m["content"] for m in server.requests[1]["messages"]] == ["Translate.", "Hello"]
    assert last(server, 2) == "Hallo"
    finished = [(e.agent, e.depth) for e in events if e.type == "agent_finished"]
    assert finished == [("translator", 1), ("desk", 0)]
    assert events[-1].usage.input_tokens == 30


def test_an_agents_inputs_become_the_tools_parameters(server, workspace):
    doubler = Agent(name="doubler", prompt="Double {{n}}.", inputs={"n": int})
    server.script(call("doubler", n="x"), call("doubler", n=4), "8", "ok")
    Agent(prompt="p", tools=[doubler]).ask("go")
    assert "not of type 'integer'" in last(server, 1)
    assert server.requests[2]["messages"][0]["content"] == "Double 4."


def test_ask_agent_passes_on_no_context(server, workspace):
    def consult(ctx: Context) -> str:
        return ctx.ask_agent("expert", "question")

    expert = Agent(name="expert", prompt=lambda ctx: f"I see {ctx.get_optional(int)}")
    desk = Agents(Agent(name="desk", prompt="p", tools=[consult]), expert)["desk"]
    server.script(call("consult"), "answer", "done")
    events = list(desk.stream("go", context=[7]))
    assert server.requests[1]["messages"][0]["content"] == "I see None"
    assert last(server, 2) == "answer"
    assert [e.agent for e in events if e.type == "agent_started" and e.depth] == ["expert"]


def asking(name, other):
    return Agent(name=name, prompt=lambda ctx: ctx.ask_agent(other, "hi"))


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ([asking("a", "a")], "circle: a > a"),
        ([asking("a", "b"), asking("b", "a")], "circle: a > b > a"),
        ([asking("a", "nobody")], "no agent named `nobody`"),
        ([asking("a" * n, "a" * (n + 1)) for n in range(1, 12)], "at most 8 deep"),
    ],
)
def test_circles_depth_and_unknown_names_fail(server, workspace, agents, message):
    with pytest.raises(AgentFailed, match=message):
        Agents(*agents)["a"].ask("go")
    assert server.requests == []


def test_a_member_given_as_a_tool_has_its_groups_tools_and_passes_on_their_flag(server, workspace):
    clerk = Agent(name="clerk", prompt="c", tools=["balance"])
    balance = tool(lambda: "7", name="balance", sensitive=True)
    group = Agents(Agent(name="desk", prompt="d", tools=[clerk]), clerk, tools=[balance])
    server.script(call("clerk", message="How much?"), call("balance"), "Seven.", "It is seven.")
    *_, finished = group["desk"].stream("go")
    assert (last(server, 2), finished.sensitive) == ("7", True)
