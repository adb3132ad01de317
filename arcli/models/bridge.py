"""Carrying litellm's requests over arcli's own HTTP client.

Every route then has the same proxies, certificates and time-outs, failures are seen as the server
sent them, and an abandoned request's connection can be dropped.
"""

from collections.abc import Iterator
from contextvars import ContextVar

import httpx
import httpx2

from arcli.core.errors import ModelError
from arcli.models.endpoint import Endpoint
from arcli.models.exchange import client_for, connection_failure, error_body, refusal, release

# litellm takes the user's usual key when it is given none, so it gets this, which is never sent.
NO_KEY = "arcli-sends-no-key"


class Crossing:
    """The HTTP requests that litellm makes for one reply."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.failure: ModelError | None = None
        self._client = client_for(endpoint)
        self._open: list[tuple[httpx2.Response, Iterator[bytes]]] = []

    def send(self, request: httpx.Request) -> httpx.Response:
        self.failure = None
        headers = [pair for pair in request.headers.raw if NO_KEY.encode() not in pair[1]]
        outgoing = self._client.build_request(
            request.method, str(request.url), headers=headers, content=request.read()
        )
        try:
            response = self._client.send(outgoing, stream=True)
        except httpx2.HTTPError as error:
            raise self._lost(error) from None
        blocks = response.iter_bytes()
        self._open.append((response, blocks))
        if not response.is_success:
            said = error_body(response)
            self.failure = refusal(self.endpoint, response, said)
            return httpx.Response(response.status_code, content=said)
        # The body is handed on already decompressed.
        kept = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
        return httpx.Response(response.status_code, headers=kept, content=self._relay(blocks))

    def close(self, *, finished: bool) -> None:
        for response, rest in self._open:
            if finished and not response.is_closed:
                release(response, rest)
            else:
                response.close()

    def _relay(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            # Not `yield from`, which would close the connection when litellm stops reading.
            while block := next(blocks, b""):
                yield block
        except httpx2.HTTPError as error:
            raise self._lost(error) from None

    def _lost(self, error: httpx2.HTTPError) -> httpx.TransportError:
        self.failure = connection_failure(self.endpoint, error)
        return httpx.TransportError(self.failure.message)


crossing: ContextVar[Crossing | None] = ContextVar("crossing", default=None)


class _Transport(httpx.BaseTransport):
    def __init__(self) -> None:
        self._ordinary: httpx.Client | None = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if current := crossing.get():
            return current.send(request)
        # The program that uses arcli is calling litellm itself.
        self._ordinary = self._ordinary or httpx.Client(follow_redirects=True)
        return self._ordinary.send(request, stream=True)


BRIDGE = httpx.Client(transport=_Transport())
