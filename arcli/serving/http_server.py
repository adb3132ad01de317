"""Running an ASGI application on uvicorn, behind the guard."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from sse_starlette.sse import AppStatus
from starlette.types import ASGIApp

from arcli.serving.address import ListeningAddress
from arcli.serving.guard import Guard
from arcli.serving.service import Service

# After the last turn: for its response to be written, and then for slow clients to read theirs.
_FLUSH_SECONDS = 0.2
_CLOSE_SECONDS = 10
# Longer than load balancers keep an idle connection, so that they never reuse a closed one.
_KEEP_ALIVE_SECONDS = 75
_COLLECT_AFTER_OBJECTS = 20_000


class _UvicornServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`Service` handles them. uvicorn would cut the event streams of running turns."""
        yield


async def serve_http(
    service: Service, app: ASGIApp, address: ListeningAddress, on_ready: Callable[[], object]
) -> None:
    """Serve until a signal has come and the turns have ended."""
    config = uvicorn.Config(
        Guard(app, address, service),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_CLOSE_SECONDS,
    )
    server = _UvicornServer(config)

    async def stop_when_drained() -> None:
        await service.drained()
        server.should_exit = True
        await asyncio.sleep(_FLUSH_SECONDS)
        # Ends the event streams that clients hold open between requests.
        AppStatus.should_exit = True

    # `arcli` puts collections off for a quick start, and a server would pile up garbage.
    gc.freeze()
    gc.set_threshold(_COLLECT_AFTER_OBJECTS)
    with service.handling_signals():
        stopping = asyncio.create_task(stop_when_drained())
        on_ready()
        try:
            await server.serve([address.socket])
        finally:
            stopping.cancel()
