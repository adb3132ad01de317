import json

from arcli.tools.mcp.server import close_servers
from tests.support.mcp_bench import listed, planned_entry
from tests.support.model_server import call

MENU = {"resources/list": {"resources": [{"uri": "menu://today", "name": "Menu"}]}}


def test_a_recording_does_not_depend_on_the_resource_tool(bench, workspace):
    entry = planned_entry(workspace, tools=[listed("stock")])
    bench.write("agents/shop.yaml", json.dumps({"prompt": "Help.", "tools": [{"mcp": entry}]}))
    bench.cases("run_tools: [stock]\ncases: [{turns: [A], expect: {tools: [stock]}}]")
    bench.record(call("stock"), "Plenty.")
    close_servers()
    planned_entry(workspace, tools=[listed("stock")], **MENU)
    bench.replay()
    close_servers()


def test_a_call_of_the_resource_tool_is_replayed(bench, workspace):
    entry = planned_entry(workspace, **MENU)
    bench.write("agents/shop.yaml", json.dumps({"prompt": "Help.", "tools": [{"mcp": entry}]}))
    bench.cases("cases: [{turns: [A], expect: {tools: [shop_resources]}}]")
    bench.record(call("shop_resources"), "A menu.")
    close_servers()
    (workspace / "plan.json").unlink()
    bench.replay()
