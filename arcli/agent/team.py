"""What answers in place of one agent's loop: a flow, a swarm, a manager or a remote agent."""

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from arcli.runtime.scope import Scope


class Team(Protocol):
    def take_turn(self, scope: "Scope") -> Any:
        """Answer the user's message, which is the last of the transcript, and give the output.

        It adds its own messages, and leaves the answer last. What it needs in a later turn goes
        into that message's `team_state`, so that saving, undoing and retrying all carry it along.
        """
