"""Reading a server's lists, so that one bad item or page does not lose the rest."""

from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

MOST_PAGES = 1_000

# The key that holds each method's items.
_ITEMS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
# A tool can be called without its other fields.
_ESSENTIAL = ("name", "description", "inputSchema")

_problems: ContextVar[list[str]] = ContextVar("listing_problems")


@dataclass
class ServerListing:
    items: list[Any] = field(default_factory=list)
    # Each goes on from the server's name: "... lists a tool that ...".
    problems: list[str] = field(default_factory=list)


def is_answer(error: BaseException) -> bool:
    """Whether the server is still there, and has only answered badly."""
    lost = ConnectionClosedError | SessionNotFoundError
    # The SDK raises the last two for a result that breaks the protocol or the tool's schema.
    return isinstance(error, MCPError | ValueError | RuntimeError) and not isinstance(error, lost)


def error_text(error: Exception) -> str:
    """One line, where pydantic would give a page."""
    if not isinstance(error, ValidationError):
        return str(error).rstrip(".")
    first = error.errors()[0]
    path = ".".join(map(str, first["loc"]))
    return f"its answer breaks the protocol at `{path}`: {first['msg']}"


async def read_listing(
    fetch: Callable[..., Awaitable[Any]], items: str, *, most_pages: int = MOST_PAGES
) -> ServerListing:
    """Every page of a list, such as `client.list_tools`. Only the first page's error is raised."""
    listing = ServerListing()
    noun = items.replace("_", " ")
    _problems.set(listing.problems)
    cursors: set[str] = set()
    cursor = None
    for _ in range(most_pages):
        try:
            page = await fetch(cursor=cursor)
        except Exception as error:
            if cursor is None or not is_answer(error):
                raise
            listing.problems.append(f"lists only some of its {noun}: {error_text(error)}.")
            return listing
        listing.items += getattr(page, items)
        cursor = page.next_cursor
        if not cursor:
            return listing
        if cursor in cursors:
            listing.problems.append(f"repeats a page of its {noun}, so some may be missing.")
            return listing
        cursors.add(cursor)
    listing.problems.append(f"has more than {most_pages:,} pages of {noun}. The rest is left out.")
    return listing


async def repair_listings(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Middleware. The SDK refuses a whole page for one item that breaks the protocol."""
    page = await call_next(message)
    key = _ITEMS.get(message.method)
    if key is None or not isinstance(page.get(key), list):
        return page

    def is_valid(items: list[Any]) -> bool:
        try:
            version = message.context.protocol_version
            validate_server_result(message.method, version, {**page, key: items})
        except ValidationError:
            return False
        except KeyError:
            pass  # The SDK does not check this version either.
        return True

    if page.get("nextCursor") is not None:
        page = {**page, "nextCursor": str(page["nextCursor"])}
    if is_valid(page[key]) or not is_valid([]):
        return page
    kept = []
    for item in page[key]:
        repaired = next((each for each in _versions(item, key) if is_valid([each])), None)
        if repaired is not None:
            kept.append(repaired)
            continue
        name = item.get("name") if isinstance(item, dict) else None
        subject = f"`{name}`" if name else "an item with no name"
        _problems.get([]).append(f"describes {subject} wrongly, so it is left out of its {key}.")
    return {**page, key: kept}


def _versions(item: Any, key: str) -> Iterator[Any]:
    """The item as it is, and then with more and more of it mended or dropped."""
    yield item
    if key != "tools" or not isinstance(item, dict):
        return
    schema = item.get("inputSchema") or {}
    if not isinstance(schema, dict):
        return
    # Some languages write an empty mapping as `[]`, and a missing value as null.
    given = {name: value for name, value in schema.items() if value not in (None, [])}
    mended = {**item, "inputSchema": {"type": "object", **given}}
    yield mended
    yield {name: mended[name] for name in _ESSENTIAL if name in mended}
