"""HTTP connections that use a project's proxies, and whose requests can be cancelled.

httpx2's own transport reads its proxies from `os.environ`, and gives no access to a socket until
the response's headers have come.
"""

import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import httpcore2

from arcli.core.blocking import call_cancellably
from arcli.core.cancellation import OnCancel, never_cancelled
from arcli.core.proxies import choose_proxy

_KEEP_ALIVE_SECONDS = 60
CONNECTION_ERRORS = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    httpcore2.UnsupportedProtocol,
)

# That of the request which this thread is sending.
_on_cancel: ContextVar[OnCancel] = ContextVar("on_cancel", default=never_cancelled)


class ConnectionPools:
    """Cancelling a request that has the extension `on_cancel` shuts its socket down."""

    def __init__(
        self,
        context: ssl.SSLContext,
        proxies: Mapping[str, str],
        proxy_context: Callable[[], ssl.SSLContext],
    ) -> None:
        self._proxies = proxies
        self._pools: dict[str | None, httpcore2.ConnectionPool] = {None: _pool(context, None)}
        for scheme, address in proxies.items():
            if scheme != "no":
                self._pools[address] = _pool(context, _proxy(address, proxy_context))

    def send(self, request: httpcore2.Request, url: str) -> httpcore2.Response:
        """The response, once its headers have come. `url` is the request's, and picks the proxy."""
        proxy = None
        if self._proxies:
            proxy = choose_proxy(url, self._proxies)
        token = _on_cancel.set(request.extensions.get("on_cancel", never_cancelled))
        try:
            return self._pools[proxy].handle_request(request)
        finally:
            _on_cancel.reset(token)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()


def _pool(context: ssl.SSLContext, proxy: httpcore2.Proxy | None) -> httpcore2.ConnectionPool:
    return httpcore2.ConnectionPool(
        ssl_context=context,
        proxy=proxy,
        max_connections=None,
        keepalive_expiry=_KEEP_ALIVE_SECONDS,
        network_backend=_CancellableBackend(),
    )


def _proxy(address: str, proxy_context: Callable[[], ssl.SSLContext]) -> httpcore2.Proxy:
    import httpx2

    try:
        parsed = httpx2.Proxy(address)
    except httpx2.InvalidURL as error:
        raise ValueError from error
    if parsed.url.scheme.startswith("socks"):
        # httpcore2 would find it missing only at the first request.
        __import__("socksio")
    context = None
    if parsed.url.scheme == "https":
        context = proxy_context()
    return httpcore2.Proxy(str(parsed.url), auth=parsed.raw_auth, ssl_context=context)


class _CancellableBackend(httpcore2.SyncBackend):
    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore2.NetworkStream:
        connect = partial(super().connect_tcp, *arguments, **options)
        on_cancel = _on_cancel.get()
        if on_cancel is never_cancelled:
            return _CancellableStream(connect())
        # There is no socket to shut down while the host's name is looked up.
        stream = call_cancellably(connect, on_cancel, discard=lambda late: late.close())
        return _CancellableStream(stream)


class _CancellableStream(httpcore2.NetworkStream):
    """Cancelling acts only during a read or a write, so it never hits the socket's next user."""

    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream
        self._shut_down = partial(_shut_down, stream.get_extra_info("socket"))
        self._on_cancel = _on_cancel.get()

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # Every request starts with a write. Its response may be read later, on any thread.
        self._on_cancel = _on_cancel.get()
        with self._on_cancel(self._shut_down):
            self._stream.write(buffer, timeout)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with self._on_cancel(self._shut_down):
            return self._stream.read(max_bytes, timeout)

    def start_tls(self, *arguments: Any, **options: Any) -> httpcore2.NetworkStream:
        plain = self._stream.get_extra_info("socket")
        # The handshake takes the descriptor away from the plain socket.
        with (
            socket.fromfd(plain.fileno(), plain.family, plain.type) as duplicate,
            self._on_cancel(partial(_shut_down, duplicate)),
        ):
            return _CancellableStream(self._stream.start_tls(*arguments, **options))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def _shut_down(connection: socket.socket) -> None:
    """Unlike closing, this wakes a thread that is blocked on the socket."""
    with suppress(OSError):
        # `SSLSocket.shutdown` would drop the TLS state under the blocked thread.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
