"""Each project has its own variables, and each request may have its own model and key."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from arcli import Agent, AgentFailed, RunFailed, SetupError, load_agent
from arcli.core.secrets import redact
from arcli.testing import ScriptedModel
from tests.support.model_server import ModelServer, call, failure

TENANT_KEY = "sk-tenant-0123456789"


def project(workspace, name, dotenv, agent="prompt: p"):
    workspace.write(f"{name}/arcli.yaml", "format: 1")
    workspace.write(f"{name}/.env", dotenv)
    return load_agent(workspace.write(f"{name}/agents/a.yaml", agent))


def keys_sent(server):
    return [headers["Authorization"].removeprefix("Bearer ") for headers in server.headers]


def test_two_projects_each_use_their_own_server_key_and_model(workspace):
    with ModelServer() as north, ModelServer() as south:
        agents = {}
        for name, server in (("north", north), ("south", south)):
            server.fallback = lambda request: request["model"]
            dotenv = (
                f"ORIGIN={server.origin}\nOPENAI_BASE_URL=${{ORIGIN}}/v1\n"
                f"OPENAI_API_KEY=sk-{name}-0123456789\nARCLI_MODEL=openai/{name}"
            )
            agents[name] = project(workspace, name, dotenv)
        assert [agents[name].ask("Hi") for name in ("south", "north")] == ["south", "north"]
    assert keys_sent(north) == ["sk-north-0123456789"]
    assert keys_sent(south) == ["sk-south-0123456789"]
    assert redact("sk-north-0123456789 sk-south-0123456789") == "[redacted] [redacted]"


def test_a_project_without_a_key_does_not_get_anothers(workspace):
    project(workspace, "north", "OPENAI_API_KEY=sk-north-0123456789")
    south = project(workspace, "south", "", "prompt: p\nmodel: openai/gpt-4.1")
    with pytest.raises(AgentFailed, match="needs OPENAI_API_KEY"):
        south.ask("Hi")


def test_commands_and_code_get_their_own_projects_variables(workspace, server):
    workspace.write("south/agents/code.py", "def shop(ctx) -> str:\n    return ctx.env['SHOP']")
    fields = "prompt: p\nallowed_commands: [printenv]\npass_env: [SHOP]\ntools: [code.py:shop]"
    project(workspace, "north", "SHOP=north")
    south = project(workspace, "south", "SHOP=south", fields)
    server.script(call("bash", command="printenv SHOP"), call("shop"), "Done.")
    south.ask("Go")
    results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert [result.split()[-1] for result in results] == ["south", "south"]
    assert os.environ["SHOP"] == "north"


def test_a_model_for_one_request_reaches_nested_agents_and_keeps_nameless_settings(
    server, workspace
):
    inner = Agent(name="inner", prompt="i", model="openai/small")
    chat = Agent(prompt="p", model={"temperature": 0.25}, tools=[inner]).conversation()
    server.script(call("inner", message="Hi"), "Hello.", "Done.", "Again.")
    chat.ask("Go", model="openai/large")
    chat.ask("More")
    assert [request["model"] for request in server.requests] == ["large"] * 3 + ["scripted"]
    assert server.requests[0]["temperature"] == 0.25


def test_each_tenants_key_goes_with_its_own_request(server, workspace):
    server.fallback = lambda request: "Hello."
    agent = Agent(prompt="p")
    keys = [f"sk-tenant-{number:010}" for number in range(20)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: agent.ask(key[-4:], api_key=key), keys))
    sent = {
        r["messages"][1]["content"]: key
        for r, key in zip(server.requests, keys_sent(server), strict=True)
    }
    assert sent == {key[-4:]: key for key in keys}
    agent.ask("Hi")
    assert keys_sent(server)[-1] == os.environ["OPENAI_API_KEY"]


def test_a_requests_key_needs_none_in_the_project_and_reaches_no_other_server(server, workspace):
    del os.environ["OPENAI_API_KEY"]
    with ModelServer() as elsewhere:
        same = Agent(name="same", prompt="s")
        other = Agent(name="other", prompt="o", model={"name": "m", "api_base": elsewhere.url})
        server.script(call("same", message="Hi"), "Hi.", call("other", message="Hi"), "Done.")
        elsewhere.script("Hi.")
        Agent(prompt="p", tools=[same, other]).conversation(api_key=TENANT_KEY).ask("Go")
    assert keys_sent(server) == [TENANT_KEY] * 4
    assert "Authorization" not in elsewhere.headers[0]


def test_a_requests_key_is_redacted_while_it_is_in_use_and_then_forgotten(server, workspace):
    server.script(failure(401, f"Bad key {TENANT_KEY}"))
    with pytest.raises(AgentFailed, match=r"Bad key \[redacted\]"):
        Agent(prompt="p").ask("Hi", api_key=TENANT_KEY)
    assert redact(TENANT_KEY) == TENANT_KEY


def test_an_empty_key_does_not_fall_back_on_the_projects(server, workspace):
    with pytest.raises(SetupError, match="`api_key` is empty"):
        Agent(prompt="p").ask("Hi", api_key="")
    assert server.requests == []


def test_the_event_of_a_failure_holds_no_key(server, workspace):
    seen = []
    agent = Agent(prompt="p", model=ScriptedModel(OSError(os.environ["OPENAI_API_KEY"])))
    with pytest.raises(AgentFailed):
        agent.ask("Hi", on_event=seen.append)
    assert isinstance(seen[-1], RunFailed)
    assert seen[-1].error == "OSError: [redacted]"


def test_a_bad_model_mapping_fails_as_the_agent_is_made():
    with pytest.raises(SetupError, match="Did you mean `temperature`"):
        Agent(prompt="p", model={"temprature": 0})
