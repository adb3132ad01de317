"""Calling one tool as the loop would, with a user who answers approvals by rote."""

from dataclasses import replace

from arcli.core.host import Decision, Host
from arcli.core.tool import ToolContext, ToolResult


class ToolBench:
    def __init__(self, folder):
        self.host = Host(folder, folder, approve=self._answer)
        self.decision = Decision(True)
        self.asked, self.notices = [], []
        self.timeout = None

    def _answer(self, request):
        self.asked.append(request)
        return self.decision(request) if callable(self.decision) else self.decision

    def protect(self, *paths):
        self.host = replace(self.host, protected=paths)

    def call(self, tool, /, **arguments):
        outcome = tool.run(arguments, ToolContext(self.host, timeout=self.timeout))
        while not isinstance(outcome, ToolResult):
            try:
                self.notices.append(next(outcome).text)
            except StopIteration as stop:
                outcome = stop.value
        return outcome
