"""The calls of a run that a guard or the user stopped."""

from typing import Any

from arcli.core.events import Event, ToolFinished


class Denials:
    """A listener. `calls` is what `--json` prints as `denied`, nested agents' calls included."""

    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, ToolFinished) and event.status == "refused":
            call = {"tool": event.tool, "arguments": dict(event.arguments), "reason": event.result}
            self.calls.append(call)
