"""Oracle's order-support example and our own, from the command to the database."""

import json
import os

import pytest

from tests.support.agent_spec import load, results, run, save
from tests.support.model_server import call, calls
from tests.support.postgres import Database
from tests.support.workspace import REPOSITORY, shared

OURS = REPOSITORY / "agents/order-support"
QUESTION = "Where is order 7812, and can I return it?"


def script_oracles_example(server):
    Database().sql("""
        CREATE SCHEMA order_tools;
        CREATE PROCEDURE order_tools.lookup_order(
            order_id text, OUT order_status text, OUT estimated_delivery date
        ) LANGUAGE sql AS $$ SELECT order_id || ' shipped', date '2031-03-09' $$;
        CREATE PROCEDURE order_tools.check_return_eligibility(
            order_id text, OUT return_eligible boolean, OUT return_window_days integer
        ) LANGUAGE sql AS $$ SELECT true, 30 $$
    """)
    names = "lookup_order", "check_return_eligibility"
    server.script(*(call(name, order_id="7812") for name in names), "Soon, and yes.")


def test_oracles_example_runs_unchanged(server, workspace):
    path = shared("cases/agent-spec/order-support.json")
    script_oracles_example(server)
    done = workspace.run("run", path, QUESTION, "-m", "openai/scripted")
    assert done.stdout == "Soon, and yes.\n"
    first = server.requests[0]
    assert [message["content"] for message in first["messages"]][1:] == [QUESTION]
    assert all(tool["function"]["description"] for tool in first["tools"])
    assert [len(request["messages"]) for request in server.requests] == [2, 4, 6]
    assert list(map(json.loads, results(server))) == [
        {"order_status": "7812 shipped", "estimated_delivery": "2031-03-09"},
        {"return_eligible": True, "return_window_days": 30},
    ]


def test_oracles_example_with_its_own_model_and_the_request_in_the_prompt(server, workspace):
    document = json.loads(shared("cases/agent-spec/order-support.json").read_text())
    model = document["$referenced_components"]["application-llm-config"]
    model["url"] = f"{server.url}/chat/completions"
    document["system_prompt"] = "Answer: {{request}}"
    os.environ["AI_PROVIDER_CREDENTIAL"] = "credential-0123456789"
    script_oracles_example(server)
    assert run(load(save(document)), QUESTION) == "Soon, and yes."
    assert json.dumps(server.requests[0]).count(QUESTION) == 1
    assert server.requests[0]["model"] == "gpt-4.1-mini"
    assert server.headers[0]["Authorization"] == "Bearer credential-0123456789"


@pytest.mark.parametrize("name", ["order-support", "order-support-postgres"])
def test_our_example_behaves_alike_on_both_databases(server, workspace, name):
    for file in OURS.glob("*.*"):
        workspace.write(f"agents/order-support/{file.name}", file.read_bytes())
    if name.endswith("postgres"):
        Database().sql((OURS / "postgres.sql").read_text())
    steps = [
        "check_return 1042",
        "start_return 1042",
        "lookup_order 1042",
        "start_return 1043",
        "lookup_order 9",
    ]
    server.script(calls(*((tool, {"order_id": n}) for tool, n in map(str.split, steps))), "Sent.")
    before = set((workspace / "agents").rglob("*"))
    assert workspace.run("run", name, "Return 1042", "--yes").stdout == "Sent.\n"
    checked, code, order, late, unknown = results(server)
    assert (json.loads(checked), code) == ({"returnable": True, "days_left": 21}, "R-1042")
    assert json.loads(order).keys() == {"item", "status", "delivery_date"}
    assert json.loads(order)["status"] == "returning"
    assert "cannot be returned" in late
    assert "There is no order 9" in unknown
    assert set((workspace / "agents").rglob("*")) == before


def test_a_role_that_may_only_look_cannot_start_a_return(server, workspace):
    database = Database()
    database.sql((OURS / "postgres.sql").read_text())
    role = database.use_new_role()
    database.sql(f"GRANT USAGE ON SCHEMA shop TO {role}")
    database.sql(f"GRANT EXECUTE ON PROCEDURE shop.lookup_order TO {role}")
    path = workspace.write(
        "shop.yaml",
        """
        prompt: Help.
        tools:
          - procedure: shop.start_return
            inputs: {order_id: string}
            outputs: {return_code: string}
          - procedure: shop.lookup_order
            inputs: {order_id: string}
            outputs: {item: string, status: string, delivery_date: string}
        """,
    )
    order = {"order_id": "1042"}
    server.script(calls(("start_return", order), ("lookup_order", order)), "I may not.")
    assert run(load(path), approve=lambda request: True) == "I may not."
    denied, found = results(server)
    assert "The database denied the call of shop.start_return" in denied
    assert json.loads(found)["status"] == "delivered"
