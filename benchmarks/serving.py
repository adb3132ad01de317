"""`arcli serve` under load, beside `fast-agent serve` if that is on PATH. Linux only.

python benchmarks/serving.py [--runs N] [--requests N] [WORK]...

The clients are bare sockets, so that the two cores go to the server and the scripted model.
"""

import argparse
import asyncio
import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from compare import ANSWER, configure
from timing import ARCLI, Bench, open_bench

CLIENTS = 100
MODEL_SECONDS = 0.2
TURNS_EACH = 10

_MODERN = "2026-07-28"
_LEGACY = "2025-11-25"


class Connection:
    """HTTP/1.1 with keep-alive, as far as these servers use it."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.headers = {"Accept": "application/json, text/event-stream"}
        self.streams = None

    async def post(self, path: str, body: dict) -> tuple[dict[str, str], str]:
        self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self.streams
        data = json.dumps(body)
        headers = {"Host": f"127.0.0.1:{self.port}", "Content-Type": "application/json"}
        headers |= {"Content-Length": len(data), **self.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"POST {path} HTTP/1.1\r\n{head}\r\n{data}".encode())
        _, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().lower().split("\r\n")
        received = dict(line.split(": ", 1) for line in lines)
        if "content-length" in received:
            return received, (await reader.readexactly(int(received["content-length"]))).decode()
        content = b""
        while size := int(await reader.readline(), 16):
            content += (await reader.readexactly(size + 2))[:-2]
        await reader.readline()
        return received, content.decode()

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()


def rpc(method: str, params: dict) -> dict:
    return {"jsonrpc": "2.0", "id": uuid.uuid4().hex, "method": method, "params": params}


async def no_handshake(connection: Connection) -> None:
    pass


async def mcp_handshake(connection: Connection) -> None:
    client = {"capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
    opening = rpc("initialize", {"protocolVersion": _LEGACY, **client})
    headers, _ = await connection.post("/mcp", opening)
    connection.headers["MCP-Protocol-Version"] = _LEGACY
    if "mcp-session-id" in headers:
        connection.headers["Mcp-Session-Id"] = headers["mcp-session-id"]
    await connection.post("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"})


def chat(message: str, *, stream: bool = False) -> dict:
    return {"model": "plain", "messages": [{"role": "user", "content": message}], "stream": stream}


def tool_call(message: str, tool: str = "plain") -> dict:
    return rpc("tools/call", {"name": tool, "arguments": {"message": message}})


def modern_tool_call(message: str) -> dict:
    body = tool_call(message)
    body["params"]["_meta"] = {
        "io.modelcontextprotocol/protocolVersion": _MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    return body


def a2a_message(message: str) -> dict:
    sent = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": message}]}
    return rpc("SendMessage", {"message": sent})


@dataclass(frozen=True)
class Contender:
    command: list[str]
    path: str
    body: Callable[[str], dict]
    handshake: Callable = no_handshake
    headers: dict = field(default_factory=dict)
    # What only a whole, successful answer holds.
    expected: str = ANSWER


def arcli(protocol: str) -> list[str]:
    return [ARCLI, "serve", protocol, "plain"]


_FAST_AGENT = ["fast-agent", "--no-update-check", "serve", "--transport", "http"]
_MODERN_HEADERS = {"MCP-Protocol-Version": _MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "plain"}

CONTENDERS = {
    "openai": Contender(arcli("openai"), "/v1/chat/completions", chat),
    "openai-stream": Contender(
        arcli("openai"),
        "/v1/chat/completions",
        lambda message: chat(message, stream=True),
        expected="[DONE]",
    ),
    "a2a": Contender(arcli("a2a"), "/", a2a_message, headers={"A2A-Version": "1.0"}),
    "mcp": Contender(arcli("mcp"), "/mcp", modern_tool_call, headers=_MODERN_HEADERS),
    "mcp-2025": Contender(arcli("mcp"), "/mcp", tool_call, mcp_handshake),
    # Like arcli's, its calls then share no history.
    "fast-agent": Contender(
        [*_FAST_AGENT, "--host", "127.0.0.1", "--instance-scope", "request"],
        "/mcp",
        lambda message: tool_call(message, "agent"),
        mcp_handshake,
    ),
}


@dataclass(frozen=True)
class Running:
    contender: Contender
    port: int
    pid: int
    seconds_to_start: float

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(bench: Bench, contender: Contender) -> Iterator[Running]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = bench.folder / "serve.log"
    started = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            [*contender.command, "--port", str(port)],
            cwd=bench.folder,
            env=bench.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        while not _answers(port):
            if process.poll() is not None:
                raise SystemExit(f"{contender.command} ended:\n{log.read_text()}")
            time.sleep(0.02)
        yield Running(contender, port, process.pid, time.perf_counter() - started)
    finally:
        process.kill()
        process.wait()


def _answers(port: int) -> bool:
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            return bool(connection.recv(1))
    except OSError:
        return False


async def load(server: Running, clients: int, turns_each: int, message: str) -> tuple[float, int]:
    """The seconds until the last client has its last answer, and how many turns failed."""
    contender = server.contender
    connections = [Connection(server.port) for _ in range(clients)]
    for connection in connections:
        connection.headers |= contender.headers
        await contender.handshake(connection)

    async def take_turns(connection: Connection) -> int:
        answered = 0
        try:
            for _ in range(turns_each):
                _, content = await connection.post(contender.path, contender.body(message))
                answered += contender.expected in content
        except (OSError, ValueError, asyncio.IncompleteReadError):
            pass
        finally:
            connection.close()
        return turns_each - answered

    started = time.perf_counter()
    failures = await asyncio.gather(*map(take_turns, connections))
    return time.perf_counter() - started, sum(failures)


def concurrency(server: Running, runs: int) -> None:
    asyncio.run(load(server, CLIENTS, 1, "slow"))
    for turns_each in (1, TURNS_EACH):
        cpu_before = server.cpu_seconds()
        results = [asyncio.run(load(server, CLIENTS, turns_each, "slow")) for _ in range(runs)]
        cpu = (server.cpu_seconds() - cpu_before) / (runs * CLIENTS * turns_each)
        seconds = median(seconds for seconds, _ in results)
        ratio = seconds / (turns_each * MODEL_SECONDS)
        failed = sum(failures for _, failures in results)
        print(
            f"  {CLIENTS} clients x {turns_each:2}: {seconds:5.2f} s, {ratio:5.2f} x the ideal,"
            f" {failed} failed, {cpu * 1000:.1f} ms of CPU a turn"
        )


def memory(server: Running, requests: int) -> None:
    clients = 10
    steps = 5
    sizes = []
    failed = 0
    for _ in range(steps):
        failed += asyncio.run(load(server, clients, requests // steps // clients, "hi"))[1]
        sizes.append(f"{server.megabytes():.0f}")
    print(f"  MiB after each {requests // steps:,} requests: {', '.join(sizes)}; {failed} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"Any of: {', '.join(CONTENDERS)}.")
    parser.add_argument("--runs", type=int, default=3, help="0 leaves out the timings.")
    parser.add_argument("--requests", type=int, default=10_000, help="0 leaves out the memory.")
    options = parser.parse_args()
    with open_bench() as bench:
        configure(bench)
        for name in options.work or CONTENDERS:
            contender = CONTENDERS[name]
            if not shutil.which(contender.command[0]):
                continue
            with running(bench, contender) as server:
                started = f"{server.seconds_to_start:.1f} s, {server.megabytes():.0f} MiB"
                print(f"{name}: starts in {started}", flush=True)
                if options.requests:
                    memory(server, options.requests)
                if options.runs:
                    concurrency(server, options.runs)


if __name__ == "__main__":
    main()
