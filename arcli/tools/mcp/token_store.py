"""Where sign-ins are kept: a file in the user's data folder that only they can read."""

import json
from contextlib import suppress
from pathlib import Path

from mcp.client.oauth import FileOAuthStore, StoreKey

from arcli.core.folders import data_folder
from arcli.core.secrets import declare_secret_value

FORMAT = 1

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret")


def sign_in_folder() -> Path:
    """Each format has a folder of its own, so no release reads a later one's tokens."""
    return data_folder() / "mcp-sign-ins" / f"format-{FORMAT}"


class TokenStore:
    """The SDK's file store. Every token that passes through is redacted from then on."""

    def __init__(self) -> None:
        self._folder = sign_in_folder()
        self._file = FileOAuthStore(self._folder, encryption_key=None)

    async def get(self, key: StoreKey, /) -> str | None:
        # Every request asks, and a server that needs no sign-in should leave no file behind.
        if not self._folder.is_dir():
            return None
        value = await self._file.get(key)
        _declare_secrets(value)
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        _declare_secrets(value)
        return await self._file.compare_and_set(key, expected, value, ttl)


def _declare_secrets(value: str | None) -> None:
    def declare(fields: dict[str, object]) -> None:
        for name in _SECRET_FIELDS:
            secret = fields.get(name)
            if secret and isinstance(secret, str):
                declare_secret_value(secret)

    # The SDK ignores a damaged value, and asks for a new sign-in.
    with suppress(ValueError):
        json.loads(value or "null", object_hook=declare)
