"""How a tool's call or a model's request ended, written as an entry and brought back to life."""

from collections.abc import Generator, Iterator, Sequence

from arcli.core.errors import ArcliError, InvalidArguments, Refused
from arcli.core.events import Event
from arcli.core.secrets import redact
from arcli.core.text import keep_ends
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.runtime.context import Attempt, Break, Retry, Signal
from arcli.testing.recording import Entry

Running = Generator[Event, None, ToolResult]

# Room for the words that say how much was left out.
_GAP = 60


class Halt(BaseException):
    """The case cannot go on. Not an `Exception`, so that the agent cannot recover from it."""


def run_tool(tool: Tool, arguments: Arguments, context: ToolContext) -> Running:
    """Run it, and cut a long result so that the loop need not: a replay could not cut it alike."""
    result = yield from tool.call(arguments, context)
    limit = context.request.agent.max_result_chars
    if result.skill or len(result.text) <= limit:
        return result
    # Redacted before it is cut, as half a key would not be recognised.
    return ToolResult(keep_ends(redact(result.text), max(limit - _GAP, 0)), result.is_error)


def outcome_entry(outcome: ToolResult | BaseException) -> Entry:
    if isinstance(outcome, ToolResult):
        return {"result": outcome.text, **({"status": "error"} if outcome.is_error else {})}
    if isinstance(outcome.__cause__, Signal):
        outcome = outcome.__cause__
    if isinstance(outcome, Break):
        return {"result": outcome.text, "status": "break"}
    if isinstance(outcome, Retry):
        attempt = outcome.attempt
        return {"result": attempt.reason or "", "status": "retry", "details": attempt.details}
    if isinstance(outcome, InvalidArguments | Refused):
        status = "refused" if isinstance(outcome, Refused) else "invalid"
        return {"result": str(outcome), "status": status}
    return {"result": str(outcome), "status": "raised", "raised": lineage(type(outcome))}


def relive(entry: Entry, context: ToolContext) -> ToolResult:
    """Give or raise what `outcome_entry` wrote down."""
    text = entry["result"]
    match entry.get("status"):
        case "break":
            raise Break(text)
        case "retry":
            count = context.request.attempt.count + 1
            raise Retry(Attempt(count, text or None, entry.get("details", {})))
        case "refused":
            raise Refused(text)
        case "invalid":
            raise InvalidArguments(text)
        case "raised":
            raise revive(entry.get("raised", ()), text)
    return ToolResult(text, is_error="status" in entry)


def lineage(kind: type[BaseException]) -> list[str]:
    """Names only: the module of a user's class depends on where its file lies."""
    roots = (BaseException, object) if kind is Exception else (Exception, BaseException, object)
    return [each.__name__ for each in kind.__mro__ if each not in roots]


def revive(names: Sequence[str], text: str) -> BaseException:
    """An error of the nearest class that is loaded, so that `on_fail` can tell what it is."""
    # A library may have a class that is named like a built-in one, which is the likelier.
    kinds = sorted(_descendants(BaseException), key=lambda kind: kind.__module__ == "builtins")
    known = {tuple(lineage(kind)): kind for kind in kinds}
    tails = (tuple(names[start:]) for start in range(len(names)))
    base = next((known[tail] for tail in tails if tail in known), Exception)
    # The constructor's arguments are not known, so it is bypassed.
    members = {"__init__": lambda self, text: None, "__str__": lambda self: text}
    try:
        error: BaseException = type(names[0], (base,), members)(text)
    except (TypeError, IndexError):  # The class is final, or insists on its own arguments.
        error = type(next(iter(names), "Exception"), (Exception,), members)(text)
    if isinstance(error, ArcliError):
        error.message, _, error.remedy = text.partition("\n")
    return error


def _descendants(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    for child in type.__subclasses__(kind):
        yield child
        yield from _descendants(child)
