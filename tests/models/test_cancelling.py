"""`cancel()` from another thread ends a silent model, and the server sees the disconnect."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from arcli import Agent, Cancelled
from arcli.core.events import ModelRetrying, TextDelta
from tests.models.test_every_route import HELLO, ROUTES, watch_connections
from tests.support.model_server import Response, failure
from tests.support.protocols import Turn

pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|attribute on the instance)")

# Far above the time that cancelling takes, and far below that of any time-out.
PATIENCE = 30


@pytest.fixture(params=ROUTES)
def route(request, workspace):
    return ROUTES[request.param]


def conversation(route, origin, **settings):
    _, path, config = route
    model = replace(config, api_base=origin + path, **settings)
    return Agent(name="a", prompt="Be brief.", model=model).conversation()


def cancel_when(ready, chat, on_event=None):
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(chat.ask, "Hi", on_event=on_event)
        result = ready()
        chat.cancel()
        with pytest.raises(Cancelled):
            turn.result(PATIENCE)
    return result


def assert_disconnected(connection):
    with connection:
        connection.settimeout(PATIENCE)
        while connection.recv(65536):
            pass


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_while_waiting_for_the_headers_or_the_handshake(route, scheme):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)

        def first_bytes():
            connection, _ = listener.accept()
            connection.recv(1)
            return connection

        chat = conversation(route, f"{scheme}://127.0.0.1:{listener.getsockname()[1]}")
        assert_disconnected(cancel_when(first_bytes, chat))


def test_while_connecting(route, monkeypatch):
    started = threading.Event()
    release = threading.Event()
    look_up = socket.getaddrinfo

    def slow_look_up(*arguments):
        started.set()
        release.wait(120)
        return look_up(*arguments)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setattr(socket, "getaddrinfo", slow_look_up)
        chat = conversation(route, f"http://127.0.0.1:{listener.getsockname()[1]}")
        cancel_when(started.wait, chat)
        release.set()
        with listener.accept()[0] as connection:
            assert connection.recv(1) == b""


def test_in_mid_stream_on_a_reused_connection_and_the_chat_goes_on(route, server):
    speak = route[0]
    sockets = watch_connections(server)
    release = threading.Event()
    started = threading.Event()
    silent = Response([*speak(Turn(("Hello ",))).body, release])
    server.script(speak(HELLO).whole(), silent, speak(HELLO).whole())
    chat = conversation(route, server.origin)
    chat.ask("One")
    cancel_when(started.wait, chat, lambda event: isinstance(event, TextDelta) and started.set())
    assert_disconnected(sockets[-1].dup())
    release.set()
    assert chat.ask("Three") == "Hello wörld again"


def test_between_retries(route, server):
    waiting = threading.Event()
    server.script(failure(429, **{"Retry-After": "100"}))
    chat = conversation(route, server.origin)
    cancel_when(waiting.wait, chat, lambda each: isinstance(each, ModelRetrying) and waiting.set())
    assert len(server.requests) == 1
