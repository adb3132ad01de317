"""Teams as Agent Spec files, written by Oracle's SDK, and ways to read what a model was sent."""

import pytest

from arcli import load_agent


def sdk(module):
    return pytest.importorskip(f"pyagentspec.{module}")


def member(name, **fields):
    """An agent whose prompt is `You are NAME.`. It is to be run with another model."""
    llm = sdk("llms").OpenAiConfig(name="model", model_id="scripted")
    fields.setdefault("system_prompt", f"You are {name}.")
    return sdk("agent").Agent(name=name, description=f"Knows {name}.", llm_config=llm, **fields)


def swarm(first, *pairs, handoff="optional", name="team", **fields):
    swarms = sdk("swarm")
    mode = swarms.HandoffMode(handoff)
    return swarms.Swarm(
        name=name, first_agent=first, relationships=list(pairs), handoff=mode, **fields
    )


def managed(manager, *workers, name="team", **fields):
    return sdk("managerworkers").ManagerWorkers(
        name=name, group_manager=manager, workers=list(workers), **fields
    )


def remote(url, *, name="remote", session=None, **connection):
    a2a = sdk("a2aagent")
    return a2a.A2AAgent(
        name=name,
        agent_url=url,
        connection_config=a2a.A2AConnectionConfig(name="connection", **connection),
        session_parameters=a2a.A2ASessionParameters(**(session or {})),
    )


def write(workspace, component):
    text = sdk("serialization").AgentSpecSerializer().to_json(component)
    return workspace.write(f"agents/{component.name}.json", text.encode())


def load(workspace, component, **options):
    return load_agent(write(workspace, component), **options)


def prompts(server):
    """The first line of each request's system message."""
    return [request["messages"][0]["content"].partition("\n")[0] for request in server.requests]


def offered(request):
    """Each tool's name, with the recipients that it takes."""
    tools = (tool["function"] for tool in request.get("tools", ()))
    return {
        tool["name"]: tool["parameters"]["properties"].get("recipient", {}).get("enum")
        for tool in tools
    }
