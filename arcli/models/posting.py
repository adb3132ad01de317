"""One HTTP request to a model's server, and the JSON objects that come back."""

import re
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from arcli.core.backoff import retry_after
from arcli.core.errors import ModelError, ModelTimeout
from arcli.core.http import CONNECT_TIMEOUT, proxy_for, shown_url
from arcli.core.secrets import redact
from arcli.models.chunks import DONE, Chunk
from arcli.models.endpoint import Endpoint
from arcli.models.failures import ConnectionLost, cut_short, rejection, timed_out
from arcli.models.framing import read_objects
from arcli.models.watch import RequestWatch
from arcli.models.wire import Json, encode

if TYPE_CHECKING:
    from arcli.models.http_requests import HttpResponse


def bearer(key: str | None) -> dict[str, str]:
    """The header that carries a key, if there is one."""
    if key:
        return {"authorization": f"Bearer {key}"}
    return {}


def post(
    endpoint: Endpoint,
    path: str,
    headers: Mapping[str, str],
    body: Json,
    watch: RequestWatch,
    *,
    is_last: Callable[[Chunk], bool] = lambda chunk: chunk is DONE,
) -> Generator[Chunk, None, None]:
    """Yield each object of the response as it arrives. Closing this drops the connection."""
    from arcli.core.http_connections import CONNECTION_ERRORS
    from arcli.models.http_requests import send_request

    base = urlsplit(endpoint.base or "")
    path, _, query = path.partition("?")
    query = "&".join(filter(None, [base.query, query]))
    url = base._replace(path=base.path + path, query=query).geturl()
    headers = {"content-type": "application/json", **headers}
    try:
        with ExitStack() as cleanup:
            response = send_request(endpoint, "POST", url, headers, encode(body), watch.on_cancel)
            cleanup.callback(response.close)
            if not response.is_success:
                raise refusal(endpoint, response, response.error_body())
            for chunk in read_objects(watch.timed(response.blocks), endpoint.config.name):
                yield chunk
                if is_last(chunk):
                    cleanup.pop_all()
                    response.release()
                    return
            if not endpoint.config.streaming:
                yield DONE
    except CONNECTION_ERRORS as error:
        raise connection_failure(endpoint, error) from None


def refusal(endpoint: Endpoint, response: "HttpResponse", said: bytes) -> ModelError:
    """The error for a response whose status is no success, and whose body is `said`."""
    remedies = endpoint.remedies
    if 300 <= response.status < 400 and "location" in response.headers:
        # Following it would send the key to an address that the user never named.
        target = response.headers["location"]
        with suppress(ValueError):
            target = urljoin(response.url, target)
        remedies[response.status] = f"It redirects to {shown_url(target)}. Use that address."
    return rejection(
        endpoint.config.name,
        response.status,
        said.decode(errors="replace") or response.reason,
        retry_after=retry_after(response.headers),
        retryable={"true": True, "false": False}.get(response.headers.get("x-should-retry", "")),
        remedies=remedies,
    )


def connection_failure(endpoint: Endpoint, error: BaseException) -> ModelError:
    """Turn an httpcore2 error into a `ModelError` with a remedy."""
    kind = type(error).__name__
    reason = redact(str(error))
    if kind in ("ReadTimeout", "WriteTimeout"):
        return timed_out(endpoint.config.name, endpoint.timeout)
    place = shown_url(endpoint.base or endpoint.prefix)
    if "CERTIFICATE_VERIFY_FAILED" in reason or "certificate is not trusted" in reason:
        detail = re.sub(r".*verify failed: | \(_ssl\.c:\d+\)", "", reason).rstrip(".")
        return ModelError(
            f"The certificate of {place} is not trusted: {detail}.",
            "Give its authority's PEM file as the model's `ca_file`, or in SSL_CERT_FILE.",
        )
    if "[SSL" in reason and "EOF" not in reason:
        return ModelError(
            f"Cannot set up TLS with {place}: {reason}",
            "Check that the server speaks https, and whether it wants a client certificate.",
        )
    if kind in ("ReadError", "WriteError", "RemoteProtocolError"):
        return cut_short(endpoint.config.name)
    if kind == "ConnectTimeout":
        reason = f"timed out after {min(endpoint.timeout, CONNECT_TIMEOUT):g} s"
    remedy = "Check the address and the network, and that the server is running."
    proxy = proxy_for(endpoint.base or "https://", endpoint.env)
    if proxy:
        place += f" through the proxy {proxy}"
        remedy = "Check the proxy, or list the host in NO_PROXY."
    elif endpoint.prefix == "ollama":
        remedy = "Start Ollama with `ollama serve`, or set OLLAMA_HOST to where it runs."
    reason = re.sub(r"^\[Errno -?\d+\] ", "", reason).rstrip(".")
    message = f"Cannot connect to {place}: {reason or kind}."
    if kind == "ConnectTimeout":
        return ModelTimeout(message, remedy)
    return ConnectionLost(message, remedy)
