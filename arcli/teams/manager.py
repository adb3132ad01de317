"""A manager that talks to the user, and workers that talk only to the manager."""

from collections.abc import Sequence
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.core.frozen import frozen
from arcli.runtime.handover import Lineup
from arcli.runtime.scope import Scope
from arcli.teams.members import Members


@frozen(kw_only=True)
class ManagerWorkers:
    """Members are told apart by name, so no two may share one."""

    manager: AnyAgent
    workers: Sequence[AnyAgent]

    def take_turn(self, scope: Scope) -> Any:
        return self._members(scope).take_turn()

    def lineup(self, scope: Scope) -> Lineup:
        return self._members(scope).lineup

    def _members(self, scope: Scope) -> Members:
        return Members(scope, self.manager, messages={self.manager.name: self.workers}, handoffs={})
