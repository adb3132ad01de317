"""Sending litellm's requests with arcli's own HTTP client.

Every route then has the same proxies, certificates and time-outs, failures are seen as the server
sent them, and an abandoned request's connection can be dropped.
"""

import re
from collections.abc import Iterator
from contextvars import ContextVar

import httpx

from arcli.core.cancellation import Cancellation
from arcli.core.errors import ArcliError, ModelTimeout
from arcli.core.http_connections import CONNECTION_ERRORS
from arcli.models.endings import BAD_ENDINGS
from arcli.models.endpoint import Endpoint, missing_key
from arcli.models.failures import rejection
from arcli.models.http_requests import HttpResponse, send_request
from arcli.models.litellm_environment import foreign_keys
from arcli.models.posting import connection_failure, refusal
from arcli.models.watch import RequestWatch
from arcli.models.wire import Json

# litellm takes the user's usual key when it is given none, so it gets this, which is never sent.
NO_KEY = "arcli-sends-no-key"

# How Anthropic, Gemini, Bedrock and OpenAI's Responses say why a reply ended.
_ENDING = re.compile(
    rb'"(?:stop_reason|finishReason|stopReason|incomplete_details":\s*\{\s*"reason)":\s*"(\w+)"'
)


class LitellmRequests:
    """The HTTP requests that litellm makes for one reply."""

    def __init__(self, endpoint: Endpoint, body: Json, watch: RequestWatch) -> None:
        self.endpoint = endpoint
        # litellm wraps and rewords errors, so the original is kept here.
        self.failure: ArcliError | None = None
        self.cancellation = Cancellation()
        # litellm turns an ending that it does not know into `stop`.
        self.bad_ending = ""
        self._body = body
        self._watch = watch
        self._open: list[HttpResponse] = []

    def send(self, request: httpx.Request) -> httpx.Response:
        self.failure = self._foreign_key_error(request) or self._dropped_media_error(request)
        if self.failure:
            raise httpx.TransportError(self.failure.message)
        headers = {name: value for name, value in request.headers.items() if NO_KEY not in value}
        try:
            response = send_request(
                self.endpoint,
                request.method,
                str(request.url),
                headers,
                request.read(),
                self.cancellation.calling,
            )
        except CONNECTION_ERRORS as error:
            raise self._lost(error) from None
        self._open.append(response)
        if not response.is_success:
            said = response.error_body()
            self.failure = refusal(self.endpoint, response, said)
            return httpx.Response(response.status, content=said)
        received = httpx.Headers(response.headers, encoding="latin-1")
        return httpx.Response(
            response.status, headers=received, content=self._relay(response.blocks)
        )

    def close(self, *, finished: bool) -> None:
        if not finished:
            self.cancellation.request()
        for response in self._open:
            if finished:
                response.release()
            else:
                response.close()

    def _foreign_key_error(self, request: httpx.Request) -> ArcliError | None:
        config = self.endpoint.config
        given = f"{config.api_key} {config.provider_options}"
        sent = " ".join([str(request.url), *request.headers.values()])
        for name, key in foreign_keys(self.endpoint.env).items():
            if key in sent and key not in given:
                return missing_key(config.name, name)
        return None

    def _dropped_media_error(self, request: httpx.Request) -> ArcliError | None:
        """For some providers litellm leaves images and PDFs out, and says nothing."""
        content = request.read()
        if b'"messages"' not in content:
            return None
        for url in _data_urls(self._body):
            header, _, data = url.partition(",")
            if data[:256].encode() not in content:
                media_type = header.removeprefix("data:").partition(";")[0]
                said = f"{self.endpoint.prefix} takes no {media_type}."
                return rejection(self.endpoint.config.name, 400, said, answered=False)
        return None

    def _relay(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        tail = b""
        try:
            for block in self._watch.timed(blocks):
                for reason in _ENDING.findall(tail + block):
                    self._note_ending(reason.decode().lower())
                tail = block[-100:]
                yield block
        except CONNECTION_ERRORS as error:
            raise self._lost(error) from None
        except ModelTimeout as error:
            self.failure = error
            raise httpx.TransportError(error.message) from None

    def _note_ending(self, reason: str) -> None:
        """The last one counts, as a call's arguments may have a field of the same name."""
        self.bad_ending = ""
        if reason in BAD_ENDINGS:
            self.bad_ending = reason

    def _lost(self, error: Exception) -> httpx.TransportError:
        self.failure = connection_failure(self.endpoint, error)
        return httpx.TransportError(self.failure.message)


def _data_urls(body: Json) -> Iterator[str]:
    for message in body["messages"]:
        if isinstance(message["content"], list):
            for part in message["content"]:
                if part["type"] == "image_url":
                    yield part["image_url"]["url"]
                elif part["type"] == "file":
                    yield part["file"]["file_data"]


current_requests: ContextVar[LitellmRequests | None] = ContextVar("current_requests", default=None)


class _LitellmTransport(httpx.BaseTransport):
    def __init__(self) -> None:
        self._ordinary: httpx.Client | None = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        requests = current_requests.get()
        if requests:
            return requests.send(request)
        # The program that uses arcli is calling litellm itself.
        self._ordinary = self._ordinary or httpx.Client(follow_redirects=True)
        return self._ordinary.send(request, stream=True)


LITELLM_CLIENT = httpx.Client(transport=_LitellmTransport())
