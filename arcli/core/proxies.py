"""Which proxy a request goes through, by a project's variables."""

import re
import sys
from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

_SCHEMES = ("http", "https", "all")


def read_proxies(env: Mapping[str, str]) -> dict[str, str]:
    """The address for `http`, `https` and `all`, and the exempt hosts under `no`."""
    named = {}
    for scheme in (*_SCHEMES, "no"):
        value = env.get(f"{scheme}_proxy", env.get(f"{scheme.upper()}_PROXY"))
        if value:
            named[scheme] = value
    if not named and sys.platform in ("darwin", "win32"):
        from urllib.request import getproxies, getproxies_environment

        # These have system-wide settings, which any project's variables would hide.
        if not getproxies_environment():
            named = getproxies()
    exempt = named.get("no", "")
    if "*" in map(str.strip, exempt.split(",")):
        return {}
    proxies = {scheme: _with_scheme(named[scheme]) for scheme in _SCHEMES if named.get(scheme)}
    if proxies:
        proxies["no"] = exempt
    return proxies


def choose_proxy(url: str, proxies: Mapping[str, str]) -> str | None:
    """The address among `read_proxies` that serves this URL, or None for a direct connection."""
    parts = urlsplit(url)
    for entry in proxies.get("no", "").split(","):
        if entry.strip() and _exempts(entry.strip().lower(), parts):
            return None
    return proxies.get(parts.scheme) or proxies.get("all")


def _with_scheme(address: str) -> str:
    if "://" in address:
        return address
    return f"http://{address}"


def _exempts(entry: str, url: SplitResult) -> bool:
    """An entry is a domain, an address or a network, with an optional scheme and port."""
    scheme, _, entry = entry.rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    host = url.hostname or ""
    with_port = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)/?", entry)
    if with_port:
        entry = with_port[1]
        if int(with_port[2]) != (url.port or {"https": 443}.get(url.scheme, 80)):
            return False
    entry = re.sub(r"[\[\]]|/$", "", entry)
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        if entry.startswith((".", "*.")):
            return host.endswith(entry.removeprefix("*"))
        return host == entry or host.endswith(f".{entry}")
