"""How a remote agent is reached."""

from collections.abc import Mapping
from dataclasses import field

from arcli.core.frozen import frozen
from arcli.core.model import RetryPolicy


@frozen(kw_only=True)
class RemoteSettings:
    """`${NAME}` in the URL or a header is read from the environment at each turn."""

    url: str
    # Seconds for one HTTP request.
    timeout: float = 600.0
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # False turns off the check of the server's certificate.
    verify: bool = True
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    retry: RetryPolicy = field(default_factory=lambda: RetryPolicy(retries=0))
    # Seconds until a task must have ended or asked something, and between two polls.
    task_timeout: float = 60.0
    poll_interval: float = 2.0
    # How many polls of a task may fail in a row.
    max_poll_errors: int = 5
