"""Sending a tool's request: every hop is allowed, bounded, and repeated only where that is safe."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import httpx2

from arcli.core.backoff import retry_after, retry_delay, should_retry
from arcli.core.errors import InvalidArguments, Refused, ToolError, describe
from arcli.core.frozen import frozen
from arcli.core.http import http_client, shown_url
from arcli.core.model import RetryPolicy
from arcli.core.text import PLACEHOLDER, keep_ends
from arcli.core.tool import ToolContext
from arcli.tools.http_template import climbs

MAX_RESPONSE_BYTES = 5 * 2**20
MAX_REDIRECTS = 5

_REPEATABLE = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")
# Any other header might be a credential, so only these follow a redirect to another origin.
_HARMLESS_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout)


@frozen
class Outgoing:
    method: str
    url: str
    # By lower-case name.
    headers: Mapping[str, str]
    body: bytes | None


def exchange(
    request: Outgoing,
    allow: Sequence[str] | None,
    retry: RetryPolicy,
    timeout: float,
    context: ToolContext,
) -> str:
    """The text of a successful response. Raises `ToolError` for any other."""
    for hop in range(MAX_REDIRECTS + 1):
        try:
            url = httpx2.URL(request.url)
        except httpx2.InvalidURL as error:
            raise InvalidArguments(f"they make no usable URL ({error})") from None
        if allow is not None and not any(_covers(httpx2.URL(entry), url) for entry in allow):
            what = "The server redirected to" if hop else "The request was for"
            raise Refused(f"{what} {shown_url(request.url)}, which is not on the allow-list.")
        response, text = _send_with_retries(request, retry, timeout, context)
        if response.is_success:
            return text
        if response.next_request is None:
            status = f"{response.status_code} {response.reason_phrase}"
            raise ToolError(f"{shown_url(request.url)} answered {status}.", keep_ends(text, 2000))
        request = _redirected(request, url, response.next_request)
    raise ToolError(f"The server redirected more than {MAX_REDIRECTS} times.")


def may_cover(entry: str, template: str) -> bool:
    """Whether some inputs would put a URL, whose host is fixed, under an allow-list's entry."""
    fixed, *slots = PLACEHOLDER.split(template)
    try:
        listed = httpx2.URL(entry)
        start = httpx2.URL(fixed)
    except httpx2.InvalidURL:
        return False
    is_open_path = bool(slots) and "?" not in fixed
    return _covers(listed, start) or (is_open_path and _covers(start, listed))


def _origin(url: httpx2.URL) -> tuple[str, str, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


def _covers(entry: httpx2.URL, url: httpx2.URL) -> bool:
    is_below = url.path.startswith(entry.path) and not climbs(url.path)
    return _origin(entry) == _origin(url) and is_below


def _redirected(request: Outgoing, url: httpx2.URL, following: httpx2.Request) -> Outgoing:
    target = following.url
    if target.scheme not in (url.scheme, "https"):
        raise Refused(f"The server redirected to {shown_url(str(target))}, which is less secure.")
    headers = dict(request.headers)
    if _origin(target) != _origin(url):
        headers = {name: value for name, value in headers.items() if name in _HARMLESS_HEADERS}
    if following.method != request.method:
        headers.pop("content-type", None)
        return Outgoing(following.method, str(target), headers, None)
    return replace(request, url=str(target), headers=headers)


def _send_with_retries(
    request: Outgoing, policy: RetryPolicy, timeout: float, context: ToolContext
) -> tuple[httpx2.Response, str]:
    repeatable = request.method in _REPEATABLE or "idempotency-key" in request.headers
    for attempt in count(1):
        try:
            # On a thread, so that cancelling does not wait for the server.
            response, text = context.run.wait_in_thread(
                partial(_send, request, timeout, context.env)
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            harmless = repeatable or isinstance(error, _NEVER_SENT)
            temporary = isinstance(error, httpx2.TransportError) and "SSL" not in str(error)
            delay = retry_delay(policy, attempt)
            if delay is None or not (harmless and temporary):
                message = f"The request to {shown_url(request.url)} failed: {describe(error)}"
                raise ToolError(message, "" if harmless else "It may have had effects.") from None
        else:
            status = response.status_code
            # With 429 a server says that it did nothing.
            wanted = should_retry(policy, status) and (repeatable or status == 429)
            delay = retry_delay(policy, attempt, retry_after(response.headers))
            if delay is None or not wanted:
                break
        context.run.sleep(delay)
    return response, text


def _send(request: Outgoing, timeout: float, env: Mapping[str, str]) -> tuple[httpx2.Response, str]:
    deadline = time.monotonic() + timeout
    body = bytearray()
    with (
        http_client(
            timeout=timeout, tls=request.url.lower().startswith("https"), env=env
        ) as client,
        client.stream(
            request.method, request.url, headers=request.headers, content=request.body
        ) as response,
    ):
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES:
                raise ToolError(f"The response is larger than {MAX_RESPONSE_BYTES >> 20} MiB.")
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout(f"no whole response within {timeout:g} s")
    return response, body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
