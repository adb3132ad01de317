"""Which environment variables hold secrets, and keeping their values out of text."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from arcli.core.credentials import is_credential, is_stand_in, may_be_secret

REDACTED = "[redacted]"

_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_ENV_FILE = re.compile(r"\.envrc|.*\.env|\.env[._-].*", re.IGNORECASE | re.DOTALL)
_ENV_TEMPLATE = re.compile(r".*\.(?:example|sample|template|dist)", re.IGNORECASE)

_declared: set[str] = set()
_private: set[str] = set()
_values: set[str] = set()
# The variables of every `.env` that was read. `os.environ` holds only one value for each name.
_dotenv: set[tuple[str, str]] = set()
# The keys of the requests that are under way.
_request_keys: dict[object, str] = {}


def declare_secret(name: str) -> None:
    """Treat this variable as a key whatever it is called, as when `api_key_env` names it."""
    _declared.add(name)


def declare_secret_value(value: str) -> None:
    """Redact a key that came from a file instead of the environment."""
    _values.add(value)


@contextmanager
def secret_within(value: str) -> Iterator[None]:
    """Redact a key during the block only. A service may see more keys than could be kept."""
    entry = object()
    _request_keys[entry] = value.strip()
    try:
        yield
    finally:
        del _request_keys[entry]


def declare_dotenv_variable(name: str, value: str) -> None:
    """Keep a variable that `.env` sets from child processes, and redact it if it is a secret."""
    _private.add(name)
    _dotenv.add((name, value))


def is_secret(name: str) -> bool:
    return name in _declared or may_be_secret(name)


def is_env_name(file_name: str) -> bool:
    """Whether a file is a `.env` of some kind, and not just a template for one."""
    return bool(_ENV_FILE.fullmatch(file_name)) and not _ENV_TEMPLATE.fullmatch(file_name)


def child_environment(
    pass_env: Iterable[str] = (), env: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """The environment without its secrets, except those that are named."""
    passed = set(pass_env)
    return {
        name: value
        for name, value in env.items()
        if name in passed or not _is_withheld(name, value)
    }


def _is_withheld(name: str, value: str) -> bool:
    return is_secret(name) or name in _private or bool(_URL_PASSWORD.search(value))


def secret_values() -> list[str]:
    """The value of everything that is surely a credential, longest first."""
    secrets = {*_values, *list(_request_keys.values())}
    variables = [(name, os.environ.get(name, "")) for name in list(os.environ) if is_secret(name)]
    variables += [(name, value) for name, value in list(_dotenv) if is_secret(name)]
    for name, value in variables:
        secrets.update(_secrets_in(name, value.strip()))
    real = [each for each in secrets if not is_stand_in(each)]
    return sorted(real, key=len, reverse=True)


def _secrets_in(name: str, value: str) -> list[str]:
    passwords = _URL_PASSWORD.findall(value)
    if passwords:
        return [value, *passwords]
    # A path says where a secret is kept, and is too common in output to hide.
    if value.startswith("/") and os.path.lexists(value):
        return []
    if name in _declared or is_credential(name, value):
        return [value]
    return []


def redact(text: str) -> str:
    return _without(secret_values(), text)


def redact_data(data: Any) -> Any:
    """Redact each string in plain data. Do this before serialising, which it would damage."""
    secrets = secret_values()

    def clean(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {clean(key): clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [clean(item) for item in value]
        if value is None or isinstance(value, int | float):
            return value
        return _without(secrets, str(value))

    return clean(data)


def _without(secrets: Iterable[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return text
