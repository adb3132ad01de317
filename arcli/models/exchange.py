"""One HTTP request to a model's server, and the JSON objects that come back."""

import json
import re
import threading
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from arcli.core.backoff import retry_after
from arcli.core.errors import ModelError
from arcli.core.http import CONNECT_TIMEOUT, http_client, proxy_for, shown_url
from arcli.core.secrets import redact
from arcli.models.assembler import DONE, Chunk
from arcli.models.endpoint import Endpoint
from arcli.models.failures import ConnectionLost, cut_short, rejection, timed_out
from arcli.models.wire import Json, encode

if TYPE_CHECKING:
    import httpx2

MAX_RESPONSE_BYTES = 256 * 2**20
_MAX_ERROR_BYTES = 64 * 2**10

_clients: dict[tuple[Any, ...], "httpx2.Client"] = {}
_clients_lock = threading.Lock()
_decode = json.JSONDecoder(strict=False).decode


def post(
    endpoint: Endpoint, path: str, key: str | None, body: Json
) -> Generator[Chunk, None, None]:
    """Yield each object of the response as it arrives. Closing this drops the connection."""
    import httpx2

    source, base = endpoint.config.name, urlsplit(endpoint.base or "")
    url = base._replace(path=base.path + path).geturl()
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    client, finished = _client(endpoint), False
    try:
        with client.stream("POST", url, content=encode(body), headers=headers) as response:
            if not response.is_success:
                raise _rejection(endpoint, response)
            blocks = response.iter_bytes()
            for chunk in read_objects(blocks, source):
                yield chunk
                if finished := chunk is DONE:
                    # Only a connection that was read to its end can be used again, but a server
                    # that is slow to end it must not hold up the answer.
                    _drain(response, blocks)
                    return
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        if not finished:
            raise connection_failure(endpoint, error) from None


def _drain(response: "httpx2.Response", blocks: Iterator[bytes]) -> None:
    next(blocks, None)


def _client(endpoint: Endpoint) -> "httpx2.Client":
    """Models with the same address and settings share a client, and so its connections."""
    config = endpoint.config
    settings = (endpoint.base, endpoint.timeout, config.ca_file, config.cert_file, config.key_file)
    with _clients_lock:
        if settings not in _clients:
            _clients[settings] = http_client(
                timeout=endpoint.timeout,
                ca_file=config.ca_file,
                cert_file=config.cert_file,
                key_file=config.key_file,
                tls=not (endpoint.base or "").startswith("http:"),
            )
        return _clients[settings]


def _rejection(endpoint: Endpoint, response: "httpx2.Response") -> ModelError:
    import httpx2

    said = b""
    try:
        for block in response.iter_bytes():
            if len(said := said + block) > _MAX_ERROR_BYTES:
                break
    except httpx2.HTTPError:
        pass  # The status is what matters.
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
        remedies=remedies,
    )


def connection_failure(endpoint: Endpoint, error: BaseException) -> ModelError:
    """Word an error of httpx2, or of httpx, which litellm uses and whose classes have these names."""
    kind, reason = type(error).__name__, redact(str(error))
    if kind in ("ReadTimeout", "WriteTimeout"):
        return timed_out(endpoint.config.name, endpoint.timeout)
    place = shown_url(endpoint.base) if endpoint.base else endpoint.prefix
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
    if proxy := proxy_for(endpoint.base or "https://"):
        place += f" through the proxy {proxy}"
        remedy = "Check the proxy, or list the host in NO_PROXY."
    elif endpoint.prefix == "ollama":
        remedy = "Start Ollama with `ollama serve`, or set OLLAMA_HOST to where it runs."
    reason = re.sub(r"^\[Errno -?\d+\] ", "", reason).rstrip(".")
    return ConnectionLost(f"Cannot connect to {place}: {reason or kind}.", remedy)


def read_objects(blocks: Iterable[bytes], source: str) -> Iterator[Chunk]:
    """Read server-sent events, JSON lines or one JSON document, whatever the headers claim."""
    lines = _lines(blocks, source)
    first = next(filter(None, (line.lstrip("\ufeff \t") for line in lines)), "")
    if first.startswith(("data:", "event:", "id:", "retry:", ":")):
        yield from _events(chain([first], lines), source)
    elif (chunk := _parse(first)) is not None:
        yield chunk
        yield from (_parsed(line, source) for line in lines if line.strip())
    elif first:
        yield _parsed("\n".join([first, *lines]), source)


def _events(lines: Iterable[str], source: str) -> Iterator[Chunk]:
    """An event is read as soon as its JSON is whole, as not every server ends it with a blank line."""
    pending: list[str] = []
    failed = False
    for line in lines:
        if not line:
            if data := pending and "\n".join(pending).strip():
                yield {"error": _parse(data) or data} if failed else _parsed(data, source)
            pending, failed = [], False
            continue
        field, _, value = line.partition(":")
        if field == "error" or (field == "event" and value.strip() == "error"):
            failed = True
        if field not in ("data", "error"):
            continue
        if not pending and (chunk := _parse(value)) is not None:
            yield {"error": chunk.get("error") or chunk} if failed else chunk
        elif not pending and value.strip() == "[DONE]":
            yield DONE
        else:
            pending.append(value)
    if pending:
        yield _parsed("\n".join(pending), source)


def _lines(blocks: Iterable[bytes], source: str) -> Iterator[str]:
    """Split bytes, not text: `str.splitlines` also breaks at characters that JSON leaves raw."""
    pending: list[bytes] = []
    size, after_return = 0, False
    for block in blocks:
        if (size := size + len(block)) > MAX_RESPONSE_BYTES:
            raise ModelError(
                f"The response from {source} is larger than {MAX_RESPONSE_BYTES // 2**20} MiB.",
                "Set the model's `max_tokens`.",
            )
        pieces = block.splitlines(keepends=True)
        if after_return and pieces[:1] == [b"\n"]:
            del pieces[0]
        after_return = block.endswith(b"\r")
        for piece in pieces:
            if not piece.endswith((b"\n", b"\r")):
                pending.append(piece)
                continue
            if pending:
                piece, pending = b"".join([*pending, piece]), []
            yield piece.rstrip(b"\r\n").decode(errors="replace")
    if pending:
        yield b"".join(pending).decode(errors="replace")


def _parse(text: str) -> Chunk | None:
    try:
        value = _decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _parsed(text: str, source: str) -> Chunk:
    if (chunk := _parse(text)) is not None:
        return chunk
    if text.lstrip().startswith("{"):
        raise cut_short(source)
    raise ModelError(
        f"{source} sent something that is not JSON: {' '.join(redact(text)[:120].split())}",
        "Check that the address is that of the API (most end in /v1), not of a web page.",
    )
