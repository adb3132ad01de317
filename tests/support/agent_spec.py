"""Building Agent Spec documents, and loading and running them in this process."""

import json
from pathlib import Path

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
