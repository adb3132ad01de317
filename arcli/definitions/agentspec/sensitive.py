"""Finding the secrets in a document, to keep them out of messages and exports."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from arcli.core.node import Node
from arcli.core.secrets import declare_secret_value
from arcli.core.text import PLACEHOLDER
from arcli.definitions.agentspec.kinds import DATA_FIELDS, REFERENCE
from arcli.tools.http import is_secret_header
from arcli.tools.variables import VARIABLE

_SECRET_FIELDS = (
    *("api_key", "sensitive_headers", "credentials"),
    *("password", "wallet_password", "client_secret"),
)
# These only say who signs in or where a secret lies. They are too ordinary to redact everywhere.
_PRIVATE_FIELDS = (
    *("key_file", "cert_file", "ca_file", "auth_file_location", "user", "dsn", "sslkey"),
    *("wallet_location", "client_id", "client_id_metadata_url"),
)
_FREE_FIELDS = (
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


# Every field that `is_withheld` can be true of.
MAY_BE_WITHHELD = (
    *_SECRET_FIELDS,
    *_PRIVATE_FIELDS,
    *_FREE_FIELDS,
    "url",
    "headers",
    "env",
    "args",
)


def is_withheld(field: str, value: Any) -> bool:
    """Whether an export must leave this field of a component out."""
    if field in _PRIVATE_FIELDS:
        return isinstance(value, str) and bool(value)
    return any(secrets_in(field, value))


def secrets_in(field: str, value: Any) -> Iterator[str]:
    """The secrets that a component's field spells out. `${NAME}` only names one."""
    if isinstance(value, dict) and REFERENCE in value:
        return
    for text in _candidates(field, value):
        rest = re.sub(r"^(?:Bearer|Basic|Token)\b", "", text, flags=re.IGNORECASE)
        if secret := VARIABLE.sub(lambda variable: variable[2] or "", rest).strip():
            yield secret


def declare_secrets(node: Node) -> set[tuple[str, int]]:
    """Have every secret below a node redacted, and give the files and lines that hold one."""
    lines = set()
    for name, child in node.children.items():
        # A supplied value's key is `<id>.<field>`.
        field = str(name).rpartition(".")[2]
        if "component_type" in child.children:
            lines |= declare_secrets(child)
        elif is_withheld(field, child.value):
            lines |= _lines(child)
            for secret in secrets_in(field, child.value):
                declare_secret_value(secret)
        elif field not in (*_FREE_FIELDS, *DATA_FIELDS):
            lines |= declare_secrets(child)
    return lines


def _lines(node: Node) -> set[tuple[str, int]]:
    return {(node.source.path, node.line)}.union(*map(_lines, node.children.values()))


def _candidates(field: str, value: Any) -> Iterator[str]:
    if field == "credentials" and isinstance(value, dict):
        yield json.dumps(value)
        yield from _parameters(value)
    elif field in _SECRET_FIELDS:
        items = value.values() if isinstance(value, dict) else [value]
        yield from (str(item) for item in items if item is not None)
    elif field in ("headers", "env") and isinstance(value, dict):
        for name, item in value.items():
            yield from [str(item)] if is_secret_header(name, str(item)) else _in_url(str(item))
    elif field == "url" and isinstance(value, str):
        yield from _in_url(value)
    elif field == "args" and isinstance(value, list):
        yield from _in_arguments([str(item) for item in value])
    elif field in _FREE_FIELDS:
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
        if named := re.fullmatch(r"([\w-]+)(?:=|: ?)(.+)", word):
            name, value = named.groups()
            yield from [value] if is_secret_header(name, value) else _parameter(name, value)
