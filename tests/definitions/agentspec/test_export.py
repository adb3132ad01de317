import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from arcli import Agent
from arcli.agent.shapes import input_shape, output_shape
from arcli.core.errors import SetupError
from arcli.definitions.agentspec.export import export
from arcli.definitions.loading import Loader, project_for
from arcli.definitions.project import open_project
from arcli.definitions.related_agents import RelatedAgents
from arcli.runtime.shell_policy import shell_policy
from tests.support.agent_spec import codes, load, part, ref, results, run, save, spec
from tests.support.model_server import call, calls
from tests.support.web_api import WebApi
from tests.support.workspace import REPOSITORY, shared

pytestmark = pytest.mark.usefixtures("workspace")


def exported(source, model=None, folder=None, **options):
    definition = load(source, checking=True, **options)
    related = RelatedAgents(Loader(open_project(), Agent, checking=True).load)
    return export(definition, open_project(), model, folder or Path.cwd(), related)


def sdk_load(text, supplied=None):
    serialization = pytest.importorskip("pyagentspec.serialization")
    return serialization.AgentSpecDeserializer().from_yaml(text, components_registry=supplied)


def round_trip(source, **options):
    document = exported(source, **options).document
    assert sdk_load(json.dumps(document)).name == document["name"]
    return load(save(document, "exported.json"), checking=True)


def test_export_then_import_sends_the_same_requests(server, workspace):
    workspace.write(
        "agents/shop.py",
        '''
        from enum import Enum

        class Size(Enum):
            S = "s"

        def price(item: str, size: Size, count: int = 2, note=None):
            """Gives a price."""
            return {"total": count * 3, "size": size.name}
        ''',
    )
    workspace.write("notes.txt", "Open late.")
    path = workspace.write(
        "agents/shop.yaml",
        r"""
        model: {temperature: 0.3}
        prompt: You help {{who}}.
        inputs: {who: {default: a guest}, question: string}
        output: {type: object, properties: {answer: {type: string}}, required: [answer]}
        filter_input: [{replace: '\d{4}', with: "#"}]
        on_fail: {retry: 1}
        limit: {requests: 100, per: 1s}
        tools:
          - read_file
          - {function: shop.py:price, name: cost}
          - {function: shop.py:price, confirm: true}
          - name: find
            inputs: {id: integer}
            http: {url: "${SHOP_URL}/{{id}}", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
        """,
    )
    order = {"item": "hat", "size": "s"}
    wanted = calls(
        ("cost", order), ("price", order), ("find", {"id": 7}), ("read_file", {"path": "notes.txt"})
    )
    with WebApi() as api:
        os.environ.update(SHOP_URL=api.url, SHOP_TOKEN="token-0192837465")
        seen = []
        for definition in (load(path), round_trip(path)):
            server.script(wanted, '{"answer": "Six."}')
            answer = run(definition, "Card 1234?")
            first = server.requests[-2]
            names = [tool["function"]["name"] for tool in first.pop("tools")]
            cost, *others = results(server)
            seen.append((answer, first, names, json.loads(cost), others))
    assert seen[0] == seen[1]
    assert seen[0][3] == {"total": 6, "size": "S"}
    assert [got.headers["Authorization"] for got in api.received] == ["Bearer token-0192837465"] * 2
    assert "0192837465" not in (workspace / "exported.json").read_text()


@pytest.mark.parametrize(
    "model",
    [
        "openai/gpt-4.1-mini",
        "anthropic/claude-sonnet-4-5",
        "openrouter/meta/llama",
        "local",
        "{temperature: 0}",
        "{name: ollama/qwen3, api_base: 'http://a.test:11434', context_window: 9000}",
        "{name: openai/m, api_base: 'https://a.test/x', api_key_env: K, retries: 1, timeout: 9}",
        "{name: anthropic/m, api_base: 'https://a.test', seed: 1}",
    ],
)
def test_a_model_comes_back_the_same(workspace, model):
    path = workspace.write("a.yaml", f"prompt: Hi\nmodel: {model}")
    assert round_trip(path).agent.model == load(path).agent.model


def test_procedures_and_mcp_servers_come_back_the_same(workspace):
    path = workspace.write(
        "a.yaml",
        """
        prompt: Hi
        human_in_the_loop: false
        tools:
          - {procedure: a.b.p, inputs: {x: integer}, outputs: {y: string}, confirm: true}
          - name: h
            timeout: 5
            http: {url: "https://a.test/{{x}}", allow: "https://a.test", retries: 2, body: x}
          - {mcp: {command: python, args: [s.py], env: {A: b}}, confirm: [drop], prefix: db_}
          - {mcp: {url: "https://a.test/sse", timeout: 5}, only: [a], confirm: true}
          - {mcp: {url: "https://a.test/mcp"}, only: [b, c], confirm: [c]}
        """,
    )
    before, after = load(path).agent, round_trip(path).agent
    assert (after.tools[:4], after.human_in_the_loop) == (before.tools[:4], False)
    assert [(each.name, each.confirm) for each in after.tools[4].only] == [("b", None), ("c", True)]


def test_a_python_agent_with_typed_inputs_and_output(workspace):
    path = workspace.write(
        "planner.py",
        """
        from dataclasses import dataclass
        from arcli import Agent

        @dataclass
        class Stop:
            place: str

        @dataclass
        class Trip:
            stops: list[Stop]
            days: int | None = None

        planner = Agent(name="planner", prompt="Plan.", inputs=Trip, output=Trip)
        dynamic = Agent(name="dynamic", prompt=lambda ctx: "Plan.")
        """,
    )
    agent = round_trip(f"{path}:planner").agent
    trip = {"stops": [{"place": "Bern"}], "days": None}
    assert input_shape(agent.inputs).check_inputs({"stops": trip["stops"]}) == trip
    assert output_shape(agent.output).parse(json.dumps(trip)) == trip
    with pytest.raises(SetupError, match="computes its prompt"):
        exported(f"{path}:dynamic")


def test_what_is_not_carried_over_is_named(workspace):
    workspace.write("other.yaml", "prompt: Hi")
    path = workspace.write(
        "a.yaml",
        """
        prompt: Hi $SKILLS
        skills: [{name: tone, description: Sets the tone., instructions: Be brief.}]
        allowed_commands: [bc]
        max_rounds: 3
        tools: [{agent: other.yaml}]
        """,
    )
    named = {line.partition(":")[0] for line in exported(path).lost}
    assert named == {"skills", "allowed_commands", "max_rounds", "tool other", "model"}
    assert round_trip(path).agent.max_rounds == 3


def test_secrets_become_references_that_can_be_supplied():
    secrets = {
        "m.api_key": "hidden-1",
        "m.key_file": "/hidden/key.pem",
        "r.sensitive_headers": {"X-Pin": "hidden"},
        "r.headers": {"Authorization": "Bearer hidden-2"},
        "r.query_params": {"api_key": "hidden-3"},
        "r.url": "https://me:hidden-4@a.test/",
        "r.data": '{"password": "hidden-5"}',
        "s.env": {"GITHUB_TOKEN": "hidden-6"},
        "s.args": ["--token", "hidden-7"],
    }

    def fields(owner):
        return {"id": owner} | {key[2:]: value for key, value in secrets.items() if key[0] == owner}

    source = spec(
        system_prompt="The key is hidden-1.",
        llm_config=part("VllmConfig", model_id="x", url="a.test", **fields("m")),
        tools=[part("RemoteTool", http_method="GET", **fields("r"))],
        toolboxes=[
            part(
                "MCPToolBox",
                client_transport=part("StdioTransport", command=sys.executable, **fields("s")),
            )
        ],
    )
    written = exported(source)
    assert "hidden" not in json.dumps([written.document, written.lost])
    assert written.document["$referenced_components"]["m"]["api_key"] == ref("m.api_key")
    assert sdk_load(json.dumps(written.document), secrets).llm_config.api_key == "hidden-1"
    assert all(code.startswith("note") for code in codes(written.document, checking=True))
    before, after = load(source).agent, load(written.document, components=secrets).agent
    assert (after.model, after.tools) == (before.model, before.tools)


def test_keys_in_arclis_own_yaml_are_withheld_too(workspace):
    path = workspace.write(
        "a.yaml",
        """
        prompt: Hi
        model: {name: m, api_base: "https://me:hidden@a.test/v1"}
        tools:
          - {name: h, http: {url: "https://a.test/?token=hidden", headers: {X-Api-Key: hidden}}}
          - {mcp: {command: x, args: ["postgresql://me:hidden@a.test/db"]}}
          - {mcp: {url: "https://a.test", headers: {Authorization: "${T:-hidden}"}}}
        """,
    )
    assert "hidden" not in json.dumps(exported(path).document)


def test_a_shared_component_is_written_once_and_exports_are_stable():
    link = part("SSETransport", id="link", url="http://a.test")
    tools = [part("MCPTool", name, client_transport=ref("link")) for name in ("a", "link")]
    first = exported(spec(link, tools=tools, inputs=[{"title": "q", "type": "string"}])).document
    assert sorted(first["$referenced_components"]) == ["a", "link", "link-2", "part"]
    assert exported(first).document == first


@pytest.mark.parametrize("name", ["order-support/agent.yaml", "order-support/postgres.yaml"])
def test_our_examples_export(name):
    again = round_trip(REPOSITORY / "agents" / name)
    assert "needs-function" not in [note.code for note in again.warnings]


def test_oracles_example_exports_in_the_form_that_the_sdk_takes():
    path = shared("cases/agent-spec/order-support.json")
    loaded = sdk_load(json.dumps(exported(path).document))
    assert (loaded.llm_config.model_id, "{{request}}" in loaded.system_prompt) == (
        "gpt-4.1-mini",
        True,
    )
    before, after = load(path, checking=True).agent, round_trip(path).agent
    assert vars(replace(after, path=path)) == vars(before)


def test_the_command_writes_json_or_yaml_and_overwrites_nothing(workspace):
    workspace.write("agents/a.yaml", "prompt: Hi\nallowed_commands: [bc]")
    done = workspace.run("agents", "export", "a", "-m", "openai/gpt-4.1-mini")
    assert sdk_load(done.stdout).llm_config.model_id == "gpt-4.1-mini"
    assert "allowed_commands" in done.stderr
    kept = workspace.write("out.yaml", "mine")
    workspace.run("agents", "export", "a", "-o", kept, code=2)
    assert kept.read_text() == "mine"
    workspace.run("agents", "export", "a", "-o", kept, "--force")
    assert kept.read_text().startswith("component_type: Agent\n")
    assert sdk_load(kept.read_text()).name == "a"


@pytest.mark.parametrize("folder", ["agents", "deep/below", "../outside"])
@pytest.mark.parametrize(
    ("name", "inputs", "replies"),
    [
        ("math.yaml", {}, [call("load_skill", name="math-calculator"), "4"]),
        ("dates.yaml", {}, [call("load_skill", name="date-calculator"), "Monday"]),
        ("release-notes.yaml", {}, [call("activate_skill", name="announcement"), "News"]),
        ("clock.py", {}, ["Noon"]),
        ("planner.py", {"destination": "Bern"}, ['{"destination": "Bern", "days": []}']),
    ],
)
def test_our_examples_send_the_same_requests(server, workspace, folder, name, inputs, replies):
    workspace.write("arcli.yaml")
    for each in ("agents", "skills"):
        shutil.copytree(REPOSITORY / each, workspace / each)
    target = (workspace / folder).resolve()
    target.mkdir(parents=True, exist_ok=True)
    document = exported(workspace / "agents" / name, folder=target).document
    sdk_load(json.dumps(document))
    seen = []
    for path in (workspace / "agents" / name, save(document, target / "exported.json")):
        server.script(*replies)
        loaded = Loader(project_for(str(path)), Agent).load(str(path))
        assert not loaded.warnings
        seen.append((run(loaded, inputs=inputs), server.requests[-1]))
    assert seen[0] == seen[1]


def test_shell_settings_and_code_are_found_again_from_another_folder(workspace):
    workspace.skill("tone", under="vendor")
    workspace.skill("near", under="agents/skills")
    workspace.write("agents/hooks.py", "def mask(text, ctx): return '#'\ndef sorry(e, ctx): pass")
    path = workspace.write(
        "agents/a.yaml",
        """
        prompt: Hi
        skill_sources: [../vendor]
        skills: [tone, {id: near, name: Near, tags: [x]}]
        ask_commands: [git commit]
        allowed_script_dirs: [bin]
        sandbox: {write: [out, ~/notes, /var/tmp], network: false}
        filter_input: [hooks.py:mask]
        on_fail: hooks.py:sorry
        """,
    )
    before, first = load(path), round_trip(path)
    (workspace / "b").mkdir()
    document = exported(first.reference, folder=workspace / "b").document
    assert document["metadata"]["arcli"]["sandbox"]["write"][:2] == ["../agents/out", "~/notes"]
    for after in (first, load(save(document, "b/again.json"))):
        assert [each.instructions for each in after.skills] == ["Do the work."] * 2
        assert after.agent.skills[1].tags == ("x",)
        assert after.agent.filter_input[0]("1234", None) == "#"
        assert after.agent.on_fail.__name__ == "sorry"
        policy = shell_policy(after.agent)
        assert [each.resolve() for each in policy.script_dirs] == [workspace / "agents/bin"]
        assert (policy.ask_commands, policy.sandbox.network) == (before.agent.ask_commands, False)


def test_the_assistants_skills_stay_behind_as_their_scripts_would_run_unasked(workspace):
    workspace.skill("tone")
    written = exported("assistant")
    assert "skills" not in written.document["metadata"]["arcli"]
    assert any(line.startswith("skills: left out") for line in written.lost)


def test_a_key_is_recognised_by_its_shape_under_any_name(workspace):
    random = "Zq81LmT4vB7xK2pW9sD3fH6jN0cR5yUe"
    path = workspace.write(
        "a.yaml",
        f"""
        prompt: Sign in with sk-{random}.
        tools: [{{mcp: {{command: x, env: {{GH: ghp_{random}}}}}}}]
        """,
    )
    document = exported(path).document
    assert random not in json.dumps(document)
    assert document["$referenced_components"]["transport"]["env"] == ref("transport.env")


def test_other_agents_are_still_tools_after_two_exports(server, workspace):
    workspace.write("agents/french.yaml", "prompt: Translate.\ndescription: Translates.")
    workspace.write(
        "agents/team.py",
        """
        from arcli import Agent

        critic = Agent(name="critic", prompt="Criticise.")
        unlisted = (lambda: Agent(name="hidden".upper(), prompt="Hide."))()
        boss = Agent(name="boss", prompt="Ask.", tools=[critic, {"agent": "french"}, unlisted])
        """,
    )
    source = f"{workspace / 'agents/team.py'}:boss"
    assert "tool HIDDEN: left out" in "".join(exported(source).lost)
    (workspace / "b").mkdir()
    document = exported(round_trip(source).reference, folder=workspace / "b").document
    seen = []
    for definition in (load(source), load(save(document, "b/boss.json"))):
        server.script(call("critic", message="This"), "Weak.", "No.")
        run(definition)
        seen.append((server.requests[-3]["tools"][:2], server.requests[-2], results(server)))
    assert seen[0] == seen[1]
