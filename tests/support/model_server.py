"""An OpenAI-compatible server on loopback that plays a script and keeps what it was sent."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_call_ids = count(1)


@dataclass
class Response:
    """One scripted reply. `parts` are chunks (dicts), raw bytes, pauses (floats) or Events."""

    parts: list
    status: int = 200
    headers: dict = field(default_factory=dict)
    # Drop the connection after the last part, instead of ending the body.
    cut: bool = False


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}


def ending(finish="stop", tokens=(10, 5)):
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    counted = {**chunk(), "choices": [], "usage": {**usage, "total_tokens": sum(tokens)}}
    return [chunk(finish), counted, b"data: [DONE]\n\n"]


def text(content, *, size=8, pause=0.0, tokens=(10, 5)):
    """An answer, streamed `size` characters at a time."""
    parts = []
    for start in range(0, len(content), size):
        parts += [chunk(content=content[start : start + size]), *([pause] if pause else [])]
    return Response([*parts, *ending(tokens=tokens)])


def calls(*wanted, saying=""):
    """A reply with several `(name, arguments)` calls. Arguments given as text are sent as is."""
    parts = [chunk(content=saying)] if saying else []
    for index, (name, arguments) in enumerate(wanted):
        encoded = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": encoded}
        delta = {"index": index, "id": f"call_{next(_call_ids)}", "type": "function"}
        parts.append(chunk(tool_calls=[{**delta, "function": function}]))
    return Response([*parts, *ending("tool_calls")])


def call(tool, /, **arguments):
    return calls((tool, arguments))


def failure(status, message="It went wrong.", **headers):
    body = json.dumps({"error": {"message": message}}).encode()
    return Response([body], status, {"Content-Type": "application/json", **headers})


class ModelServer(ThreadingHTTPServer):
    """Plays each scripted reply once, and then asks `fallback`, a function of the request."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.replies = []
        self.fallback = lambda request: failure(400, "The script has no more replies.")
        self.requests, self.headers, self.paths = [], [], []
        self.lock = threading.Lock()

    def script(self, *replies):
        """Queue replies: text, `Response`s, or functions from the request to either."""
        self.replies += replies

    def next_reply(self, request):
        with self.lock:
            reply = self.replies.pop(0) if self.replies else self.fallback
        return reply(request) if callable(reply) else reply

    def answer(self, request, headers, path):
        """The `Response` to a request. Stricter servers check the request first."""
        reply = self.next_reply(request)
        return text(reply) if isinstance(reply, str) else reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        import sys

        if not isinstance(sys.exception(), OSError):  # Clients are free to hang up.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.headers.append(self.headers)
            server.paths.append(self.path)
        self.play(server.answer(request, self.headers, self.path))

    def play(self, reply):
        self.send_response(reply.status)
        for name, value in {"Content-Type": "text/event-stream", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in reply.parts:
            if isinstance(part, float):
                time.sleep(part)
            elif isinstance(part, threading.Event):
                part.wait(60)
            else:
                data = part if isinstance(part, bytes) else f"data: {json.dumps(part)}\n\n".encode()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass
