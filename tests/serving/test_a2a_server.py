import asyncio
import json
import subprocess
import uuid
from contextlib import asynccontextmanager, closing

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_data_part
from a2a.types import TaskState
from a2a.utils import errors

from arcli import load_agent
from arcli.core.run import Run
from arcli.teams.a2a.client import A2aClient, RemoteError
from arcli.teams.a2a.settings import RemoteSettings
from tests.serving.support import (
    LONG_COMMAND,
    TOKEN,
    held,
    notes,
    running_command,
    said,
    serve_http,
)
from tests.support.model_server import call, calls, failure
from tests.support.processes import eventually, is_gone
from tests.support.workspace import ARCLI, REPOSITORY

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def served(project, env):
    with serve_http(project, env, "a2a", "shop") as server:
        yield server


@asynccontextmanager
async def connect(server, *, streaming=False, polling=False):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    # Loading certificates takes longer than most of these tests.
    async with httpx.AsyncClient(headers=headers, timeout=30, verify=False) as http:
        config = ClientConfig(httpx_client=http, streaming=streaming, polling=polling)
        yield await create_client(server.url, config)


@pytest.fixture
async def client(served):
    async with connect(served) as connected:
        yield connected


def request(part, **ids):
    if isinstance(part, str):
        part = types.Part(text=part)
    role = types.Role.ROLE_USER
    message = types.Message(message_id=str(uuid.uuid4()), role=role, parts=[part], **ids)
    return types.SendMessageRequest(message=message)


async def send(client, part, **ids):
    (response,) = [each async for each in client.send_message(request(part, **ids))]
    return response.task


def answer(task):
    assert task.status.state == TaskState.TASK_STATE_COMPLETED
    return "".join(get_text_parts(task.artifacts[0].parts))


def test_the_card_is_the_one_that_is_printed(served, project, env):
    command = [*ARCLI, "agents", "card", "shop", "--url", f"{served.url}/"]
    printed = json.loads(subprocess.check_output(command, cwd=project.path, env=env))
    assert httpx.get(f"{served.url}/.well-known/agent.json").json() == printed
    current = httpx.get(f"{served.url}/.well-known/agent-card.json").json()
    printed["capabilities"]["streaming"] = True
    assert {key: current[key] for key in printed} == printed
    assert [skill["id"] for skill in current["skills"]] == ["tone"]


async def test_a_context_is_a_conversation_that_only_its_id_reaches(client, model):
    model.script("One.", "Two.", "Three.", "Four.")
    first = await send(client, "Hi")
    apart = await send(client, "Apart", context_id=str(uuid.uuid4()))
    more = await send(client, "More", context_id=first.context_id)
    assert list(map(answer, [first, apart, more])) == ["One.", "Two.", "Three."]
    assert list(map(said, model.requests)) == [["Hi"], ["Apart"], ["Hi", "One.", "More"]]
    assert answer(await client.get_task(types.GetTaskRequest(id=first.id))) == "One."
    assert not (await client.list_tasks(types.ListTasksRequest())).tasks
    paged = types.ListTasksRequest(context_id=first.context_id, page_size=1)
    page = await client.list_tasks(paged)
    paged.page_token = page.next_page_token
    last = await client.list_tasks(paged)
    assert [task.id for task in (*page.tasks, *last.tasks)] == [more.id, first.id]
    for unusable in ("1", first.context_id[:-1]):
        with pytest.raises(errors.InvalidParamsError, match="Leave `contextId` out"):
            await send(client, "Hi", context_id=unusable)


async def test_a_stream_comes_as_the_model_speaks(served, model):
    reply, release = held()
    model.script(reply)
    shown = ""
    async with connect(served, streaming=True) as client:
        async for response in client.send_message(request("Hi")):
            update = response.artifact_update
            if response.HasField("artifact_update"):
                shown = shown * update.append + update.artifact.parts[0].text
            if shown == "Half":
                release.set()
    assert shown == "Half and the rest."
    assert response.status_update.status.state == TaskState.TASK_STATE_COMPLETED


async def test_an_approval_needs_input_and_only_yes_grants_it(client, model, project):
    model.script(
        call("note", text="first"),
        call("refund", order="7"),
        call("refund", order="8"),
        call("ask_user", question="Which card?"),
        "Done.",
    )
    task = await send(client, "Refund")
    asked = []
    for text in ("Yes.", "yes, but only half", "Visa"):
        assert task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
        asked.append(task.status.message.parts[0].text)
        task = await send(client, text, task_id=task.id)
    assert answer(task) == "Done."
    assert notes(project) == ["first", "refund 7"]
    assert '"order": "7"' in asked[0]
    assert "only half" in said(model.requests[3])[-1]
    assert (asked[2], said(model.requests[4])[-1]) == ("Which card?", "Visa")
    with pytest.raises(errors.UnsupportedOperationError):
        await send(client, "yes", task_id=task.id)


async def test_parallel_calls_are_asked_about_one_at_a_time(client, model, project):
    model.script(calls(*(("refund", {"order": order}) for order in "789")), "Done.")
    task = await send(client, "Refund")
    for _ in range(3):
        is_wanted = '"8"' in task.status.message.parts[0].text
        task = await send(client, "yes" if is_wanted else "no", task_id=task.id)
    assert (answer(task), notes(project)) == ("Done.", ["refund 8"])


def test_our_own_a2a_agent_talks_to_it(served, model, project, workspace):
    model.script("Hello.", call("refund", order="7"), "Refunded.")
    remote = {"component_type": "A2AAgent", "name": "remote", "agent_url": served.url}
    path = workspace.write("remote.json", json.dumps({**remote, "connection_config": {}}))
    chat = load_agent(path).conversation()
    assert chat.ask("Hi") == "Hello."
    assert chat.ask("Refund 7").startswith("Call refund?")
    assert (chat.waiting, notes(project)) == (True, [])
    assert (chat.ask("yes"), notes(project)) == ("Refunded.", ["refund 7"])
    assert said(model.requests[1]) == ["Hi", "Hello.", "Refund 7"]


def test_our_client_says_what_to_do_about_a_forgotten_conversation(served):
    client = A2aClient("remote", RemoteSettings(url=served.url), Run(), {})
    with closing(client), pytest.raises(RemoteError, match="start a new one"):
        client.send(["Hi"], [], "from-before-a-restart", "")


async def test_a_waiting_task_can_be_cancelled(client, model, project):
    model.script(call("refund", order="7"))
    task = await send(client, "Refund")
    with pytest.raises(errors.InternalError, match="middle of a turn"):
        await send(client, "yes", context_id=task.context_id)
    cancelled = await client.cancel_task(types.CancelTaskRequest(id=task.id))
    assert (cancelled.status.state, notes(project)) == (TaskState.TASK_STATE_CANCELED, [])
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(types.CancelTaskRequest(id=task.id))


@pytest.mark.parametrize("how", ["cancel", "disconnect", "disconnect a stream"])
async def test_the_command_is_stopped(served, client, model, project, how):
    model.script(call("bash", command=LONG_COMMAND))
    task = await send(client, "Wait")
    async with connect(served, streaming="stream" in how) as other:
        sending = asyncio.create_task(send(other, "yes", task_id=task.id))
        pid = await asyncio.to_thread(running_command, project)
        if how == "cancel":
            await client.cancel_task(types.CancelTaskRequest(id=task.id))
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
    eventually(lambda: is_gone(pid))


async def test_a_task_that_was_not_waited_for_can_be_followed(served, model):
    reply, release = held()
    model.script(reply)
    async with connect(served, polling=True) as polling, connect(served, streaming=True) as other:
        task = await send(polling, "Hi")
        assert task.status.state == TaskState.TASK_STATE_WORKING
        async for _ in other.subscribe(types.SubscribeToTaskRequest(id=task.id)):
            release.set()
        task = await polling.get_task(types.GetTaskRequest(id=task.id))
    assert answer(task) == "Half and the rest."


async def test_failures(served, client, model):
    model.script(failure(400, "Out of credit."))
    task = await send(client, "Hi")
    assert task.status.state == TaskState.TASK_STATE_FAILED
    assert "Out of credit" in task.status.message.parts[0].text
    with pytest.raises(errors.TaskNotFoundError):
        await client.get_task(types.GetTaskRequest(id="7"))
    with pytest.raises(errors.ContentTypeNotSupportedError):
        await send(client, types.Part(url=f"{served.url}/a.png"))


def test_version_0_3_is_answered(served, model):
    model.script("Hello.")
    parts = [{"kind": "text", "text": "Hi"}]
    message = {"kind": "message", "messageId": "1", "role": "user", "parts": parts}
    body = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}
    task = httpx.post(served.url, json=body).json()["result"]
    assert task["artifacts"][0]["parts"] == [{"kind": "text", "text": "Hello."}]


async def test_typed_data_with_a_token_and_sigterm(project, env, model):
    reply, release = held('{"plan": ', '"Walk."}')
    model.script(reply)
    with serve_http(project, {**env, "ARCLI_SERVE_TOKEN": TOKEN}, "a2a", "planner") as server:
        assert httpx.get(f"{server.url}/.well-known/agent-card.json").status_code == 401
        async with connect(server, streaming=True) as client:
            parts = []
            sent = request(new_data_part({"city": "Oslo", "days": 2}))
            async for response in client.send_message(sent):
                if not release.is_set():
                    server.terminate()
                    release.set()
                parts = response.artifact_update.artifact.parts or parts
        assert server.process.wait(20) == 0
    assert get_data_parts(parts) == [{"plan": "Walk."}]
    assert model.requests[0]["messages"][0]["content"].startswith("Plan 2 days in Oslo")


async def test_a_flow_that_asks_goes_on_in_the_same_task(project, env, model):
    model.script('{"topic": "refund"}', "We will look into it.")
    project.write("triage.yaml", (REPOSITORY / "agents/triage.yaml").read_bytes())
    with serve_http(project, env, "a2a", "triage.yaml", "-m", "openai/m") as server:
        async with connect(server) as client:
            task = await send(client, "My kettle leaks")
            assert task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
            assert task.status.message.parts[0].text == "Which order is the refund for?"
            done = await send(client, "1042", task_id=task.id)
    assert done.id == task.id
    assert get_data_parts(done.artifacts[0].parts) == [{"reply": "We will look into it."}]
    assert "Their order: 1042" in json.dumps(model.requests[1])
