"""Showing litellm one project's variables, where `os.environ` may hold another project's too.

litellm reads hundreds of keys and addresses by name, and only a few can be passed to it. So its
modules get a stand-in for `os`, which differs from the real one only during arcli's requests.
"""

import os
import sys
from collections.abc import Mapping, MutableMapping
from contextvars import ContextVar
from typing import Any

from arcli.core.secrets import is_secret

# Shorter values are stand-ins for a key, and could match any header.
_SHORTEST_KEY = 8

project_variables: ContextVar[MutableMapping[str, str]] = ContextVar("project_variables")


class _ProjectOs:
    @property
    def environ(self) -> MutableMapping[str, str]:
        return project_variables.get(os.environ)

    def getenv(self, key: str, default: Any = None) -> Any:
        return self.environ.get(key, default)

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)


_PROJECT_OS = _ProjectOs()


def redirect_environment() -> None:
    """Make the modules of litellm that are loaded by now read `project_variables`."""
    for name, module in sys.modules.copy().items():
        if name.startswith("litellm.") and vars(module).get("os") is os:
            vars(module)["os"] = _PROJECT_OS


def foreign_keys(env: Mapping[str, str]) -> dict[str, str]:
    """The keys that only other projects set. The SDKs under litellm can still find them."""
    own = {value.strip() for value in env.values()}
    keys = {name: value.strip() for name, value in os.environ.items() if is_secret(name)}
    return {name: key for name, key in keys.items() if len(key) >= _SHORTEST_KEY and key not in own}
