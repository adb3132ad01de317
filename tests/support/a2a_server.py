"""The official A2A SDK's server on loopback, around an agent that does what its message says."""

import asyncio
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette


class Puppet(AgentExecutor):
    def __init__(self):
        self.url = ""
        self.messages = []
        self.headers = []
        self.cancelled = threading.Event()
        self.working = threading.Event()

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        self.headers.append(context.call_context.state["headers"])
        text = context.get_user_input()
        if text == "direct":
            reply = helpers.new_text_message("Directly.", context_id=context.context_id)
            await event_queue.enqueue_event(reply)
            return
        if not context.current_task:
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def saying(words):
            return task.new_agent_message([helpers.new_text_part(words)])

        endings = {"fail": task.failed, "reject": task.reject, "auth": task.requires_auth}
        if text in endings:
            await endings[text](saying("Not today."))
        elif text == "ask":
            await task.requires_input(saying("Which city?"))
        elif text == "status":
            await task.complete(saying("In the status."))
        elif text == "history":
            await task.start_work(saying("In the history."))
            await task.complete()
        elif text == "data":
            await task.add_artifact([helpers.new_data_part({"city": "Tromsø"})])
            await task.complete(saying("Not this."))
        else:
            await task.start_work()
            self.working.set()
            await asyncio.sleep(60 if text == "hang" else 0.1)
            prefix = "Answered" if context.current_task else "Got"
            await task.add_artifact([helpers.new_text_part(f"{prefix}: {text}")])
            await task.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.set()
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


@contextmanager
def a2a_server(version="1.0", *, card=True, wrap=lambda app: app, **tls):
    """A server of version 1.0 refuses the requests of 0.3. `wrap` takes and gives an ASGI app."""
    puppet = Puppet()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        puppet.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}/rpc"
        interface = types.AgentInterface(
            url=puppet.url, protocol_binding="JSONRPC", protocol_version=version
        )
        described = types.AgentCard(name="puppet", supported_interfaces=[interface])
        handler = DefaultRequestHandler(puppet, InMemoryTaskStore(), described)
        routes = create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=version == "0.3")
        if card:
            routes += create_agent_card_routes(described)
        app = wrap(Starlette(routes=routes))
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="off", **tls))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield puppet
        finally:
            server.should_exit = True
            thread.join(10)
