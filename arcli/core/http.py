"""HTTP clients that honour proxies, custom authorities and client certificates."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcli.core.errors import SetupError
from arcli.core.version import __version__

if TYPE_CHECKING:
    import ssl

    import httpx2

CONNECT_TIMEOUT = 10.0
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
# What a client takes from the environment when it is built.
CLIENT_VARIABLES = (*_CA_VARIABLES, *_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES))


def http_client(
    *,
    timeout: float = 60.0,
    ca_file: str | None = None,
    cert_file: str | None = None,
    key_file: str | None = None,
    tls: bool = True,
    env: Mapping[str, str] = os.environ,
    **options: Any,
) -> "httpx2.Client":
    """A client that threads may share. `options` go to `httpx2.Client`.

    Proxies and authorities come from `env`. A request that is sent with
    `extensions={"on_cancel": run.on_cancel}` has its socket shut down by cancelling.

    Loading the system's authorities is slow. With `tls=False`, for a client that only ever speaks
    plain HTTP, none are loaded and so no certificate is trusted.
    """
    import ssl

    import httpx2

    from arcli.core.http_transport import CancellableTransport
    from arcli.core.proxies import read_proxies

    if tls:
        context = tls_context(ca_file, cert_file, key_file, env=env)
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if "transport" not in options:
            proxies = {}
            if options.get("trust_env", True):
                proxies = read_proxies(env)
            options["transport"] = CancellableTransport(
                context, proxies, proxy_context=lambda: tls_context(env=env)
            )
        return httpx2.Client(
            verify=context,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            headers={"User-Agent": f"arcli/{__version__}", **options.pop("headers", {})},
            **options,
        )
    except ImportError:
        message = "A SOCKS proxy needs the socksio package."
        remedy = "Run: pip install socksio"
    except (ValueError, httpx2.InvalidURL):
        # The original message would show the proxy's password.
        message = "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY holds an address that cannot be used."
        remedy = "Write it as http://HOST:PORT."
    raise SetupError(message, remedy)


def tls_context(
    ca_file: str | None = None,
    cert_file: str | None = None,
    key_file: str | None = None,
    *,
    env: Mapping[str, str] = os.environ,
) -> "ssl.SSLContext":
    """Trust `ca_file`, else the file that the environment names, else the system's authorities."""
    import ssl

    import httpx2

    named = [("ca_file", ca_file), *((name, env.get(name)) for name in _CA_VARIABLES)]
    setting, authorities = next((pair for pair in named if pair[1]), ("SSL_CERT_FILE", None))
    try:
        if not authorities:
            context = httpx2.create_ssl_context(trust_env=False)
        elif setting == "SSL_CERT_DIR" or Path(authorities).is_dir():
            context = ssl.create_default_context(capath=authorities)
        else:
            context = ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise SetupError(
            f"Cannot load certificates from {authorities}: {error.strerror}.",
            f"Set {setting} to a file of PEM certificates.",
        ) from None
    if key_file and not cert_file:
        raise SetupError("key_file is set without cert_file.", "Set both, or neither.")
    if cert_file:
        try:
            # Without a password, OpenSSL would prompt for one on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            raise SetupError(
                f"Cannot load the client certificate {cert_file}: {error.strerror}.",
                "Set cert_file to a PEM certificate and key_file to its unencrypted key.",
            ) from None
    return context


def shown_url(url: str) -> str:
    """An address, even a malformed one, without the parts that may be secret: login and query."""
    return re.sub(r"(?:^|(?<=://))[^/?#]*@|[?#].*", "", url, flags=re.DOTALL)


def proxy_for(url: str, env: Mapping[str, str] = os.environ) -> str | None:
    """The proxy that `env` sends a request through, fit to be shown."""
    from arcli.core.proxies import choose_proxy, read_proxies

    proxy = choose_proxy(url, read_proxies(env))
    return proxy and shown_url(proxy)
