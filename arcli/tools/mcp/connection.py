"""Live MCP servers: one for each configuration, shared among threads and gone at exit."""

import asyncio
import atexit
import logging
import os
import shutil
import ssl
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import Implementation

from arcli.core.background import background_loop, start_async
from arcli.core.errors import Cancelled, describe
from arcli.core.http import tls_context
from arcli.core.run import Run, WaitTimeout
from arcli.core.secrets import child_environment
from arcli.core.version import __version__
from arcli.tools.mcp.settings import HttpTransport, StdioTransport

T = TypeVar("T")

_KEPT_LOG_BYTES = 2_000
_STOP_SECONDS = 10

_lock = threading.Lock()
_pool: "dict[str, _Connection]" = {}
_alive: "set[_Connection]" = set()

# With no handler at all, Python would print the SDK's tracebacks over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class ServerLost(Exception):
    """The server did not start, died or hung. The next request starts it afresh."""

    def __init__(self, cause: str, *, was_running: bool, status: int | None) -> None:
        super().__init__(cause)
        self.was_running = was_running
        # The HTTP error that it answered with, if any.
        self.status = status


def request(
    transport: StdioTransport | HttpTransport,
    work: Callable[[Client], Awaitable[T]],
    run: Run,
    *,
    start_timeout: float,
    timeout: float,
) -> T:
    """Do some work with a server, starting it if need be. The server's own errors pass through."""
    key = repr(transport)
    with _lock:
        was_running = key in _pool and _pool[key].client.done()
        if key not in _pool or _pool[key].life.done():
            _pool[key] = _Connection(transport)
        connection = _pool[key]
        connection.users += 1
    waiting = start_timeout
    try:
        client = run.wait(connection.client, waiting)
        waiting = timeout
        answer = start_async(connection.while_alive(work(client)))
        try:
            return run.wait(answer, waiting)
        finally:
            answer.cancel()
    except Cancelled:
        raise
    except Exception as error:
        if connection.has_started() and _is_answer(error):
            raise
        with _lock:
            if _pool.get(key) is connection:
                del _pool[key]
        failure = error
    finally:
        _release(connection, key)
    status = None
    if connection.refusal:
        status = connection.refusal.status_code
    cause = connection.explain(failure, waiting)
    raise ServerLost(cause, was_running=was_running, status=status) from failure


def _release(connection: "_Connection", key: str) -> None:
    """Stop a connection that has left the pool, once no other thread has a call under way."""
    with _lock:
        connection.users -= 1
        abandoned = _pool.get(key) is not connection and not connection.users
    if abandoned:
        connection.stop()
        wait([connection.life], _STOP_SECONDS)


def _is_answer(error: Exception) -> bool:
    lost = ConnectionClosedError | SessionNotFoundError
    # The SDK raises the last two for a result that breaks the protocol or the tool's schema.
    return isinstance(error, MCPError | ValueError | RuntimeError) and not isinstance(error, lost)


@atexit.register
def close_all() -> None:
    with _lock:
        _pool.clear()
        connections = list(_alive)
    for connection in connections:
        connection.stop()
    wait([connection.life for connection in connections], _STOP_SECONDS)


class _Connection:
    """One task enters and leaves the SDK's contexts, as anyio requires."""

    def __init__(self, transport: StdioTransport | HttpTransport) -> None:
        self.transport = transport
        self.users = 0
        self.client: Future[Client] = Future()
        self.stopping = asyncio.Event()
        self.failure: BaseException | None = None
        self.log = b""
        self.refusal: httpx2.Response | None = None
        self.life = asyncio.run_coroutine_threadsafe(self._live(), background_loop())
        _alive.add(self)
        self.life.add_done_callback(lambda _: _alive.discard(self))

    def has_started(self) -> bool:
        return self.client.done() and not self.client.exception()

    def stop(self) -> None:
        background_loop().call_soon_threadsafe(self.stopping.set)

    async def while_alive(self, work: Awaitable[T]) -> T:
        """A transport that fails does not always wake the requests that wait on it."""
        task = asyncio.ensure_future(work)
        stopped = asyncio.ensure_future(self.stopping.wait())
        try:
            await asyncio.wait([task, stopped], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ConnectionError("the connection was closed")
            return task.result()
        finally:
            task.cancel()
            stopped.cancel()

    def explain(self, error: BaseException, waited: float) -> str:
        error = self.failure or error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self.refusal:
            cause = f"it answered HTTP {self.refusal.status_code} {self.refusal.reason_phrase}"
        elif type(error) in (TimeoutError, WaitTimeout):
            cause = f"it gave no answer in {waited:g} s"
        elif isinstance(error, ConnectionClosedError):
            cause = "it exited or closed the connection"
        elif isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        else:
            cause = describe(error)
        log = self.log.decode(errors="replace").strip()
        cause = cause.rstrip(".") + "."
        if log:
            cause += f" Its last output was:\n{log}"
        return cause

    async def _live(self) -> None:
        transport = self.transport
        if isinstance(transport, StdioTransport):
            streams = self._stdio(transport)
        else:
            streams = self._http(transport)

        async def hold_open() -> None:
            identity = Implementation(name="arcli", version=__version__)
            # SSE is older than the protocol's discovery request.
            mode = "legacy" if isinstance(transport, HttpTransport) and transport.sse else "auto"
            async with Client(streams, client_info=identity, mode=mode, cache=None) as client:
                self.client.set_result(client)
                self.refusal = None
                await anyio.sleep_forever()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(hold_open)
                await self.stopping.wait()
                tasks.cancel_scope.cancel()
        except Exception as error:
            self.failure = error
        finally:
            self.stopping.set()
            if not self.client.done():
                self.client.set_exception(ConnectionError("it was stopped while starting"))

    @asynccontextmanager
    async def _stdio(self, transport: StdioTransport) -> AsyncIterator[Any]:
        environment = child_environment() | dict(transport.env)
        command = transport.command
        if command == "python" and not shutil.which(command, path=environment.get("PATH")):
            command = shutil.which("python3", path=environment.get("PATH")) or sys.executable
        parameters = StdioServerParameters(
            command=command, args=list(transport.args), env=environment, cwd=transport.cwd
        )
        reading, writing = os.pipe()
        reader = threading.Thread(target=self._keep_log, args=(reading,), daemon=True)
        reader.start()
        try:
            with os.fdopen(writing, "w") as log:
                async with stdio_client(parameters, errlog=log) as streams:
                    yield streams
        finally:
            reader.join(0.2)

    def _keep_log(self, descriptor: int) -> None:
        while data := os.read(descriptor, 2**16):
            self.log = (self.log + data)[-_KEPT_LOG_BYTES:]
        os.close(descriptor)

    @asynccontextmanager
    async def _http(self, transport: HttpTransport) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST" or transport.sse:
                self.refusal = response if response.is_error else None

        def new_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                headers=dict(transport.headers),
                # A stream may be silent for as long as it likes; each request has its own limit.
                timeout=httpx2.Timeout(30, read=None),
                verify=_tls(transport),
                event_hooks={"response": [note_status]},
            )

        if transport.sse:
            async with sse_client(transport.url, httpx_client_factory=new_client) as streams:
                yield streams
        else:
            async with (
                new_client() as http,
                streamable_http_client(transport.url, http_client=http) as streams,
            ):
                yield streams


def _tls(transport: HttpTransport) -> ssl.SSLContext:
    files = (transport.ca_file, transport.cert_file, transport.key_file)
    return tls_context(*(str(file) if file else None for file in files))
