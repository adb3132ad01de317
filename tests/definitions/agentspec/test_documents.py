"""Reading: components, versions, references, inputs and outputs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import AgentFailed
from arcli.core.yamlfile import dump_yaml
from tests.support.agent_spec import (
    codes,
    load,
    marked,
    part,
    problems,
    ref,
    run,
    save,
    spec,
    typed,
)
from tests.support.model_server import call
from tests.support.workspace import shared

pytestmark = pytest.mark.usefixtures("workspace")

ASK = part("ClientTool", "ask", id="ask")
KEY = "sk-inline-5647382910"


def test_json_and_yaml_give_the_same_agent(workspace):
    document = spec(ASK, tools=[ref("ask")], description="Helps.")
    for source in (document, workspace.write("agent.yml", dump_yaml(document))):
        agent = load(source).agent
        assert (agent.name, agent.description, agent.prompt) == ("helper", "Helps.", "Help.")
        assert ([tool.name for tool in agent.tools], agent.human_in_the_loop) == (["ask"], True)


@pytest.mark.parametrize("field", ["id", "name", "llm_config", "system_prompt", "component_type"])
def test_a_required_field_is_named(field):
    (problem,) = problems({k: v for k, v in spec().items() if k != field})
    assert (problem.code, problem.message) == ("missing-key", f"`{field}` is missing.")


def test_an_unknown_field_is_only_a_warning():
    (problem,) = load(spec(tools=[{**ASK, "requires_confirmaton": True}])).warnings
    assert problem.remedy == "Did you mean `requires_confirmation`?"


@pytest.mark.parametrize(
    ("kind", "code"), [("LlmNode", "wrong-component"), ("Agnt", "unsupported-component")]
)
def test_other_kinds_are_refused_by_name(kind, code):
    whole = part(kind, id="x", nodes=[ref("gone")])
    (problem,) = problems(whole)
    assert (problem.code, f"`{kind}`" in problem.message) == (code, True)
    assert f"error {code}" in codes({**ref("x"), "$referenced_components": {"x": whole}})


def test_a_missing_version_is_a_warning_only_in_a_check(workspace, server):
    path = save(spec(agentspec_version=...))
    assert codes(path, checking=True) == ["warning no-version"]
    server.script("Hello")
    assert "version" not in workspace.run("run", path, "Hi").stderr


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"agentspec_version": ...}, ["note no-version"]),
        ({"agentspec_version": "26.2.0"}, []),
        ({"agentspec_version": "27.1.0"}, ["error unknown-version"]),
        ({"agentspec_version": "25.4.1", "human_in_the_loop": False}, ["warning newer-feature"]),
        ({"agentspec_version": "25.4.2", "human_in_the_loop": False}, []),
        (
            {"agentspec_version": "25.4.1", "tools": [{**ASK, "requires_confirmation": True}]},
            ["warning newer-feature"],
        ),
        ({"transforms": [part("MessageSummarizationTransform")] * 2}, ["warning not-applied"]),
        (
            {"transforms": [part("ConversationSummarizationTransform", max_num_messages=5)]},
            ["error conflicting-keys"],
        ),
    ],
)
def test_versions_and_transforms(fields, expected):
    assert codes(spec(**fields)) == expected


def test_the_root_may_be_a_reference_and_any_component_may_hold_a_map():
    model = part("LlmConfig", model_id="default", **{"$referenced_components": {"ask": ASK}})
    inner = spec(
        part("Flow", id="unused", start_node=ref("gone")), llm_config=model, tools=[ref("ask")]
    )
    definition = load({**ref("the-agent"), "$referenced_components": {"the-agent": inner}})
    assert (definition.agent.tools[0].name, definition.warnings) == ("ask", [])


def test_every_broken_reference_is_reported_once_at_its_line():
    document = spec(
        ASK, tools=[ref("aks"), ref("loop")], system_prompt=ref("text"), llm_config=ref("ask")
    )
    document["$referenced_components"] |= {
        "loop": ref("back"),
        "back": ref("loop"),
        "key": {**ASK, "id": "other"},
    }
    found = {(problem.code, marked(problem).rstrip(",")) for problem in problems(document)}
    assert found == {
        ("missing-reference", '"$component_ref": "aks"'),
        ("missing-reference", '"$component_ref": "text"'),
        ("reference-cycle", '"$component_ref": "loop"'),
        ("wrong-component", '"component_type": "ClientTool"'),
        ("id-mismatch", '"id": "other"'),
    }


def test_ids_and_keys_are_unique():
    assert codes(spec(tools=[ASK, {**ASK, "name": "other"}])) == ["error duplicate-id"]
    (problem,) = problems(spec(ASK), components={"ask": ASK})
    assert (problem.code, problem.path.endswith("components.json")) == ("duplicate-component", True)
    assert "agent.json:" in problem.message


def test_supplied_components_and_values_are_matched_by_key_alone():
    document = spec(tools=[ref("asker")], system_prompt=ref("text"))
    agent = load(document, components={"asker": ASK, "text": "From elsewhere."}).agent
    assert (agent.tools[0].name, agent.prompt) == ("ask", "From elsewhere.")
    (problem,) = problems(document, components={"asker": {**ASK, "inputs": [{}]}, "text": "."})
    assert problem.path.endswith("components.json")


@pytest.mark.parametrize(
    ("width", "length", "leaf"),
    [(2, 40, "x"), (1, 5000, "x"), (10, 4, "x" * 10**5)],
    ids=["wide", "deep", "long"],
)
def test_references_cannot_blow_up(width, length, leaf):
    chain = {f"n{i}": [ref(f"n{i + 1}")] * width for i in range(length)} | {f"n{length}": leaf}
    assert codes(spec(metadata=ref("n0")), components=chain) == ["error too-large"]


def test_a_withheld_key_is_needed_only_by_a_run_on_that_model(server):
    model = part("VllmConfig", id="m", model_id="x", url=server.url, api_key=ref("m.api_key"))
    document = spec(llm_config=model)
    assert codes(document) == ["note needs-key"]
    with pytest.raises(AgentFailed, match=r"m\.api_key"):
        run(load(document))
    server.script("Replaced.", "Supplied.")
    assert run(load(document), model="openai/other") == "Replaced."
    assert run(load(document, components={"m.api_key": KEY})) == "Supplied."
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("secret", [KEY, "pin42"])
def test_an_inline_secret_is_in_no_diagnostic(workspace, secret):
    remote = part("RemoteTool", url="http://a.test", http_method="GOT", sensitive_headers=secret)
    model = part("OpenAiConfig", model_id="x", api_key=secret, typo=1)
    workspace.write("one-line.json", json.dumps(spec(llm_config=model, tools=[remote])))
    done = workspace.run("agents", "check", "one-line.json", code=1)
    assert "GOT" in done.stdout + done.stderr
    assert secret[:5] not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ([{"type": "string"}], "missing-key"),
        ([{"title": "a"}], "missing-key"),
        (typed(**{"a b": "string"}), "bad-title"),
        (typed(a="string") * 2, "duplicate-title"),
        (typed(a="text"), "bad-schema"),
        (typed(a={"type": "integer", "default": "one"}), "bad-default"),
    ],
)
def test_a_bad_property(inputs, code):
    assert codes(spec(inputs=inputs)) == [f"error {code}"]


def test_placeholders_are_case_sensitive():
    (problem,) = problems(spec(system_prompt="Do {{Request}}", inputs=typed(request="string")))
    assert (problem.code, problem.remedy) == ("undeclared-input", "Did you mean `request`?")
    assert codes(spec(system_prompt="Do {{it}}", inputs=[])) == ["error undeclared-input"]
    assert codes(spec(system_prompt="Costs $SKILLS")) == ["warning reserved-word"]


def test_inputs_are_inferred_or_typed(server):
    server.script("A", "B")
    run(load(spec(system_prompt="{{ who }} {{a.b}}")), inputs={"who": "{{who}}"})
    counted = load(
        spec(
            system_prompt="{{n}} {{m}}",
            inputs=typed(n="integer", m={"type": "array", "default": [1]}),
        )
    )
    run(counted, inputs={"n": 3})
    assert [r["messages"][0]["content"] for r in server.requests] == ["{{who}} {{a.b}}", "3 [1]"]
    for inputs, said in (({}, "Missing input: n"), ({"n": "3"}, "Invalid input")):
        with pytest.raises(AgentFailed, match=said):
            run(counted, inputs=inputs)
    assert len(server.requests) == 2


def test_several_outputs_are_generated_as_one_object(server):
    server.script('{"note": "x"}', '{"total": 3}')
    outputs = typed(total="integer", note={"type": "string", "default": None})
    assert json.loads(run(load(spec(outputs=outputs)))) == {"total": 3, "note": None}
    assert "'total' is a required" in server.requests[1]["messages"][-1]["content"]


def test_rounds_are_bounded(server):
    server.fallback = lambda request: call("ask")
    with pytest.raises(AgentFailed, match="within 3 rounds"):
        run(load(spec(tools=[ASK], metadata={"arcli": {"max_rounds": 3}})))


def _paths(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from _paths(child, (*path, key))


_RETRY = {"max_attempts": 1, "recoverable_statuses": {"429": []}}
_STDIO = part("StdioTransport", command="x", args=["a"], env={"A": "b"}, cwd=".")
EVERY_KIND = spec(
    part(
        "DbmsVectorChainLlmConfig",
        id="m",
        model="x",
        provider="openai",
        url="a.test",
        host="local",
        retry_policy=_RETRY,
    ),
    llm_config=ref("m"),
    inputs=typed(a={"type": "string", "default": "x"}),
    outputs=typed(a="string", b={"type": "array", "items": {"type": "string"}}),
    metadata={"arcli": {"max_rounds": 3}},
    tools=[
        part(
            "RemoteTool",
            "r",
            url="http://a.test/{{a}}",
            http_method="GET",
            headers={"A": "b"},
            data={"a": 1},
            query_params={"a": 1},
            url_allow_list=["http://a.test"],
        ),
        part(
            "BuiltinTool",
            "p",
            tool_type="plsql_exec",
            configuration={"procedure_name": "p"},
            inputs=typed(a="string"),
        ),
        part("ServerTool", "s", metadata={"arcli": {"function": "a.py:b"}}),
    ],
    toolboxes=[part("MCPToolBox", client_transport=_STDIO, tool_filter=["a", part("MCPToolSpec")])],
)
ODD_VALUES = [
    None,
    "",
    7,
    -1.5,
    True,
    [],
    [[]],
    {},
    {"a": {}},
    "http://[",
    "{{a",
    "~nobody-here/\0",
    ref("m"),
    ref("gone"),
    ref([]),
]


@given(
    st.lists(
        st.tuples(st.sampled_from(list(_paths(EVERY_KIND))), st.sampled_from(ODD_VALUES)),
        min_size=1,
        max_size=3,
    )
)
def test_any_damage_gives_diagnostics_and_never_a_crash(changes):
    document = json.loads(json.dumps(EVERY_KIND))
    for (*parents, last), value in sorted(changes, key=lambda change: -len(change[0])):
        holder = document
        for key in parents:
            holder = holder[key]
        holder[last] = value
    for problem in problems(document, checking=True):
        assert problem.message
        assert marked(problem)


def test_the_published_agents_pass_check(workspace):
    folder = shared("cases/agent-spec/published")
    special = ("howto_swarm", "howto_disaggregated", "LICENSE")
    files = [path for path in folder.iterdir() if not path.name.startswith(special)]
    workspace.run("agents", "check", folder.parent / "order-support.json", *files)
    main, parts = (folder / f"howto_disaggregated_{n}_config.yaml" for n in ("main", "component"))
    workspace.run("agents", "check", main, "--components", parts)
    assert codes(main) == ["error missing-reference"] * 2
    assert codes(parts) == ["error no-agent"]
    workspace.run("agents", "check", folder / "howto_swarm.yaml")


def _remote(url, *allow):
    return {"tools": [part("RemoteTool", url=url, http_method="GET", url_allow_list=allow)]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tools": [{"$ref": "a"}]}, "Write `$component_ref`"),
        ({"tools": [part("MCPToolBox")]}, "Move it to the agent's `toolboxes`"),
        ({"toolboxes": [part("MCPTool")]}, "Move it to the agent's `tools`"),
        ({"inputs": {"request": "string"}}, "must be a list"),
        ({"inputs": [{"name": "request", "type": "string"}]}, "Write `title` for `name`"),
        ({"inputs": [{"title": "request", "type": "String"}]}, "Did you mean `string`?"),
        (
            {"tools": [part("ServerTool", metadata={"arcli": {"function": "gone.py:f"}})]},
            "There is no file gone.py",
        ),
        (
            {"llm_config": part("LlmConfig", model_id="local", metadata={"arcli": {"key": "K"}})},
            "`key` is ignored",
        ),
        (_remote("https://a.test/orders", "a.test"), "allow-list refuses"),
        (_remote("https://a.test/orders/{{id}}", "https://a.test/users/"), "allow-list refuses"),
        (_remote("https://a.test/?q={{q}}", "https://a.test/users/"), "allow-list refuses"),
    ],
)
def test_a_common_mistake_gets_one_message_with_its_remedy(fields, words):
    (found,) = problems(spec(**fields), checking=True)
    assert words in f"{found.message} {found.remedy}"


@pytest.mark.parametrize("url", ["https://A.test:443/{{kind}}/1", "https://a.test/users/{{id}}"])
def test_an_allow_list_that_some_inputs_satisfy_is_no_mistake(url):
    assert codes(spec(**_remote(url, "https://a.test/users/"))) == []


def test_tool_names_in_another_script_stay_distinct():
    tools = load(spec(tools=[part("ClientTool", name) for name in ("查询", "取消")])).agent.tools
    assert len({tool.name for tool in tools}) == 2


@pytest.mark.parametrize("threshold", [{"max_num_messages": 4}, {"max_num_characters": 25}])
def test_a_conversation_is_summarised_at_the_transforms_threshold(server, threshold):
    transform = part("ConversationSummarizationTransform", min_num_messages=1, **threshold)
    definition = load(spec(transforms=[transform]))
    server.script("First", "Second", "They counted.", "Third")
    chat = definition.agent.conversation()
    assert [chat.ask(text) for text in ("One...", "Two...", "Three?")][-1] == "Third"
    sent = str(server.requests[-1]["messages"])
    assert ("They counted." in sent, "Two..." in sent, "Three?" in sent) == (True, False, True)


def _contents(request):
    return [message["content"] for message in request["messages"]]


def test_a_conversation_summary_follows_the_transforms_instructions_model_and_template(server):
    transform = part(
        "ConversationSummarizationTransform",
        llm=part("OpenAiCompatibleConfig", model_id="small", url=server.url),
        max_num_messages=2,
        min_num_messages=1,
        summarization_instructions="List the numbers.",
        summarized_conversation_template="So far: {{summary}}",
    )
    chat = load(spec(transforms=[transform])).agent.conversation()
    server.script("First", "1", "Second")
    chat.ask("One")
    chat.ask("Two")
    assert server.requests[1]["model"] == "small"
    assert _contents(server.requests[1])[-1].startswith("List the numbers.\n\nUser: One")
    assert _contents(server.requests[2]) == ["Help.", "So far: 1", "Two"]


def test_a_long_message_is_summarised_once_and_kept_whole_in_the_transcript(server):
    transform = part(
        "MessageSummarizationTransform",
        max_message_size=20,
        summarization_instructions="Shorten: ",
        summarized_message_template="In short: {{summary}}",
    )
    chat = load(spec(transforms=[transform])).agent.conversation()
    server.script("la", "First", "Second")
    chat.ask("la " * 20)
    chat.ask("And?")
    assert _contents(server.requests[0])[-1] == "Shorten: " + "la " * 20
    assert _contents(server.requests[2]) == ["Help.", "In short: la", "First", "And?"]
    assert chat.messages[0].content == "la " * 20


def test_a_later_message_that_the_prompt_shows_still_comes_last(server):
    chat = load(spec(system_prompt="Answer: {{request}}")).agent.conversation()
    server.script("First", "Second")
    chat.ask("One?")
    chat.ask("Two?")
    assert "One?" not in _contents(server.requests[0])[1:]
    assert _contents(server.requests[1])[1:] == ["One?", "First", "Two?"]


@pytest.mark.parametrize("reply", ['{"ids": "[1, 2]"}', '"{\\"ids\\": [1, 2]}"', "[1, 2]"])
def test_an_agents_typed_output_may_come_inside_a_string(server, reply):
    server.script(reply)
    assert load(spec(outputs=typed(ids="array"))).agent.call("Which?") == {"ids": [1, 2]}
