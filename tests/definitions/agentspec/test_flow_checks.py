"""The mistakes in a flow's graph, each at its line."""

import copy
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from arcli.core.errors import DefinitionError
from tests.support.agent_spec import (
    codes,
    end,
    flow,
    llm_node,
    load,
    marked,
    member,
    node,
    part,
    problems,
    ref,
    start,
    subflow,
    tool_node,
    typed,
)
from tests.support.workspace import REPOSITORY

pytestmark = pytest.mark.usefixtures("workspace")

TRIAGE = (REPOSITORY / "agents/triage.yaml").read_text()
N = {"n": "integer"}
SAY = node("OutputMessageNode", "say", message="Hi")


def _holding(kind, inner, **fields):
    return flow(
        start(n="integer", iterated_n="array"), node(kind, "x", subflow=inner, **fields), end()
    )


def _together(*flows):
    return flow(start(**N), node("ParallelFlowNode", "x", subflows=list(flows)), end())


def _two_ends(first, second, **fields):
    route = node("BranchingNode", "route", inputs=typed(**N), mapping={"1": "a"})
    edges = ["start > route", "route:a > a", "route > b"]
    return flow(start(**N), route, end("a", **first), end("b", **second), edges=edges, **fields)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (flow(start(), SAY), ["error no-end", "warning open-branch"]),
        (flow(SAY, end()), ["error wrong-component"]),
        (
            flow(start(), start("again"), end(), edges=["start > end"]),
            ["error second-start", "warning unreachable-node"],
        ),
        (flow(start(), end(), edges=[]), ["error open-branch", "error unreachable-node"]),
        (flow(start(), end(), edges=["start > end", "end > start"]), ["error bad-edge"] * 2),
        (flow(start(), SAY, end(), edges=["start > end", "start > say"]), ["error duplicate-edge"]),
        (flow(start(), end(), edges=["start > end", "start:x > end"]), ["warning unknown-branch"]),
        (flow(start(), end(), edges=["start > gone"]), ["error missing-reference"]),
        (
            {**flow(start(), SAY, end()), "nodes": [ref("start"), ref("end")]},
            ["error unlisted-node"] * 2,
        ),
        (
            flow(start(), SAY, end(), edges=["start > say", "say > say"]),
            ["error unreachable-node", "warning endless-cycle"],
        ),
        (flow(start(**N), end(**N), data=["start.m > end.n"]), ["error unknown-property"]),
        (flow(start(n="string"), end(**N), data=["start.n > end.n"]), ["error type-mismatch"]),
        (flow(start(n="string"), end(**N)), ["error type-mismatch"]),
        (flow(start(n="boolean"), end(**N)), []),
        (flow(start(), end(**N)), ["warning unfed-input"]),
        (flow(start(), end(), inputs=typed(**N)), ["error unknown-property"]),
        (_two_ends(N, {}, outputs=typed(**N)), ["error missing-default"]),
        (_two_ends(N, {}, outputs=typed(n={"type": "integer", "default": 0})), []),
        (_two_ends(N, {"n": "string"}), ["error type-mismatch"]),
        (
            flow(start(), {**llm_node("ask", "{{a}}"), "inputs": []}, end()),
            ["error undeclared-input"],
        ),
        (flow(start(), node("LLMNode", "ask"), end()), ["error unsupported-component"]),
        (flow(start(), tool_node("f"), end()), ["note needs-function"]),
        (
            flow(start(), node("InputMessageNode", "ask", outputs=typed(**N)), end()),
            ["error wrong-type"],
        ),
        (
            _holding("MapNode", subflow("s", inputs=N), reducers={"m": "sum"}),
            ["error unknown-property"],
        ),
        (
            _holding(
                "MapNode", subflow("s", inputs=N, outputs={"n": "string"}), reducers={"n": "sum"}
            ),
            ["error type-mismatch"],
        ),
        (
            _holding("CatchExceptionNode", subflow("s", inputs=N, outputs=N)),
            ["error missing-default", "warning open-branch"],
        ),
        (
            _together(subflow("a", inputs=N, outputs=N), subflow("b", inputs=N, outputs=N)),
            ["error duplicate-title"],
        ),
        (
            _together(subflow("a", inputs=N), subflow("b", inputs={"n": "string"})),
            ["error type-mismatch"],
        ),
    ],
)
def test_a_mistake_is_reported_without_false_followers(document, expected):
    assert sorted(codes(document, checking=True)) == expected


def test_every_mistake_is_reported_at_once_at_its_line(workspace):
    text = TRIAGE.replace("from_branch: order", "from_branch: oder")
    text = text.replace("Their order: {{order}}", "Their order: {{ordre}}")
    text = text.replace("inputs: [{title: topic,", "inputs: [{title: subject,")
    found = problems(workspace.write("triage.yaml", text.encode()))
    assert {(each.code, marked(each)) for each in found} == {
        ("unknown-branch", "from_branch: oder"),
        ("open-branch", "name: route"),
        ("unreachable-node", "name: ask_order"),
        ("unfed-input", "inputs: [{title: subject, type: string}]"),
        ("undeclared-input", "Their order: {{ordre}}"),
    }


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def _of_every_kind():
    agents = {name: member(name) for name in "ab"}
    remote = part("A2AAgent", "far", agent_url="http://127.0.0.1:1", connection_config={})
    swarm = part("Swarm", "s", first_agent=ref("a-agent"), relationships=[[ref("a-agent"), remote]])
    crew = part("ManagerWorkers", "m", group_manager=agents["b"], workers=[swarm])
    document = flow(
        start(iterated_n="array"),
        node("MapNode", "map", subflow=subflow("m", inputs=N, outputs=N), reducers={"n": "sum"}),
        node("ParallelFlowNode", "all", subflows=[subflow("p", llm_node("llm", "Hi"))]),
        node("AgentNode", "team", agent=crew),
        node("ApiNode", "api", url="http://127.0.0.1:1", http_method="GET"),
        tool_node("tool", outputs=N),
        node("BranchingNode", "route", inputs=typed(**N), mapping={"1": "default"}),
        end(**N),
        data=["tool.n > end.n", "tool.n > route.n", "start.iterated_n > map.iterated_n"],
    )
    document["$referenced_components"]["a-agent"] = agents["a"]
    return document


@settings(max_examples=300)
@given(st.data())
def test_no_damaged_document_crashes_the_reader(data):
    document = copy.deepcopy(_of_every_kind())
    holder, key = data.draw(st.sampled_from(list(_places(document))))
    holder[key] = data.draw(st.sampled_from([None, "", "x", 3, [], [[]], {}, {"a": 1}, ref("end")]))
    with suppress(DefinitionError):
        assert load(document, checking=True).agent.internal.team


def test_a_check_reaches_the_agents_inside_a_flow(workspace):
    own = {"allowed_commands": ["no-such-program"], "skills": ["gone"]}
    asking = node("AgentNode", "ask", agent=member("risky", metadata={"arcli": own}))
    path = workspace.write("flow.yaml", yaml.safe_dump(flow(start(), asking, end())))
    shown = workspace.run("agents", "check", path, code=1).stdout
    assert "`no-such-program` is not installed" in shown
    assert "`gone`" in shown
