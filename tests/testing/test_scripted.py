import pytest

import arcli.testing
from arcli import Agent, AgentFailed, ModelError, load_agent
from arcli.testing import ScriptedModel, call


def add(a: int, b: int) -> int:
    """Add."""
    return a + b


def test_the_public_names():
    assert arcli.testing.__all__ == ["ScriptedModel", "call"]


def test_it_drives_the_real_loop(workspace):
    model = ScriptedModel(
        ["Let me see.", call("add", a=1, b=2), call("add", a=3, b=4)],
        lambda request: " and ".join(m.content for m in request.messages if m.role == "tool"),
    )
    assert Agent(prompt="Add.", tools=[add], model=model).ask("Sums?") == "3 and 7"
    assert [tool.name for tool in model.requests[0].tools] == ["add"]
    assert model.remaining == 0


def test_mappings_are_json_and_exceptions_are_raised(workspace):
    model = ScriptedModel({"n": 1}, ModelError("Down."))
    agent = Agent(prompt="Count.", output={"type": "object"}, model=model)
    assert agent.call("One") == {"n": 1}
    with pytest.raises(AgentFailed, match="Down"):
        agent.ask("Two")
    with pytest.raises(AgentFailed, match="3 requests, and has no reply left"):
        agent.ask("Three")


def test_in_a_block_it_answers_for_loaded_and_nested_agents(workspace):
    workspace.write("agents/inner.yaml", "prompt: Inner.\nmodel: anthropic/claude")
    path = workspace.write("agents/outer.yaml", "prompt: Outer.\ntools: [{agent: inner}]")
    agent = load_agent(path)
    with ScriptedModel(call("inner", message="Hi"), "Deep.", "Done.") as model:
        assert agent.ask("Go") == "Done."
    assert model.requests[1].messages[0].content == "Inner."
    with pytest.raises(AgentFailed, match="No model is set"):
        agent.ask("Go")
