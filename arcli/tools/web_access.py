"""Which hosts and addresses `fetch_url` may reach, and asking the user about new ones."""

import threading
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx2

from arcli.core.questions import ApprovalRequest
from arcli.core.tool import ToolContext

# A gateway turns these into the IPv4 address of their last 32 bits.
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet, and not on this machine or a private network."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        embedded = _embedded_ipv4(parsed)
        if embedded is None:
            return parsed in _GLOBAL_UNICAST and parsed.is_global
        parsed = embedded
    return parsed.is_global and not parsed.is_multicast


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def is_plainly_private(host: str) -> bool:
    """Whether a host is private by its spelling, with no DNS lookup."""
    try:
        return not is_public(host)
    except ValueError:
        return host == "localhost"


def port_of(url: httpx2.URL) -> int:
    if url.port is not None:
        return url.port
    if url.scheme == "https":
        return 443
    return 80


class WebGrants:
    """What the user has allowed in one conversation. Each method raises `NotApproved`."""

    def __init__(self) -> None:
        self._hosts: set[str] = set()
        # By host, port and address: another port of a private host is another service.
        self._private: set[tuple[str, int, str]] = set()
        # Held while asking, so that parallel calls to one host make one question.
        self._lock = threading.Lock()

    def require_host(self, url: httpx2.URL, context: ToolContext) -> None:
        host = url.raw_host.decode()
        with self._lock:
            if host in self._hosts:
                return
            title = f"Read pages from {host} in this conversation?"
            context.approve(ApprovalRequest("fetch_url", title, str(url), "arguments", host))
            self._hosts.add(host)

    def require_addresses(
        self, url: httpx2.URL, addresses: Sequence[str], context: ToolContext
    ) -> None:
        """Only a person can grant the private ones among the addresses of the URL's host."""
        host = url.raw_host.decode()
        private = [address for address in addresses if not is_public(address)]
        wanted = {(host, port_of(url), address) for address in private}
        with self._lock:
            if wanted <= self._private:
                return
            place = url.netloc.decode()
            title = (
                f"Read pages from {place} in this conversation? "
                f"It is on this machine or a private network ({', '.join(private)})."
            )
            context.approve(
                ApprovalRequest("fetch_url", title, str(url), "arguments", place, in_person=True)
            )
            self._private |= wanted

    def close(self) -> None:
        self._hosts.clear()
        self._private.clear()
