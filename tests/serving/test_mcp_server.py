import asyncio
import json
import signal
import subprocess
import sys

import httpx
import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.shared.exceptions import MCPError

from tests.serving.support import (
    KEY,
    LONG_COMMAND,
    held,
    notes,
    running_command,
    said,
    serve_http,
)
from tests.support.model_server import call
from tests.support.processes import eventually, is_gone
from tests.support.workspace import ARCLI

pytestmark = pytest.mark.anyio
both_revisions = pytest.mark.parametrize("mode", ["auto", "legacy"])

HI = {"message": "Hi"}


@pytest.fixture(scope="module")
def served(project, env):
    project.write("skills/tone/references/words.md", "Kindly.")
    project.write("skills/tone/evals/evals.json", "{}")
    project.write("skills/tone/.env", "A=1")
    project.write("skills/tone/config.txt", KEY)
    sloppy = "name: sloppy\r\ndescription: Use when: asked.\r\nmetadata: {version: 1.10}"
    sloppy += "\r\nallowed-tools: [Read, Grep]"
    project.write("skills/Other_Folder/SKILL.md", f"\ufeff---\r\n{sloppy}\r\n---\r\nGo.".encode())
    project.write("skills/broken/SKILL.md", "No frontmatter.")
    project.write("agents/unreadable.yaml", "prompt: p\ntools: [nothing]")
    with serve_http(project, env, "mcp") as server:
        yield server


def connect(server, mode, *answers, **options):
    """With `answers`, the client can ask its user. The questions go to `client.asked`."""
    asked = []
    left = list(answers)

    async def elicit(context, params):
        asked.append(params.message)
        return left.pop(0)

    if answers:
        options["elicitation_callback"] = elicit
    if not isinstance(server, StdioServerParameters):
        server = f"{server.url}/mcp"
    client = Client(server, mode=mode, **options)
    client.asked = asked
    return client


def accept(**content):
    return types.ElicitResult(action="accept", content=content)


@both_revisions
async def test_each_agent_is_a_tool(served, model, mode):
    model.script("Hello.", '{"plan": "Walk."}')
    async with connect(served, mode) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        plain = await client.call_tool("shop", HI)
        typed = await client.call_tool("planner", {"city": "Oslo", "days": 2})
        mistyped = await client.call_tool("planner", {"city": "Oslo", "days": "two"})
        with pytest.raises(MCPError, match="shop"):
            await client.call_tool("shpo", HI)
    assert list(tools) == ["fragile", "planner", "shop", "load_skill"]
    assert "`unreadable` is not served" in served.log
    assert tools["shop"].input_schema["required"] == ["message"]
    assert tools["planner"].input_schema["required"] == ["city", "days"]
    assert plain.content[0].text == "Hello."
    assert typed.structured_content["response"] == {"plan": "Walk."}
    assert mistyped.is_error
    assert "days" in mistyped.content[0].text
    assert f'"url": "{served.url}/mcp"' in served.log


@both_revisions
async def test_only_the_handle_continues_a_conversation(served, model, mode):
    model.script("One.", "Two.", "Three.")
    async with connect(served, mode) as client:
        first = await client.call_tool("shop", HI)
        handle = first.structured_content["conversation"]
        await client.call_tool("shop", {"message": "Apart"})
        await client.call_tool("shop", {"message": "More", "conversation": handle})
        for tool, other in [("shop", handle[:-1]), ("fragile", handle)]:
            refused = await client.call_tool(tool, {**HI, "conversation": other})
            assert refused.is_error
            assert "no such conversation" in refused.content[0].text
    assert handle in first.content[1].text
    assert list(map(said, model.requests)) == [["Hi"], ["Apart"], ["Hi", "One.", "More"]]


@both_revisions
async def test_the_user_is_asked_and_no_tool_runs_twice(served, model, project, mode):
    model.script(
        call("note", text="first"),
        call("refund", order="7"),
        call("refund", order="8"),
        call("ask_user", question="Which card?"),
        "Done.",
    )
    answers = [accept(), types.ElicitResult(action="decline"), accept(answer="Visa")]
    steps = []

    async def progress(done, total, message):
        steps.append(message)

    async with connect(served, mode, *answers) as client:
        result = await client.call_tool("shop", HI, progress_callback=progress)
    assert result.content[0].text == "Done."
    assert notes(project) == ["first", "refund 7"]
    assert client.asked[0] == 'Call refund?\n\n{\n  "order": "7"\n}'
    assert (client.asked[2], said(model.requests[-1])[-1]) == ("Which card?", "Visa")
    assert steps[0] == "Calling note"


@both_revisions
async def test_a_client_that_cannot_ask_is_denied(served, model, project, mode):
    broken = types.ErrorData(code=-32603, message="No dialog.")
    for answers in [[], [broken]][: 1 + (mode == "legacy")]:
        model.script(call("refund", order="7"), "I may not.")
        async with connect(served, mode, *answers) as client:
            await client.call_tool("shop", HI)
        assert "cannot be asked" in said(model.requests[-1])[-1]
    assert notes(project) == []


async def test_what_needs_a_person_is_not_put_to_a_client(served, model):
    model.script(call("write_file", path="arcli.yaml", content="x"), "I may not.")
    async with connect(served, "auto", accept()) as client:
        await client.call_tool("shop", HI)
    assert client.asked == []
    assert "only a person at a terminal" in said(model.requests[-1])[-1]


async def test_a_request_state_works_once(served, model, project):
    model.script(call("refund", order="7"), "Done.")
    async with connect(served, "auto", accept()) as client:
        session = client.session
        asked = await session.call_tool("shop", HI, allow_input_required=True)
        again = {
            "request_state": asked.request_state,
            "input_responses": dict.fromkeys(asked.input_requests, accept()),
        }
        assert (await session.call_tool("shop", HI, **again)).content[0].text == "Done."
        with pytest.raises(MCPError, match="has been used"):
            await session.call_tool("shop", HI, **again)
    assert notes(project) == ["refund 7"]


@both_revisions
async def test_cancelling_stops_the_command(served, model, project, mode):
    model.script(call("bash", command=LONG_COMMAND))
    async with connect(served, mode, accept()) as client:
        calling = asyncio.create_task(client.call_tool("shop", HI))
        pid = await asyncio.to_thread(running_command, project)
        calling.cancel()
        await asyncio.to_thread(eventually, lambda: is_gone(pid))


def test_a_dropped_connection_stops_the_model_in_the_older_revision(served, model):
    reply, release = held()
    model.script(reply)
    before = served.log.count("cancelled after")
    headers = {"Accept": "application/json, text/event-stream"}
    with httpx.Client(base_url=served.url, headers=headers) as client:
        opened = client.post("/mcp", json=INITIALIZE)
        client.headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
        client.post("/mcp", json=INITIALIZED)
        with client.stream("POST", "/mcp", json=CALL):
            eventually(lambda: model.requests)
    eventually(lambda: served.log.count("cancelled after") > before)
    release.set()


@both_revisions
async def test_a_failure_is_a_result_without_the_exception(served, model, mode):
    model.script(call("crash"))
    async with connect(served, mode) as client:
        result = await client.call_tool("fragile", HI)
    assert result.is_error
    assert result.content[0].text == "The agent failed. The server's log has the cause."


@both_revisions
async def test_skills_are_served_by_the_extension_and_by_a_tool(served, mode):
    extension = SkillsClientExtension()
    async with connect(served, mode, extensions=[extension]) as client:
        skills = extension.bind(client)
        sloppy, tone = (await skills.list_skills()).skills
        assert (await skills.read_file(tone, "references/words.md")).text == "Kindly."
        assert "Be warm." in (await skills.read_file(tone)).text
        loaded = await client.call_tool("load_skill", {"name": "tone"})
        with_key = await client.call_tool("load_skill", {"name": "tone", "path": "config.txt"})
        outside = await client.call_tool("load_skill", {"name": "tone", "path": "../../arcli.yaml"})
        nameless = await client.call_tool("load_skill", {})
    assert [each.uri for each in tone.resources] == [
        "skill://tone/SKILL.md",
        "skill://tone/references/words.md",
    ]
    assert sloppy.frontmatter == {
        "name": "sloppy",
        "description": "Use when: asked.",
        "metadata": {"version": "1.10"},
        "allowed-tools": "Read Grep",
    }
    assert "Be warm." in loaded.content[0].text
    assert with_key.content[0].text == "[redacted]"
    assert (outside.is_error, nameless.is_error) == (True, True)


async def test_sigterm_lets_a_call_finish_and_ends_open_streams(served, model):
    """It stops the shared server, so it is the last test that uses it."""
    reply, release = held()
    model.script(reply)
    async with connect(served, "legacy") as client:
        await client.list_tools()
        calling = asyncio.create_task(client.call_tool("shop", HI))
        await asyncio.to_thread(eventually, lambda: model.requests)
        await asyncio.to_thread(served.terminate)
        release.set()
        assert (await calling).content[0].text == "Half and the rest."
        assert await asyncio.to_thread(served.process.wait, 8) == 0


async def test_stdio(project, env, model):
    model.script(call("refund", order="7"), "Done.")
    arguments = ["-m", "arcli", "serve", "mcp", "shop"]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env=env, cwd=project.path
    )
    async with connect(server, "auto", accept()) as client:
        assert (await client.call_tool("shop", HI)).content[0].text == "Done."
    assert notes(project) == ["refund 7"]


_CLIENT = {"capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
INITIALIZE = {
    **{"jsonrpc": "2.0", "id": 1, "method": "initialize"},
    "params": {"protocolVersion": "2025-11-25", **_CLIENT},
}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
CALL = {
    **{"jsonrpc": "2.0", "id": 2, "method": "tools/call"},
    "params": {"name": "shop", "arguments": HI},
}


def test_stdio_holds_only_the_protocol_and_sigterm_waits(project, env, model):
    reply, release = held()
    model.script(call("note", text="a"), reply)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*ARCLI, "serve", "mcp", "shop", "-m", "openai/m"]
    with subprocess.Popen(command, cwd=project.path, env=env, text=True, **pipes) as process:
        print(*map(json.dumps, [INITIALIZE, INITIALIZED, CALL]), sep="\n", file=process.stdin)
        process.stdin.flush()
        eventually(lambda: len(model.requests) == 2)
        process.send_signal(signal.SIGTERM)
        log = ""
        while "Stopping after 1 running turn" not in log:
            log += process.stderr.readline() or pytest.fail(log)
        release.set()
        assert process.wait(20) == 0
        replies = list(map(json.loads, process.stdout))
    assert replies[-1]["result"]["content"][0]["text"] == "Half and the rest."
    pasted, _ = json.JSONDecoder().raw_decode(log[log.index('{\n  "mcpServers"') :])
    arguments = pasted["mcpServers"]["arcli"]["args"]
    assert arguments[-3:] == [str(project / "agents/shop.yaml"), "-m", "openai/m"]
