"""Where an HTTP server listens, and the token that it asks for."""

import errno
import ipaddress
import socket
from collections.abc import Mapping
from dataclasses import field

from arcli.core.errors import SetupError
from arcli.core.frozen import frozen
from arcli.core.secrets import declare_secret, declare_secret_value

TOKEN_VARIABLE = "ARCLI_SERVE_TOKEN"
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

_BACKLOG = 2048


@frozen
class ListeningAddress:
    socket: socket.socket
    # Empty where none is asked for.
    token: str = field(repr=False)

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.socket.getsockname()[0])

    @property
    def origin(self) -> str:
        """The start of a URL for clients."""
        host, port = self.socket.getsockname()[:2]
        if ipaddress.ip_address(host).is_unspecified:
            host = socket.gethostname()
        elif ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{port}"


def is_loopback(host: str) -> bool:
    """By the name alone. Whoever owns any other name decides what it resolves to."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int, env: Mapping[str, str]) -> ListeningAddress:
    """Raises `SetupError`. Port 0 takes any that is free."""
    host = host.strip("[]")
    token = env.get(TOKEN_VARIABLE, "").strip()
    declare_secret(TOKEN_VARIABLE)
    if token:
        declare_secret_value(token)
    elif not is_loopback(host):
        raise SetupError(
            f"Other machines can reach `{host}`, so serving there needs a token.",
            f"Set {TOKEN_VARIABLE} to a long random text, such as that of: openssl rand -hex 32",
        )
    family = socket.AF_INET
    if ":" in host:
        family = socket.AF_INET6
    try:
        opened = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is in use.", "Choose another with --port.") from None
        message = f"Cannot listen on {host}, port {port}: {error.strerror}."
        raise SetupError(message, "Check --host and --port.") from None
    # Connections inherit it. Without it, each small write of a stream can wait 40 ms.
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return ListeningAddress(opened, token)
