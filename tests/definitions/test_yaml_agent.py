import json
import pickle
from dataclasses import fields

import jsonschema
import pytest
import yaml

from arcli import Agent, DefinitionError, load_agent
from arcli.definitions.yaml_agent import KEYS, agent_schema
from tests.support.model_server import call

ORDERS = '''
    print("importing")

    def lookup_order(order_id: str) -> str:
        """Look an order up."""
        return f"{order_id} has shipped"

    def sign(text, ctx):
        return text + " -- the shop"
'''

FULL = r"""
    format: 1
    name: support
    version: 1.10
    model: {name: openai/chosen, temperature: 0, extra: {user: shop}}
    prompt: |
      You help {{customer}}.
    inputs:
      customer: {type: string, default: a customer}
    tools:
      - read_file
      - orders.py:lookup_order
      - {function: orders.py:lookup_order, name: lookup_again, confirm: true, timeout: 5s}
      - {agent: translator}
    skills:
      - tone
      - {name: brief, description: Keeps it brief. Use always., instructions: Be brief.}
    allowed_commands: [echo, git status]
    sandbox: {mode: auto, write: [out], network: false}
    limit: {requests: 100, per: 60s}
    filter_input: [{replace: '\d{16}', with: "[card]"}]
    filter_output: orders.py:sign
    on_fail: {retry: 2, reply: Please try again later.}
"""


def problems(workspace, text):
    workspace.write("agents/orders.py", ORDERS)
    with pytest.raises(DefinitionError) as raised:
        load_agent(workspace.write("agents/a.yaml", text))
    return raised.value.diagnostics


def test_every_kind_of_key_reaches_the_run(server, workspace):
    workspace.write("agents/orders.py", ORDERS)
    workspace.write("agents/translator.yaml", "prompt: Translate.")
    workspace.skill("tone")
    path = workspace.write("agents/support.yaml", FULL)
    agent = load_agent(path)
    server.script(call("lookup_order", order_id="7"), "Shipped.")
    assert agent.ask("Card 4111111111111111?") == "Shipped. -- the shop"
    sent = server.requests[1]
    assert (sent["model"], sent["temperature"], sent["user"]) == ("chosen", 0, "shop")
    assert sent["messages"][0]["content"].startswith("You help a customer.")
    assert [sent["messages"][n]["content"] for n in (1, 3)] == ["Card [card]?", "7 has shipped"]
    assert [each["function"]["name"] for each in sent["tools"]] == [
        *(
            "read_file",
            "lookup_order",
            "lookup_again",
            "translator",
            "load_skill",
            "bash",
            "bash_job",
        )
    ]
    assert (agent.version, agent.sandbox.write) == ("1.10", (workspace / "agents/out",))
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(json.dumps(agent_schema())))


def test_the_schema_is_valid_and_refuses_an_unknown_key():
    jsonschema.Draft7Validator.check_schema(agent_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"prompt": "p", "promt": "p"}, agent_schema())


def test_yaml_has_every_field_that_needs_no_code():
    public = {field.name for field in fields(Agent) if field.name[0] != "_"}
    assert public ^ KEYS.keys() == {"format", "path", "on_event", "skill_provider", "internal"}


def test_all_problems_come_at_once_each_at_its_place(workspace):
    workspace.skill("writing")
    found = problems(
        workspace,
        """
        prompt: |
          Hello,
          dear {{custmer}}.
        inputs: {customer: string}
        max_round: 3
        tools:
          - orders.py:lookup_ordr
          - read_file
          - read_file
        skills: [writting]
        """,
    )
    assert [(d.line, d.column, d.code, d.remedy) for d in found] == [
        (3, 8, "undeclared-input", "Did you mean `customer`?"),
        (5, 1, "unknown-key", "Did you mean `max_rounds`?"),
        (7, 5, "function-not-found", "Did you mean `lookup_order`?"),
        (9, 5, "duplicate-tool", "Remove one, or give it another `name`."),
        (10, 10, "skill-not-found", "Did you mean `writing`?"),
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("format: 2", "Upgrade arcli"),
        ("max_rounds: many", "whole number"),
        ("skill_tool: load_skil", "Did you mean `load_skill`"),
        ("model: {name: m, temprature: 1}", "Did you mean `temperature`"),
        ("model: {name: m, api_base: localhost}", "http://"),
        ("model: {name: m, api_key_env: sk-live-12345678}", "not a key"),
        ("inputs: {n: {type: int}}", "a JSON type"),
        ("inputs: {n: {type: integer, default: x}}", "default does not fit"),
        ("inputs: {n: {type: string, defualt: x}}", "Did you mean `default`"),
        ("output: {type: object, required: true}", "not JSON Schema"),
        ("output: {answer: {type: string}}", "in `properties`"),
        ("filter_input: [{replace: '('}]", "Bad regular expression"),
        ("filter_input: [{replace: a, with: '\\1'}]", "invalid group"),
        ("limit: {requests: 1}", "`per` is missing"),
        ("limit: {requests: 1, per: soon}", "length of time"),
        ("tools: [order.py:f]", "Did you mean `orders.py`"),
        ("tools: [{orders.py: lookup_order}]", "space after the colon"),
        ("tools: [no_such_module:f]", "No module named"),
        ("tools: [{agent: nobody}]", "no agent named"),
        ("tools: [{agent: a}]", "its own tool"),
        ("skill_sources: ['classpath:skills']", "classpath"),
    ],
)
def test_a_mistake_is_reported_on_its_line(workspace, line, said):
    (found,) = problems(workspace, f"prompt: p\n{line}\n")
    assert found.line == 2
    assert said in f"{found.message} {found.remedy}"


@pytest.mark.parametrize(
    ("text", "said"), [("", "`prompt` is missing"), ("Prompt: p", "`prompt`"), ("- a", "mapping")]
)
def test_a_file_without_a_prompt_gets_one_message(workspace, text, said):
    (found,) = problems(workspace, text)
    assert said in str(found)


def test_agents_may_name_each_other_but_a_circle_is_refused(server, workspace):
    workspace.write("agents/a.yaml", "prompt: A\ntools: [{agent: b}]")
    workspace.write("agents/b.yaml", "prompt: B\ntools: [{agent: a}]")
    server.script(call("b", message="x"), call("a", message="y"), "b done", "a done")
    assert load_agent("agents/a.yaml").ask("go") == "a done"
    assert "circle: a > b > a" in server.requests[2]["messages"][-1]["content"]


def test_what_would_fail_only_in_a_run_is_reported_on_its_line(workspace):
    workspace.write("hooks.py", "def shout(text): ...")
    content = """
        prompt: "For {{first-name}}"
        inputs: {first-name: string}
        filter_output: hooks.py:shout
        on_fail: hooks.py:shout
        tools: ["~nobody-here/tools.py:f"]
        allowed_script_dirs: ~nobody-here/bin
    """
    with pytest.raises(DefinitionError) as failure:
        load_agent(workspace.write("a.yaml", content))
    # It survives the way out of a worker process.
    found = pickle.loads(pickle.dumps(failure.value)).diagnostics
    assert [(each.line, each.code) for each in found] == [
        (1, "bad-placeholder"),
        (3, "bad-function"),
        (4, "bad-function"),
        (5, "function-not-found"),
    ]


def test_a_reference_that_leads_nowhere_or_in_a_circle_is_reported(workspace):
    content = """
        prompt: p
        inputs: {loop: {$ref: "#", default: 1}}
        output:
          $defs: {day: {type: string}}
          properties:
            first: {$ref: "#/$defs/day"}
            last: {$ref: "#/$defs/dya"}
    """
    with pytest.raises(DefinitionError) as failure:
        load_agent(workspace.write("a.yaml", content))
    found = [(each.line, each.code) for each in failure.value.diagnostics]
    assert found == [(2, "bad-default"), (7, "bad-schema")]
