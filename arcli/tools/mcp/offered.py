"""What an MCP server offers an agent."""

from collections.abc import Callable, Iterable

from arcli.core.tool import Tool


class ServerTools(list[Tool]):
    """Its tools, with what it says about using them, worded for the system prompt."""

    def __init__(
        self,
        tools: Iterable[Tool],
        instructions: str,
        list_again: Callable[[], list[Tool] | None] = lambda: None,
    ) -> None:
        super().__init__(tools)
        self.instructions = instructions
        # Gives the tools as they are now, or None if they have not changed.
        self.list_again = list_again
