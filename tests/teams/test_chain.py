import pytest

from arcli import Agent, AgentFailed, Agents
from tests.support.chats import said
from tests.support.model_server import failure
from tests.support.teams import prompts


@pytest.fixture(autouse=True)
def _numbered(server, workspace):
    server.fallback = lambda request: f"reply {len(server.requests)}"


def group(**fields):
    return Agents(*(Agent(name=name, prompt=name, **fields.get(name, {})) for name in "abcd"))


def test_each_step_reads_its_predecessors_and_a_name_may_repeat(server):
    assert group().chain("a", "b", "a", "c").ask("hi") == "reply 4"
    assert prompts(server) == list("abac")
    assert said(server.requests[2])[:4:3] == ["hi", "reply 2"]


@pytest.mark.parametrize(("target", "expected"), [("c", "acb"), ("d", "ad")])
def test_a_hand_over_comes_first_and_the_chain_goes_on_only_after_a_step(server, target, expected):
    group(a={"next_agent": target}).chain("a", "b", "c", "b").ask("hi")
    assert prompts(server) == list(expected)


def test_handing_back_for_ever_is_stopped(server):
    group(b={"next_agent": "a"}).chain("a", "b", "c").ask("hi")
    assert prompts(server) == list("ab" * 21 + "c")


def test_a_failure_ends_the_chain(server):
    server.script("one", failure(400))
    with pytest.raises(AgentFailed):
        group().chain("a", "b", "c").ask("hi")
    assert prompts(server) == list("ab")


def test_the_fallback_gets_the_failed_steps_input_once(server):
    server.script("one", failure(400), "saved", failure(400), failure(400))
    chain = group().chain("a", "b", "c", fallback="d")
    assert chain.ask("hi") == "saved"
    assert said(server.requests[2])[:2] == ["hi", "one"]
    with pytest.raises(AgentFailed):
        chain.ask("hi")
    assert prompts(server) == list("abdad")


def test_names_are_checked_at_once():
    with pytest.raises(ValueError, match="no agent named 'e'"):
        group().chain("a", "e")
    with pytest.raises(ValueError, match="at least one"):
        group().chain()
