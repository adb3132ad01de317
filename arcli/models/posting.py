"""One HTTP request to a model's server, and the JSON objects that come back."""

import re
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from arcli.core.backoff import retry_after
from arcli.core.errors import ModelError, ModelTimeout
from arcli.core.http import CLIENT_VARIABLES, CONNECT_TIMEOUT, http_client, proxy_for, shown_url
from arcli.core.secrets import redact
from arcli.models.chunks import DONE, Chunk
from arcli.models.endpoint import Endpoint
from arcli.models.failures import ConnectionLost, cut_short, rejection, timed_out
from arcli.models.framing import read_objects
from arcli.models.watch import RequestWatch
from arcli.models.wire import Json, encode

if TYPE_CHECKING:
    import httpx2

_MAX_ERROR_BYTES = 64 * 2**10

_clients: dict[tuple[Any, ...], "httpx2.Client"] = {}
_clients_lock = threading.Lock()


def bearer(key: str | None) -> dict[str, str]:
    """The header that carries a key, if there is one."""
    if key:
        return {"Authorization": f"Bearer {key}"}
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
    import httpx2

    base = urlsplit(endpoint.base or "")
    path, _, query = path.partition("?")
    query = "&".join(filter(None, [base.query, query]))
    url = base._replace(path=base.path + path, query=query).geturl()
    headers = {"Content-Type": "application/json", **headers}
    client = client_for(endpoint)
    try:
        request = client.build_request(
            "POST",
            url,
            content=encode(body),
            headers=headers,
            extensions={"on_cancel": watch.on_cancel},
        )
        with ExitStack() as cleanup:
            response = cleanup.enter_context(closing(client.send(request, stream=True)))
            if not response.is_success:
                raise refusal(endpoint, response, error_body(response))
            blocks = response.iter_bytes()
            for chunk in read_objects(watch.timed(blocks), endpoint.config.name):
                yield chunk
                if is_last(chunk):
                    cleanup.pop_all()
                    release(response, blocks)
                    return
            if not endpoint.config.stream:
                yield DONE
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise connection_failure(endpoint, error) from None


def release(response: "httpx2.Response", rest: Iterator[bytes]) -> None:
    """Read a finished reply to its end, as only then can its connection be used again.

    A server that is slow to end it does not hold up the answer.
    """
    import httpx2

    def drain() -> None:
        with closing(response), suppress(httpx2.HTTPError):
            next(rest, None)

    reader = threading.Thread(target=drain, name="arcli-drain", daemon=True)
    reader.start()
    reader.join(0.05)


def client_for(endpoint: Endpoint) -> "httpx2.Client":
    """Models with the same address and settings share a client, and so its connections."""
    config = endpoint.config
    files = (config.ca_file, config.cert_file, config.key_file)
    settings = (endpoint.base, endpoint.timeout, *files, *map(endpoint.env.get, CLIENT_VARIABLES))
    with _clients_lock:
        if settings not in _clients:
            _clients[settings] = http_client(
                timeout=endpoint.timeout,
                ca_file=config.ca_file,
                cert_file=config.cert_file,
                key_file=config.key_file,
                tls=not (endpoint.base or "").startswith("http:"),
                env=endpoint.env,
            )
        return _clients[settings]


def error_body(response: "httpx2.Response") -> bytes:
    """As much of it as arrives, since the status matters more."""
    import httpx2

    said = b""
    with suppress(httpx2.HTTPError):
        for block in response.iter_bytes():
            said += block
            if len(said) > _MAX_ERROR_BYTES:
                break
    return said


def refusal(endpoint: Endpoint, response: "httpx2.Response", said: bytes) -> ModelError:
    remedies = endpoint.remedies
    if response.has_redirect_location:
        # Following it would send the key to an address that the user never named.
        target = shown_url(str(response.url.join(response.headers["Location"])))
        remedies[response.status_code] = f"It redirects to {target}. Use that address."
    return rejection(
        endpoint.config.name,
        response.status_code,
        said.decode(errors="replace") or response.reason_phrase,
        retry_after=retry_after(response.headers),
        retryable={"true": True, "false": False}.get(response.headers.get("x-should-retry", "")),
        remedies=remedies,
    )


def connection_failure(endpoint: Endpoint, error: BaseException) -> ModelError:
    """Turn an httpx2 error into a `ModelError` with a remedy."""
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
    if kind in ("ReadError", "WriteError", "RemoteProtocolError", "DecodingError"):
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
