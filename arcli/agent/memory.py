"""`ctx.memory`: values that an author's functions keep between requests."""

import json
import time
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.events import MemoryRead, MemoryStored
from arcli.core.host import Host
from arcli.core.memory import conversation_owner, user_owner
from arcli.core.run import Run

SHORT_TERM_SECONDS = 6 * 3600
MAX_KEY_CHARS = 1_000
MAX_VALUE_CHARS = 1_000_000


class Memory:
    """The agents of a project share these values. Users never do."""

    def __init__(self, host: Host, run: Run) -> None:
        self._host = host
        self._run = run

    def get(self, key: str) -> Any:
        """The conversation's value, else the user's long-term one, else None."""
        _check_key(key)
        host = self._host
        store = host.open_memory()
        value = store.get(conversation_owner(host.conversation_id, host.user), key)
        if value is None and host.user is not None:
            value = store.get(user_owner(host.user), key)
        self._run.emit(MemoryRead(key))
        return value

    def set(self, key: str, value: Any, long_term: bool = False, *, loggable: bool = True) -> None:
        """Keep a value for six hours in this conversation or, with `long_term`, for the user.

        None deletes it from that scope. With `loggable=False`, events do not show the value.
        """
        _check_key(key)
        host = self._host
        value = _as_plain_data(key, value)
        if not long_term:
            owner = conversation_owner(host.conversation_id, host.user)
            expires = time.time() + SHORT_TERM_SECONDS
        elif host.user is not None:
            owner = user_owner(host.user)
            expires = None
        else:
            raise SetupError(
                f"`{key}` cannot be kept long-term, as the request names no user.",
                'Give `user="ID"` to `ask` or `conversation`.',
            )
        host.open_memory().set(owner, key, value, expires)
        self._run.emit(MemoryStored(key, value if loggable else "****", long_term))


def _check_key(key: object) -> None:
    if not isinstance(key, str) or not key.strip() or len(key) > MAX_KEY_CHARS:
        remedy = f"Give text of 1 to {MAX_KEY_CHARS:,} characters."
        raise SetupError(f"A key of `ctx.memory` cannot be {key!r:.60}.", remedy)


def _as_plain_data(key: str, value: Any) -> Any:
    """As it will be read back, whichever store is in use."""
    try:
        text = json.dumps(value)
    except (TypeError, ValueError) as error:
        remedy = "Give what JSON can hold: text, numbers, lists and dictionaries."
        raise SetupError(f"The value of `{key}` cannot be kept: {error}.", remedy) from None
    if len(text) > MAX_VALUE_CHARS:
        message = f"The value of `{key}` has more than {MAX_VALUE_CHARS:,} characters as JSON."
        raise SetupError(message, "Keep it in a file, and remember its path.")
    return json.loads(text)
