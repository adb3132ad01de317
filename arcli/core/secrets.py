"""Which environment variables hold secrets, and keeping their values out of text."""

import os
import re
from collections.abc import Iterable
from functools import cache

_SECRET_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(?:_|\d*$)"
    r"|(?:^|_)(?:PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN)(?:_|$)|_PWD$|DATABASE_URL",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Stand-ins for a key ("none", "postgres", "not-needed") would match ordinary words.
_STAND_IN = re.compile(r".{0,7}|[a-z-]{8,10}", re.DOTALL)
_ENV_FILE = re.compile(r"\.envrc|.*\.env|\.env[._-].*", re.IGNORECASE | re.DOTALL)
_ENV_TEMPLATE = re.compile(r".*\.(?:example|sample|template|dist)", re.IGNORECASE)

_declared: set[str] = set()
_private: set[str] = set()
_values: set[str] = set()


def declare_secret(name: str) -> None:
    """Treat this variable as a key whatever it is called, as when `api_key_env` names it."""
    _declared.add(name)


def declare_secret_value(value: str) -> None:
    """Redact a key that came from a file instead of the environment."""
    _values.add(value)


def declare_private(name: str) -> None:
    """Keep this variable from child processes, as with everything that `.env` sets."""
    _private.add(name)


def is_secret(name: str) -> bool:
    return name in _declared or _looks_secret(name)


@cache
def _looks_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_env_name(file_name: str) -> bool:
    """Whether a file is a `.env` of some kind, and not just a template for one."""
    return bool(_ENV_FILE.fullmatch(file_name)) and not _ENV_TEMPLATE.fullmatch(file_name)


def child_environment(pass_env: Iterable[str] = ()) -> dict[str, str]:
    """This process's environment without its secrets, except those that are named."""
    passed = set(pass_env)
    return {
        name: value
        for name, value in os.environ.items()
        if name in passed
        or not (is_secret(name) or name in _private or _URL_PASSWORD.search(value))
    }


def secret_values() -> list[str]:
    """The value of every known secret, longest first."""
    secrets = set(_values)
    for name in filter(is_secret, list(os.environ)):
        value = os.environ.get(name, "").strip()
        secrets.update(_URL_PASSWORD.findall(value))
        # A path says where a secret is kept, and is too common in output to hide.
        if not (value.startswith("/") and os.path.lexists(value)):
            secrets.add(value)
    return sorted(
        (each for each in secrets if not _STAND_IN.fullmatch(each)), key=len, reverse=True
    )


def redact(text: str) -> str:
    for secret in secret_values():
        text = text.replace(secret, "[redacted]")
    return text
