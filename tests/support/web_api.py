"""A web API on loopback that plays scripted responses and keeps the requests that it got."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes


class WebApi(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.responses, self.received = [], []

    def respond(self, body="ok", status=200, **headers):
        """Queue a response. With the status None, the connection is dropped instead."""
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        self.responses.append((status, headers, text.encode() if isinstance(text, str) else text))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # `self.path` has leading slashes merged.
        target = self.requestline.split()[1]
        self.server.received.append(Received(self.command, target, self.headers, body))
        queued = self.server.responses
        status, headers, content = queued.pop(0) if queued else (200, {}, b"ok")
        if status:
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            try:
                self.wfile.write(content)
            except OSError:
                self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass
