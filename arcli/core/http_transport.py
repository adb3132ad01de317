"""`ConnectionPools` as the transport of an httpx2 client."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import cast

import httpcore2
import httpx2

from arcli.core.http_connections import CONNECTION_ERRORS, ConnectionPools


class CancellableTransport(httpx2.BaseTransport):
    def __init__(self, pools: ConnectionPools) -> None:
        self._pools = pools

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        outgoing = httpcore2.Request(
            request.method,
            httpcore2.URL(
                scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
            ),
            headers=request.headers.raw,
            content=cast(Iterable[bytes], request.stream),
            extensions=request.extensions,
        )
        with _as_httpx_errors():
            response = self._pools.send(outgoing, str(url))
        return httpx2.Response(
            response.status,
            headers=response.headers,
            stream=_ResponseBody(response),
            extensions=response.extensions,
        )

    def close(self) -> None:
        self._pools.close()


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except CONNECTION_ERRORS as error:
        # httpx2 has an error of the same name for each of httpcore2's.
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
