"""Calling one tool as the loop would, with a user who answers approvals by rote."""

import os

from arcli.core.events import Notice
from arcli.core.questions import ApprovalRequested, Decision
from arcli.core.resources import Resources
from arcli.core.run import Run
from arcli.core.tool import ToolContext


class ToolBench:
    def __init__(self, folder):
        self.folder = folder
        self.protected = ()
        self.decision = Decision(True, in_person=True)
        self.asked = []
        self.notices = []
        self.timeout = None
        self.auto_approve = False
        self.resources = Resources()

    @property
    def context(self):
        return ToolContext(
            Run([self._listen]),
            workdir=self.folder,
            root=self.folder,
            env=os.environ,
            protected=self.protected,
            timeout=self.timeout,
            auto_approve=self.auto_approve,
            resources=self.resources,
        )

    def protect(self, *paths):
        self.protected = paths

    def call(self, tool, /, **arguments):
        return tool.run(arguments, self.context)

    def _listen(self, event):
        if isinstance(event, Notice):
            self.notices.append(event.text)
        elif isinstance(event, ApprovalRequested):
            self.asked.append(event)
            event.answer(self.decision(event) if callable(self.decision) else self.decision)
