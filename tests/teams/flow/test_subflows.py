"""Subflows, maps, parallel runs and caught failures."""

import os
import threading

import pytest

from arcli import AgentFailed, Cancelled
from arcli.core.events import ToolStarted
from arcli.core.messages import Message, Usage
from arcli.core.model import Reply
from tests.support.agent_spec import (
    end,
    flow,
    load,
    member,
    node,
    outputs,
    part,
    ref,
    start,
    subflow,
    tool_node,
    typed,
    with_tools,
)
from tests.support.model_server import call

pytestmark = pytest.mark.usefixtures("workspace")

MAPS = ["MapNode", "ParallelMapNode"]
N = {"n": "integer"}
# It returns only once three calls are inside it.
MEET = """
    import threading
    barrier = threading.Barrier(3)
    def meet(n):
        barrier.wait(30)
        return n
"""


def _mapped(kind, inner, result="array", **fields):
    each = node(kind, "each", subflow=inner, reducers=fields.pop("reducers", None))
    return flow(start(iterated_n="array"), each, end(collected_n=result), **fields)


def test_a_flow_node_leaves_by_the_end_that_was_reached():
    route = node("BranchingNode", "route", inputs=typed(key="string"), mapping={"y": "y"})
    inner = flow(
        *(start("in", key="string"), route, end("ok", "passed"), end("no", "failed")),
        name="inner",
        edges=["in > route", "route:y > ok", "route > no"],
    )
    ends = [end(name, at={"type": "string", "default": name}) for name in ("good", "bad")]
    edges = ["start > sub", "sub:passed > good", "sub:failed > bad"]
    nodes = start(key="string"), node("FlowNode", "sub", subflow=inner), *ends
    agent = load(flow(*nodes, edges=edges)).agent
    assert [outputs(agent, key=key)["at"] for key in "yn"] == ["good", "bad"]


def test_flows_nest_ten_deep():
    inner = subflow("f0", inputs=N, outputs=N)
    for depth in range(1, 11):
        holder = node("FlowNode", f"n{depth}", subflow=inner)
        inner = subflow(f"f{depth}", holder, inputs=N, outputs=N)
    assert outputs(load(inner).agent, n=7) == {"n": 7}


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize(
    ("reducer", "items", "expected"),
    [
        ("append", [3, 1, 2], [3, 1, 2]),
        ("sum", [3, 1, 2], 6),
        ("average", [1, 2], 1.5),
        ("max", [3, 1], 3),
        ("min", [3, 1], 1),
        ("append", [], []),
        ("sum", [], 0),
    ],
)
def test_a_map_reduces_its_results(kind, reducer, items, expected):
    result = "array" if reducer == "append" else "number"
    document = _mapped(kind, subflow("one", inputs=N, outputs=N), result, reducers={"n": reducer})
    assert outputs(load(document).agent, iterated_n=items) == {"collected_n": expected}


def test_the_maximum_of_nothing_fails_the_node():
    inner = subflow("one", inputs=N, outputs=N)
    agent = load(_mapped("MapNode", inner, "number", reducers={"n": "max"})).agent
    with pytest.raises(AgentFailed, match="`each` failed: its output `collected_n` has no value"):
        outputs(agent, iterated_n=[])


def test_lists_advance_together_and_a_single_value_repeats_even_if_it_is_a_list():
    both = {"n": "integer", "tags": {"type": "array", "items": {"type": "string"}}}
    each = node("MapNode", "each", subflow=subflow("one", inputs=both, outputs=both))
    first = start(iterated_n="array", iterated_tags="array")
    agent = load(flow(first, each, end(collected_tags="array"))).agent

    def tags(given):
        return outputs(agent, iterated_n=[1, 2], iterated_tags=given)["collected_tags"]

    assert tags(["a", "b"]) == [["a", "b"], ["a", "b"]]
    assert tags([["a"], ["b"]]) == [["a"], ["b"]]
    assert tags([]) == [[], []]
    with pytest.raises(AgentFailed, match="`iterated_n` has 2, `iterated_tags` has 1"):
        tags([["a"]])


def test_a_map_over_too_many_items_stops_before_the_first():
    limit = {"arcli": {"max_items": 2}}
    agent = load(_mapped("MapNode", subflow("one", inputs=N, outputs=N), metadata=limit)).agent
    with pytest.raises(AgentFailed, match="`each` got 3 items, and may map over at most 2"):
        outputs(agent, iterated_n=[1, 2, 3])


def test_a_parallel_map_overlaps_blocking_tools():
    inner = subflow("one", tool_node("meet", N, N), inputs=N, outputs=N)
    agent = with_tools(_mapped("ParallelMapNode", inner), MEET)
    assert outputs(agent, iterated_n=[1, 2, 3]) == {"collected_n": [1, 2, 3]}


def test_parallel_flows_overlap_share_inputs_and_speak_in_their_order():
    def branch(name):
        meet = tool_node(f"{name}_meet", N, {name: "integer"}, function="meet")
        say = node("OutputMessageNode", f"{name}_say", message=name)
        return subflow(name, meet, say, inputs=N, outputs={name: "integer"})

    together = node("ParallelFlowNode", "all", subflows=[branch(name) for name in "abc"])
    document = flow(start(**N), together, end(a="integer", c="integer"))
    chat = with_tools(document, MEET).conversation(inputs={"n": 4})
    assert chat.call("") == {"a": 4, "c": 4}
    assert [each.content for each in chat.messages[1:4]] == ["a", "b", "c"]


@pytest.mark.parametrize("kind", MAPS)
def test_a_failure_names_its_item_and_starts_no_further_run(kind, workspace):
    code = """
        import time
        def check(n):
            open(f"ran-{n}", "w").close()
            assert n != 1, "no good"
            time.sleep(0.05)
            return n
    """
    inner = subflow("one", tool_node("check", N, N), inputs=N, outputs=N)
    with pytest.raises(AgentFailed, match=r"`each > item 2 > check` failed: .*no good"):
        outputs(with_tools(_mapped(kind, inner), code), iterated_n=list(range(500)))
    assert not (workspace / "ran-499").exists()


def test_cancelling_stops_a_parallel_map():
    inner = subflow("one", tool_node("wait", N, N), inputs=N, outputs=N)
    code = "import asyncio\nasync def wait(n):\n    await asyncio.sleep(600)"
    agent = with_tools(_mapped("ParallelMapNode", inner), code)
    chat = agent.conversation(inputs={"iterated_n": [1, 2, 3]})

    def cancel(event):
        if isinstance(event, ToolStarted):
            threading.Timer(0.05, chat.cancel).start()

    with pytest.raises(Cancelled):
        chat.ask(on_event=cancel)


def _caught(inner, **fields):
    result = {"n": {"type": "integer", "default": -1}}
    catch = node("CatchExceptionNode", "try", subflow=inner, outputs=typed(**result))
    last = end(n="integer", caught_exception_info={"type": ["string", "null"]})
    edges = ["start > try", "try > end", "try:caught_exception_branch > end"]
    return flow(start(**N), catch, last, edges=edges, **fields)


def test_a_caught_failure_gives_defaults_and_a_text_without_secret_or_path():
    os.environ["SHOP_API_KEY"] = "sk-very-secret-0123456789"
    code = """
        import os
        def risky(n):
            if n:
                raise OSError(f"{os.environ['SHOP_API_KEY']} in /srv/shop/db.sqlite\\nline two")
            return 5
    """
    inner = subflow("one", tool_node("risky", N, N), inputs=N, outputs=N)
    agent = with_tools(_caught(inner), code)
    assert outputs(agent, n=0) == {"n": 5, "caught_exception_info": None}
    info = "The node `risky` failed: OSError: [redacted] in [path]"
    assert outputs(agent, n=1) == {"n": -1, "caught_exception_info": info}


def test_a_limit_is_not_caught():
    chatter = [node("OutputMessageNode", f"say{n}", message="Hi") for n in range(5)]
    inner = subflow("one", *chatter, inputs=N, outputs=N)
    with pytest.raises(AgentFailed, match="`one` reached no end within 4 steps"):
        outputs(load(_caught(inner, metadata={"arcli": {"max_steps": 4}})).agent, n=1)


class DollarModel:
    name = "dear"
    context_window = None
    requests = 0

    def stream(self, request):
        self.requests += 1
        yield Reply(Message("assistant", "Hi"), Usage(1, 1, cost=1.0))


def test_a_flows_budget_holds_for_its_agents_and_is_not_caught():
    speakers = [node("AgentNode", name, agent=member(name)) for name in "abc"]
    inner = subflow("one", *speakers, inputs=N, outputs=N)
    agent = load(_caught(inner, metadata={"arcli": {"max_cost": 0.5}})).agent
    model = DollarModel()
    with pytest.raises(AgentFailed, match="max_cost"):
        agent.ask("Go", inputs={"n": 1}, model=model)
    assert model.requests == 1


def test_a_swarm_in_a_node_keeps_its_speaker_from_pass_to_pass(server):
    pair = [[ref("front-agent"), member("billing")]]
    swarm = part("Swarm", "desk", first_agent=ref("front-agent"), relationships=pair)
    nodes = start(), node("AgentNode", "desk", agent=swarm), node("InputMessageNode", "wait"), end()
    edges = ["start > desk", "desk > wait", "wait > desk", "wait:never > end"]
    document = flow(*nodes, edges=edges)
    document["$referenced_components"]["front-agent"] = member("front")
    chat = load(document).agent.conversation()
    server.script(call("handoff_conversation", recipient="billing"), "Billing here.", "Still me.")
    assert [chat.ask("My bill"), chat.ask("And?")] == ["Billing here.", "Still me."]
    assert server.requests[2]["messages"][0]["content"] == "You are billing."


def test_a_flow_in_an_agent_node_does_not_see_the_conversation(server):
    inner = subflow("inner", node("AgentNode", "speak", agent=member("speaker")))
    agent = load(flow(start(), node("AgentNode", "outer", agent=inner), end())).agent
    server.script("Hi")
    assert agent.ask("A private matter") == "Hi"
    assert "private" not in str(server.requests)
