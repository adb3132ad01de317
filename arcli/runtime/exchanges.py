"""What a flow's models and tools gave in a turn.

A flow's transcript holds only what it said to the user, so `/save-test` needs these too.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from arcli.core.events import Event
from arcli.core.frozen import frozen
from arcli.core.host import Host
from arcli.core.messages import Message, ToolCall
from arcli.core.model import Model, Reply, Request
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult

RequestKey = tuple[tuple[str, ...], int, str]


def request_key(request: Request) -> RequestKey:
    """Tells apart the requests of nodes that run side by side, and so come in any order."""
    prompt = tuple(request.ingredients.prompt) if request.ingredients else ()
    asked = [message.content for message in request.messages if message.role == "user"]
    return prompt, len(request.messages), "".join(asked[-1:])


@dataclass
class Exchanges:
    """Those of one turn. They are held in memory, and never stored."""

    replies: defaultdict[RequestKey, list[Message]] = field(
        default_factory=lambda: defaultdict(list)
    )
    calls: list[tuple[ToolCall, ToolResult | Exception]] = field(default_factory=list)
    # The message that the turn ended with.
    answer: Message | None = None

    def watching(self, host: Host) -> Host:
        """A host whose models and tools are noted here."""

        def open_model(*choice: Any, **options: Any) -> Model:
            return _WatchedModel(host.open_model(*choice, **options), self)

        return replace(
            host, open_model=open_model, wrap_tool=lambda tool: self._watched(host.wrap_tool(tool))
        )

    def _watched(self, tool: Tool) -> Tool:
        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            call = replace(context.call, name=tool.name)
            try:
                result = tool.run(arguments, context)
            except Exception as error:
                self.calls.append((call, error))
                raise
            self.calls.append((call, result))
            return result

        return replace(tool, run=run)


@frozen
class _WatchedModel:
    model: Model
    exchanges: Exchanges

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_window(self) -> int | None:
        return self.model.context_window

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        for item in self.model.stream(request):
            if isinstance(item, Reply):
                self.exchanges.replies[request_key(request)].append(item.message)
            yield item
