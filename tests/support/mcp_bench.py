"""Opening MCP servers and calling their tools as the loop would."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

from arcli.core.events import Progress
from arcli.core.questions import InputRequested
from arcli.core.resources import Resources
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import StdioTransport
from tests.support.tool_bench import ToolBench

PLANNED_SERVER = Path(__file__).with_name("planned_mcp_server.py")


def listed(name, **fields):
    return {
        "name": name,
        "description": f"Does {name}.",
        "inputSchema": {"type": "object"},
    } | fields


def planned_entry(workspace, file="plan.json", **plan):
    """The settings that start a server with this plan."""
    path = workspace.write(file, json.dumps(plan))
    return {"command": sys.executable, "args": ["-IS", str(PLANNED_SERVER), str(path)]}


def planned(workspace, file="plan.json", **plan):
    return McpServer(StdioTransport(**planned_entry(workspace, file, **plan)))


class McpBench(ToolBench):
    """One conversation, whose user types `answers` in turn."""

    def __init__(self, folder):
        super().__init__(folder)
        self.env = os.environ
        self.resources = Resources()
        self.answers = []
        self.questions = []
        self.progress = []

    @property
    def context(self):
        context = replace(super().context, env=self.env, resources=self.resources)
        context.run.listen(self._take_part)
        return context

    def open(self, server):
        self.offered = server.open_tools(self.context)
        self.tools = {tool.name: tool for tool in self.offered}
        return self.tools

    def __call__(self, name, /, **arguments):
        return self.call(self.tools[name], **arguments)

    def about(self):
        return json.loads(self("about").text)

    def _take_part(self, event):
        if isinstance(event, Progress):
            self.progress.append(event)
        elif isinstance(event, InputRequested):
            self.questions.append(event.question)
            if self.answers:
                answer = self.answers.pop(0)
                event.answer(answer() if callable(answer) else answer)
