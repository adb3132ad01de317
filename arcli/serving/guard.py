"""What every HTTP request passes first: the checks of Host, Origin, token and size."""

import asyncio
import hmac
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arcli.api.tracing import within_trace
from arcli.serving import limits
from arcli.serving.address import TOKEN_VARIABLE, ListeningAddress, is_loopback
from arcli.serving.service import Service

HEALTH_PATH = "/health"

_DISCONNECTED = "arcli.disconnected"


def disconnection(request: Any) -> asyncio.Future[None] | None:
    """Done once the client of this Starlette request has gone. None where there is no request."""
    if request is None:
        return None
    future: asyncio.Future[None] = request.scope[_DISCONNECTED]
    return future


def error_body(message: str, code: str) -> dict[str, Any]:
    """In OpenAI's form, which is also readable as the body of any other protocol's refusal."""
    return {"error": {"message": message, "type": code, "param": None, "code": code}}


def error_response(status: int, message: str, code: str, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse(error_body(message, code), status, named)


class Guard:
    """ASGI middleware. The application gets a request only once all of its body has come."""

    def __init__(self, app: ASGIApp, address: ListeningAddress, service: Service) -> None:
        self._app = app
        self._service = service
        self._token = address.token.encode()
        self._is_loopback = address.is_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        response = self._early_response(scope)
        if response:
            await response(scope, receive, send)
            return
        body = await _read_body(receive)
        if body is None:
            return
        if len(body) > limits.MAX_BODY_BYTES:
            await _too_large()(scope, receive, send)
            return
        with within_trace(Headers(scope=scope)):
            await self._pass_on(scope, body, receive, send)

    def _early_response(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A web page can make a name of its own resolve to this machine. Beyond loopback the
        # server's names are unknown, and it is the token that keeps such a page out.
        if self._is_loopback and not is_loopback(_name_and_port(f"//{host}")[0]):
            message = "This server answers only to localhost. For other names, give it --host."
            return error_response(421, message, "invalid_host")
        if any(not _is_own_origin(origin, host) for origin in headers.getlist("origin")):
            message = "Web pages of other origins may not use this server."
            return error_response(403, message, "invalid_origin")
        if scope["path"] == HEALTH_PATH:
            if self._service.is_stopping:
                return JSONResponse({"status": "stopping"}, 503)
            return JSONResponse({"status": "ok"})
        if self._token and not self._has_token(headers):
            message = f"Send the server's {TOKEN_VARIABLE} as a bearer token."
            return error_response(401, message, "invalid_api_key", www_authenticate="Bearer")
        if int(headers.get("content-length", 0)) > limits.MAX_BODY_BYTES:
            return _too_large()
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), self._token)
        return matches and scheme.lower() == "bearer"

    async def _pass_on(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Only one task may wait for the disconnect, so this does and shares what it hears."""
        unread: list[Message] = [{"type": "http.request", "body": body}]
        disconnected = asyncio.create_task(_wait_for_disconnect(receive))

        async def replay() -> Message:
            if unread:
                return unread.pop()
            await asyncio.shield(disconnected)
            return {"type": "http.disconnect"}

        try:
            await self._app({**scope, _DISCONNECTED: disconnected}, replay, send)
        finally:
            disconnected.cancel()


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _read_body(receive: Receive) -> bytes | None:
    """Stops just past the limit. None if the client has gone."""
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        if len(body) > limits.MAX_BODY_BYTES or not message.get("more_body"):
            return bytes(body)


def _too_large() -> Response:
    message = f"The request is larger than {limits.MAX_BODY_BYTES >> 20} MiB."
    return error_response(413, message, "request_too_large")


def _is_own_origin(origin: str, host: str) -> bool:
    name, port = _name_and_port(origin)
    own_name, own_port = _name_and_port(f"//{host}")
    if not name or port != own_port:
        return False
    return name == own_name or (is_loopback(name) and is_loopback(own_name))


def _name_and_port(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None
