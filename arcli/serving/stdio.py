"""Standard input and output as a channel of JSON-RPC lines, which nothing else can write to."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from typing import Any

from arcli.serving import limits
from arcli.serving.service import Service

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

# After the last turn, for its reply to be written.
_FLUSH_SECONDS = 0.2


class StdioChannel:
    """Make it before any author's code runs: `print` and child processes then reach stderr."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)

    async def lines(self) -> AsyncIterator[str]:
        """Ends when the client closes its side."""
        loop = asyncio.get_running_loop()
        unread: asyncio.Queue[bytes | None] = asyncio.Queue()

        def read() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                while line := self._read_line():
                    loop.call_soon_threadsafe(unread.put_nowait, line)
                loop.call_soon_threadsafe(unread.put_nowait, None)

        # A daemon, as a read cannot be cancelled and would hold up the exit.
        threading.Thread(target=read, daemon=True).start()
        while line := await unread.get():
            if len(line) > limits.MAX_BODY_BYTES:
                size = f"{limits.MAX_BODY_BYTES >> 20} MiB"
                await self.write_error(INVALID_REQUEST, f"A message is larger than {size}.")
            elif line.strip():
                yield line.decode(errors="replace")

    def _read_line(self) -> bytes:
        """Of a line over the limit, only the start is kept."""
        line = self._input.readline(limits.MAX_BODY_BYTES + 1)
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = self._input.readline(2**20)
        return line

    async def write(self, text: str) -> None:
        data = memoryview(text.encode(errors="replace"))
        # If the client has gone, the end of its input stops the server.
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._output, data) :]

    async def flush(self) -> None:
        """Nothing is buffered. The MCP SDK calls this after each write."""

    async def write_error(self, code: int, message: str) -> None:
        """Answer a message whose id could not be read."""
        reply = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
        await self.write(json.dumps(reply) + "\n")


async def serve_stdio(service: Service, protocol: Coroutine[Any, Any, None]) -> None:
    """Run `protocol` until the client goes away, or a signal has come and the turns have ended."""
    with service.handling_signals():
        serving = asyncio.create_task(protocol)
        draining = asyncio.create_task(service.drained())
        await asyncio.wait([serving, draining], return_when=asyncio.FIRST_COMPLETED)
        draining.cancel()
        await service.cancel_turns()
        await asyncio.wait([serving], timeout=_FLUSH_SECONDS)
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving
