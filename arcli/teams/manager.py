"""A manager that talks to the user, and workers that talk only to the manager."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.runtime.scope import Scope


@dataclass(frozen=True, kw_only=True)
class ManagerWorkers:
    """Members are told apart by name, so no two may share one."""

    manager: AnyAgent
    workers: Sequence[AnyAgent]

    def take_turn(self, scope: Scope) -> Any:
        raise NotImplementedError
