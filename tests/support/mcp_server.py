"""A real MCP server: `python mcp_server.py` for stdio, or `http_server()` on loopback."""

import os
import socket
import sys
import threading
from contextlib import contextmanager

import anyio
from mcp import types
from mcp.server import Server

PAGE = 3
NUMBERS = {"a": {"type": "integer"}, "b": {"type": "integer"}}
NAMES = ("add", "about", "fail", "mixed", "die", "hang", "files.read/all")


async def list_tools(context, params):
    start = int(params.cursor or 0) if params else 0
    tools = [
        types.Tool(
            name=name,
            description=f"Does {name}.",
            input_schema={"type": "object", "properties": NUMBERS if name == "add" else {}},
        )
        for name in NAMES[start : start + PAGE]
    ]
    more = start + PAGE < len(NAMES)
    return types.ListToolsResult(tools=tools, next_cursor=str(start + PAGE) if more else None)


async def call_tool(context, params):
    def result(*texts, **rest):
        return types.CallToolResult(content=[types.TextContent(text=t) for t in texts], **rest)

    match params.name:
        case "add":
            return result(str(params.arguments["a"] + params.arguments["b"]))
        case "about":
            headers = dict(context.request.headers) if context.request else {}
            facts = {"pid": os.getpid(), "cwd": os.getcwd(), "headers": headers}  # noqa: PTH109
            acme = {name: value for name, value in os.environ.items() if name.startswith("ACME")}
            return result(structured_content={**facts, "env": acme})
        case "fail":
            return result("No such order.", is_error=True)
        case "mixed":
            mixed = result('{"total": 3}', structured_content={"total": 3})
            mixed.content.append(types.ImageContent(data="AAAA", mime_type="image/png"))
            return mixed
        case "die":
            print("out of cheese", file=sys.stderr, flush=True)
            os._exit(3)
        case "hang":
            await anyio.sleep_forever()
    return result(params.name)


def new_server():
    return Server("test", on_list_tools=list_tools, on_call_tool=call_tool)


def sse_app(server):
    from mcp.server.sse import SseServerTransport

    transport = SseServerTransport("/messages/")

    async def app(scope, receive, send):
        if scope["type"] == "http" and scope["method"] == "POST":
            await transport.handle_post_message(scope, receive, send)
        elif scope["type"] == "http":
            async with transport.connect_sse(scope, receive, send) as streams:
                await server.run(*streams, server.create_initialization_options())

    return app


@contextmanager
def http_server(path, port=0, *, make_app=None, **tls):
    """Serves SSE if the path is `/sse`, and otherwise streamable HTTP at `/mcp`. Gives the URL.

    `make_app` takes that URL, and gives another application to serve.
    """
    import uvicorn

    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}{path}"
        if make_app:
            app = make_app(url)
        elif path == "/sse":
            app = sse_app(new_server())
        else:
            app = new_server().streamable_http_app()
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0, **tls)
        running = uvicorn.Server(config)
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            running.should_exit = True
            thread.join(30)


async def _serve_stdio():
    from mcp.server.stdio import stdio_server

    print("a line that is not JSON", flush=True)
    print("starting up", file=sys.stderr, flush=True)
    server = new_server()
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(_serve_stdio)
