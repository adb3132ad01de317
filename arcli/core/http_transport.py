"""An httpx2 transport that uses a project's proxies, and whose requests can be cancelled.

httpx2's own reads its proxies from `os.environ`, and gives no access to a socket until the
response's headers have come.
"""

import socket
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

import httpcore2
import httpx2

from arcli.core.blocking import call_cancellably
from arcli.core.cancellation import OnCancel, never_cancelled
from arcli.core.proxies import choose_proxy

_KEEP_ALIVE_SECONDS = 60
# httpx2 has an error of the same name for each of these and their subclasses.
_HTTPCORE_ERRORS = (
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    httpcore2.UnsupportedProtocol,
)

# That of the request which this thread is sending.
_on_cancel: ContextVar[OnCancel] = ContextVar("on_cancel", default=never_cancelled)


class CancellableTransport(httpx2.BaseTransport):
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

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        proxy = None
        if self._proxies:
            proxy = choose_proxy(str(url), self._proxies)
        outgoing = httpcore2.Request(
            request.method,
            httpcore2.URL(
                scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
            ),
            headers=request.headers.raw,
            content=cast(Iterable[bytes], request.stream),
            extensions=request.extensions,
        )
        token = _on_cancel.set(request.extensions.get("on_cancel", never_cancelled))
        try:
            with _as_httpx_errors():
                response = self._pools[proxy].handle_request(outgoing)
        finally:
            _on_cancel.reset(token)
        return httpx2.Response(
            response.status,
            headers=response.headers,
            stream=_ResponseBody(response),
            extensions=response.extensions,
        )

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
    parsed = httpx2.Proxy(address)
    if parsed.url.scheme.startswith("socks"):
        # httpcore2 would find it missing only at the first request.
        __import__("socksio")
    context = None
    if parsed.url.scheme == "https":
        context = proxy_context()
    return httpcore2.Proxy(str(parsed.url), auth=parsed.raw_auth, ssl_context=context)


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except _HTTPCORE_ERRORS as error:
        kind = getattr(httpx2, type(error).__name__, httpx2.TransportError)
        raise kind(str(error)) from error


class _ResponseBody(httpx2.SyncByteStream):
    def __init__(self, response: httpcore2.Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        with _as_httpx_errors():
            yield from cast(Iterable[bytes], self._response.stream)

    def close(self) -> None:
        self._response.close()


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
