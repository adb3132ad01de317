"""The lines that say which node of a flow runs, and which agent of a team is speaking."""

from collections import Counter

from arcli.core.events import AgentSpeaking, Event, HandedOver, NodeFinished, NodeStarted
from arcli.core.secrets import redact
from arcli.core.text import printable
from arcli.terminal.render.lines import Line, crop

# A map or a cycle may run one node thousands of times.
_RUNS_SHOWN = 5
_UNSHOWN_KINDS = ("StartNode", "EndNode")
_LONGEST_NAME = 80


class TeamLines:
    """For one turn."""

    def __init__(self) -> None:
        # By run.
        self._speakers: dict[str, str] = {}
        self._runs: Counter[str] = Counter()

    def lines(self, event: Event) -> list[Line]:
        match event:
            case AgentSpeaking() if self._speakers.get(event.run_id) != event.agent:
                self._speakers[event.run_id] = event.agent
                return [[("▸ ", "blue"), (_name(event.agent), "bold blue")]]
            case HandedOver():
                self._speakers[event.run_id] = event.to
                return [[(f"▸ {_name(event.agent)} → ", "blue"), (_name(event.to), "bold blue")]]
            case NodeStarted() if event.kind not in _UNSHOWN_KINDS:
                return self._node_started(event)
            case NodeFinished() if event.branch != "next":
                if 0 < self._runs[event.node] <= _RUNS_SHOWN:
                    return [[(f"  {_name(event.node)} → {_name(event.branch)}", "dim")]]
        return []

    def label(self, event: NodeStarted) -> str:
        """For the spinner, once `lines` has had the event."""
        runs = self._runs[event.node]
        if runs > 1:
            return f"{_name(event.node)} (run {runs:,})"
        return _name(event.node)

    def _node_started(self, event: NodeStarted) -> list[Line]:
        self._runs[event.node] += 1
        runs = self._runs[event.node]
        if runs > _RUNS_SHOWN + 1:
            return []
        detail = event.kind
        if runs > _RUNS_SHOWN:
            detail = "runs again; further runs are not listed"
        return [[("○ ", "blue"), (_name(event.node), "bold"), (f" {detail}", "dim")]]


def _name(text: str) -> str:
    return crop(" ".join(printable(redact(text)).split()), _LONGEST_NAME)
