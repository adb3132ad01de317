"""Building Agent Spec documents, and loading and running them in this process."""

import json
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

from arcli import Agent, InputRequested
from arcli.core.errors import DefinitionError
from arcli.definitions.loading import Loader
from arcli.definitions.project import open_project
from tests.support.tool_bench import ToolBench


def part(kind, name="part", **fields):
    return {"component_type": kind, "name": name, **fields}


def ref(name):
    return {"$component_ref": name}


def typed(**kinds):
    """A list of inputs or outputs, from type names or schemas."""
    schemas = {name: {"type": k} if isinstance(k, str) else k for name, k in kinds.items()}
    return [{"title": name, **schema} for name, schema in schemas.items()]


def spec(*entries, **fields):
    """An agent on the default model. `entries` become its referenced components."""
    usual = {
        "id": "the-agent",
        "agentspec_version": "26.3.1",
        "system_prompt": "Help.",
        "llm_config": part("LlmConfig", model_id="default"),
        "$referenced_components": {entry["id"]: entry for entry in entries},
    }
    given = part("Agent", "helper", **{**usual, **fields})
    return {name: value for name, value in given.items() if value is not ...}


def save(document, name="agent.json"):
    path = Path(name).absolute()
    path.write_text(json.dumps(document, indent=1))
    return path


def load(document, *, tools=None, components=None, checking=False):
    path = save(document) if isinstance(document, dict) else document
    if isinstance(components, dict):
        components = save({"$referenced_components": components}, "components.json")
    return Loader(open_project(), Agent, tools, components, checking).load(str(path))


def problems(document, **options):
    try:
        return list(load(document, **options).warnings)
    except DefinitionError as error:
        return list(error.diagnostics)


def codes(document, **options):
    return [f"{found.severity} {found.code}" for found in problems(document, **options)]


def marked(problem):
    """The line that a problem points at."""
    return Path(problem.path).read_text().split("\n")[problem.line - 1].strip()


def run(definition, message="Hello", *, inputs=None, ask=None, **options):
    def answer(event):
        if ask and isinstance(event, InputRequested):
            event.answer(ask(event.question))

    return definition.agent.ask(message, inputs=inputs, on_event=answer, **options)


def results(server):
    """What the model was told by tools, as of its latest request."""
    return [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]


def call_declared(declared, /, **arguments):
    """Open a declared tool and call it as the loop would. Gives the result's text."""
    bench = ToolBench(Path.cwd())
    (tool,) = declared.open_tools(bench.context)
    return tool.run(tool.validate(arguments), bench.context).text


MODEL = {"component_type": "LlmConfig", "name": "model", "model_id": "default"}


def node(kind, name, **fields):
    """A flow's node, whose id is its name."""
    return part(kind, name, id=name, **fields)


def start(name="start", /, **inputs):
    return node("StartNode", name, inputs=typed(**inputs))


def end(name="end", branch=None, /, **outputs):
    return node("EndNode", name, outputs=typed(**outputs), branch_name=branch)


def llm_node(name, template, **outputs):
    return node(
        "LlmNode", name, llm_config=MODEL, prompt_template=template, outputs=typed(**outputs)
    )


def tool_node(name, inputs=None, outputs=None, *, function=None, **fields):
    """Calls the function of its name, or `function`, in the tools file."""
    contract = {"inputs": typed(**inputs or {}), "outputs": typed(**outputs or {})}
    return node("ToolNode", name, tool=part("ServerTool", function or name, **contract, **fields))


def member(name, **fields):
    """An agent for a flow or a team to hold."""
    usual = {"id": f"{name}-agent", "llm_config": MODEL, "system_prompt": f"You are {name}."}
    return part("Agent", name, **{**usual, **fields})


def flow(*nodes, name="flow", edges=None, data=None, **fields):
    """By default the nodes run in order. An edge is `"a > b"` or `"a:branch > b"`.

    A data edge is `"a.output > b.input"`.
    """
    ids = [each["id"] for each in nodes]
    if edges is None:
        edges = [f"{one} > {other}" for one, other in pairwise(ids)]
    return part(
        "Flow",
        name,
        id=name,
        agentspec_version="26.3.1",
        start_node=ref(ids[0]),
        nodes=[ref(each) for each in ids],
        control_flow_connections=[_control_edge(each) for each in edges],
        data_flow_connections=data and [_data_edge(each) for each in data],
        **{"$referenced_components": dict(zip(ids, nodes, strict=True))},
        **fields,
    )


def subflow(name, *middle, inputs=None, outputs=None):
    """The nodes in order, between a start and an end of their own."""
    first = start(f"{name}_start", **inputs or {})
    return flow(first, *middle, end(f"{name}_end", **outputs or {}), name=name)


def _control_edge(written):
    origin, target = written.split(" > ")
    source, _, branch = origin.partition(":")
    ends = {"from_node": ref(source), "to_node": ref(target)}
    return part("ControlFlowEdge", written, from_branch=branch or None, **ends)


def _data_edge(written):
    (source, output), (destination, input_) = (each.split(".") for each in written.split(" > "))
    ends = {"source_node": ref(source), "destination_node": ref(destination)}
    return part("DataFlowEdge", written, source_output=output, destination_input=input_, **ends)


def with_tools(document, code):
    """The document's agent, with the functions in `code` as its tools file."""
    tools = Path("tools.py").absolute()
    tools.write_text(dedent(code))
    return load(document, tools=tools).agent


def outputs(agent, message="", **inputs):
    """What a flow gives, by title."""
    *_, finished = agent.conversation(inputs=inputs).stream(message)
    return finished.output
