"""What a team keeps in its messages for later turns.

Each team has a key of its own in `Message.team_state`, as several may share one transcript.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from arcli.core.errors import ArcliError
from arcli.core.messages import Message

VERSION = 1


def saved_states(messages: Sequence[Message], key: str) -> list[Mapping[str, Any]]:
    """All that was kept under the key, the oldest first."""
    states = [message.team_state[key] for message in messages if key in message.team_state]
    if any(state.get("version") != VERSION for state in states):
        raise ArcliError(
            "A newer arcli saved this conversation.", "Upgrade arcli to go on with it."
        )
    return states


def latest_state(messages: Sequence[Message], key: str) -> Mapping[str, Any]:
    """Empty if nothing was kept under the key."""
    return next(reversed(saved_states(messages, key)), {})


def keep_state(messages: list[Message], key: str, data: Mapping[str, Any]) -> None:
    """Put plain data in the last message."""
    last = messages[-1]
    messages[-1] = replace(last, team_state={**last.team_state, key: {"version": VERSION, **data}})
