"""What an MCP server offers an agent."""

from collections.abc import Iterable

from arcli.core.tool import Tool


class ServerTools(list[Tool]):
    """Its tools, with what it says about using them, worded for the system prompt."""

    def __init__(self, tools: Iterable[Tool], instructions: str) -> None:
        super().__init__(tools)
        self.instructions = instructions
