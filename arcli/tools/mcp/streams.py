"""The streams to a server: a child process's pipes, or HTTP."""

import os
import shutil
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import httpx2
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from arcli.core.secrets import child_environment
from arcli.tools.mcp.network import client_factory
from arcli.tools.mcp.settings import HttpTransport, StdioTransport, Transport
from arcli.tools.mcp.sign_in import stored_auth

_KEPT_LOG_BYTES = 2_000


class Streams:
    """It keeps what could explain a failure."""

    def __init__(self, transport: Transport, env: Mapping[str, str]) -> None:
        self._transport = transport
        self._env = env
        # The end of the process's stderr.
        self.log = b""
        # The latest response, if that was an HTTP error.
        self.refusal: httpx2.Response | None = None

    def open(self) -> AbstractAsyncContextManager[Any]:
        if isinstance(self._transport, StdioTransport):
            return self._stdio(self._transport)
        return self._http(self._transport)

    @asynccontextmanager
    async def _stdio(self, transport: StdioTransport) -> AsyncIterator[Any]:
        environment = child_environment(env=self._env) | dict(transport.env)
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

        plain_client = client_factory(transport, self._env)

        def new_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
            return plain_client(
                headers=dict(transport.headers),
                # A stream may be silent for as long as it likes; each request has its own limit.
                timeout=httpx2.Timeout(30, read=None),
                auth=stored_auth(transport, plain_client),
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
