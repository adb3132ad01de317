"""Finding the secrets that a file spells out. Fields go by their names in Agent Spec."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from arcli.core.text import PLACEHOLDER
from arcli.tools.http import is_secret_header
from arcli.tools.variables import VARIABLE

SECRET_FIELDS = (
    "api_key",
    "sensitive_headers",
    "credentials",
    "password",
    "wallet_password",
    "client_secret",
)
FREE_FIELDS = (
    "query_params",
    "data",
    "default_generation_parameters",
    "metadata",
    "configuration",
)
# Narrower than the rule for variables, as `sort_key` and `page_token` are everyday parameters.
_SECRET_PARAMETER = re.compile(
    r"(?:api|access|auth|private|refresh)[-_]?(?:key|token)|secret|passw(?:or)?d"
    r"|^-*(?:key|token|authorization)$",
    re.IGNORECASE,
)


def written_secrets(field: str, value: Any) -> Iterator[str]:
    """The secrets in a field's value. `${NAME}` only names one."""
    for text in _candidates(field, value):
        rest = re.sub(r"^(?:Bearer|Basic|Token)\b", "", text, flags=re.IGNORECASE)
        secret = VARIABLE.sub(lambda variable: variable[2] or "", rest).strip()
        if secret:
            yield secret


def _candidates(field: str, value: Any) -> Iterator[str]:
    if field == "credentials" and isinstance(value, dict):
        yield json.dumps(value)
        yield from _parameters(value)
    elif field in SECRET_FIELDS:
        items = value.values() if isinstance(value, dict) else [value]
        yield from (str(item) for item in items if item is not None)
    elif field in ("headers", "env") and isinstance(value, dict):
        for name, item in value.items():
            yield from [str(item)] if is_secret_header(name, str(item)) else _in_url(str(item))
    elif field in ("url", "agent_url") and isinstance(value, str):
        yield from _in_url(value)
    elif field == "args" and isinstance(value, list):
        yield from _in_arguments([str(item) for item in value])
    elif field in FREE_FIELDS:
        yield from _parameters(value)


def _parameters(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        for name, item in re.findall(
            r"""(?<![\w-])([\w-]+)["']?\s*[=:]\s*["']?([^&"'\n]+)""", value
        ):
            yield from _parameter(name, item)
    elif isinstance(value, list):
        for item in value:
            yield from _parameters(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _parameter(name, item) if isinstance(item, str) else _parameters(item)


def _parameter(name: str, value: str) -> Iterator[str]:
    is_variable = name.endswith("_env")
    if _SECRET_PARAMETER.search(name) and not is_variable and not PLACEHOLDER.search(value):
        yield value


def _in_url(url: str) -> Iterator[str]:
    if login := re.search(r"://([^/?#\s]*)@", url):
        yield login[1].partition(":")[2] or login[1]
    for name, value in parse_qsl(url.partition("?")[2]):
        yield from _parameter(name, value)


def _in_arguments(words: list[str]) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        yield from _in_url(word)
        if before.startswith("-") and "=" not in before and not word.startswith("-"):
            yield from _parameter(before, word)
        named = re.fullmatch(r"([\w-]+)(?:=|: ?)(.+)", word)
        if named:
            name, value = named.groups()
            yield from [value] if is_secret_header(name, value) else _parameter(name, value)
