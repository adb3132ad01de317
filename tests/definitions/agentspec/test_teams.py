"""Reading Swarms, managers, remote and specialised agents, and exporting flows and teams."""

import json

import pytest
from pyagentspec.serialization import AgentSpecDeserializer

from arcli.teams.remote import RemoteAgent
from tests.support.agent_spec import codes, load, member, part, ref, save, typed
from tests.support.model_server import call
from tests.support.workspace import REPOSITORY

pytestmark = pytest.mark.usefixtures("workspace")

A, B, C = (ref(f"{name}-agent") for name in "abc")


def _team(kind, *members, **fields):
    entries = [member("a"), member("b", system_prompt="In {{language}}."), *members]
    shared = {"$referenced_components": {each["id"]: each for each in entries}}
    return part(kind, "team", agentspec_version="26.3.1", **shared, **fields)


def _swarm(*members, **fields):
    return _team("Swarm", *members, **{"first_agent": A, "relationships": [[A, B]], **fields})


def _remote(**fields):
    usual = {"agent_url": "http://127.0.0.1:1/a2a", "connection_config": {}}
    return part("A2AAgent", "far", agentspec_version="26.3.1", **{**usual, **fields})


@pytest.mark.parametrize(
    ("written", "mode"),
    [(None, "optional"), (True, "optional"), (False, "never"), ("always", "always")],
)
def test_a_swarm_shares_its_members_and_takes_their_inputs(written, mode):
    agent = load(_swarm(relationships=[[A, B], [B, A]], handoff=written)).agent
    swarm = agent.internal.team
    (a, b), back = swarm.relationships
    assert (swarm.first_agent, back, swarm.handoff) == (a, (b, a), mode)
    assert list(agent.inputs) == ["language"]


def test_a_manager_asks_its_workers_and_fills_the_teams_outputs(server):
    document = _team("ManagerWorkers", group_manager=A, workers=[B], outputs=typed(n="integer"))
    server.script(call("send_message", recipient="b", message="Count."), "Drei", '{"n": 3}')
    assert load(document).agent.call({"language": "German"}) == {"n": 3}
    assert server.requests[1]["messages"][0]["content"] == "In German."


def test_a_remote_agent_takes_its_settings_and_contacts_nothing(workspace):
    connection = {
        "timeout": 5,
        "headers": {"X-Team": "7"},
        "verify": False,
        "ssl_ca_cert": "ca.pem",
    }
    session = {"timeout": 9, "poll_interval": 0.5, "max_retries": 1}
    agent = load(_remote(connection_config=connection, session_parameters=session)).agent
    assert agent.internal.team == RemoteAgent(
        url="http://127.0.0.1:1/a2a",
        timeout=5,
        headers={"X-Team": "7"},
        verify=False,
        ca_file=str(workspace / "ca.pem"),
        task_timeout=9,
        poll_interval=0.5,
        max_poll_errors=1,
    )


def test_a_specialised_agent_adds_instructions_and_tools(server):
    extra = part(
        "AgentSpecializationParameters",
        additional_instructions="Speak {{language}}.",
        additional_tools=[part("ClientTool", "look")],
    )
    document = _team("SpecializedAgent", agent=A, agent_specialization_parameters=extra)
    server.script("Ja")
    load(document).agent.ask("Hi", inputs={"language": "German"})
    (request,) = server.requests
    assert request["messages"][0]["content"] == "You are a.\n\nSpeak German."
    assert request["tools"][0]["function"]["name"] == "look"


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (_swarm(relationships=[]), "error missing-key"),
        (_swarm(relationships=[[A]]), "error wrong-type"),
        (_swarm(relationships=[[A, B], [A, B]]), "error duplicate-pair"),
        (_swarm(relationships=[[B, A]]), "warning unreachable-agent"),
        (_swarm(handoff="sometimes"), "error wrong-type"),
        (_swarm(member("a", id="c-agent"), relationships=[[A, C]]), "error duplicate-agent"),
        (_team("ManagerWorkers", group_manager=A, workers=[]), "error missing-key"),
        (_team("ManagerWorkers", group_manager=A, workers=[A, B]), "error wrong-component"),
        (_remote(agent_url="<IP ADDRESS>"), "note needs-url"),
        (_remote(session_parameters={"poll_interval": 0}), "error wrong-type"),
    ],
)
def test_mistakes_in_a_team(document, expected):
    assert codes(document, checking=True) == [expected]


def test_handoffs_are_exported_as_a_swarm_that_the_sdk_loads(workspace):
    workspace.write("agents/front.yaml", "prompt: Greet.\nhandoffs: [billing, returns]\n")
    workspace.write("agents/billing.yaml", "prompt: Bill.\nhandoffs: [front]\n")
    workspace.write("agents/returns.json", json.dumps(member("returns")))
    text = workspace.run("agents", "export", "front", "-m", "openai/gpt-4.1-mini").stdout
    swarm = AgentSpecDeserializer().from_json(text)
    pairs = [(one.name, other.name) for one, other in swarm.relationships]
    assert pairs == [("front", "billing"), ("front", "returns"), ("billing", "front")]
    assert (swarm.first_agent.system_prompt, swarm.handoff) == ("Greet.", "always")
    assert len(load(json.loads(text)).agent.internal.team.relationships) == 3


def test_a_flow_is_exported_with_another_model_and_loads_again(workspace):
    path = REPOSITORY / "agents/triage.yaml"
    text = workspace.run("agents", "export", path, "-m", "openai/gpt-4.1-mini").stdout
    exported = AgentSpecDeserializer().from_json(text)
    models = {each.llm_config.model_id for each in exported.nodes if hasattr(each, "llm_config")}
    assert models == {"gpt-4.1-mini"}
    assert len(load(save(json.loads(text))).agent.internal.team.flow.nodes) == 6


def test_a_remote_agents_null_certificates_are_none():
    connection = dict.fromkeys(("key_file", "cert_file", "ssl_ca_cert"))
    remote = load(_remote(connection_config=connection)).agent.internal.team
    assert (remote.key_file, remote.cert_file, remote.ca_file) == (None, None, None)


def test_an_export_withholds_a_remote_agents_password(workspace):
    path = save(_remote(agent_url="https://ann:swordfish-77@agent.invalid/a2a"))
    assert "swordfish-77" not in workspace.run("agents", "export", path).stdout


def test_an_exported_price_and_stream_are_known_keys(workspace):
    model = "{name: openai/gpt-4.1-mini, stream: false, price: {input: 1, output: 2}}"
    workspace.write("agents/paid.yaml", f"prompt: Hi.\nmodel: {model}\n")
    document = json.loads(workspace.run("agents", "export", "paid").stdout)
    assert "warning unknown-key" not in codes(document)


def test_an_agent_that_hands_over_only_to_itself_is_exported_alone(workspace):
    workspace.write("agents/solo.yaml", "prompt: Hi.\nhandoffs: [solo]\n")
    text = workspace.run("agents", "export", "solo", "-m", "openai/gpt-4.1-mini").stdout
    assert json.loads(text)["component_type"] == "Agent"
