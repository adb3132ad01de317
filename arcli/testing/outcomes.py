"""How a tool's call or a model's request ended: writing that down, and replaying it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from arcli.agent.context import Attempt, Break, Retry, Signal
from arcli.core.errors import ArcliError, InvalidArguments, Refused
from arcli.core.images import Image
from arcli.core.messages import to_json
from arcli.core.secrets import redact
from arcli.core.text import keep_ends
from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult
from arcli.runtime.calls import bare_error
from arcli.testing.parts import Entry, only_given
from arcli.testing.recording import bare_result, wording_of

# Room for the words that say how much was left out.
_GAP = 60


class Halt(BaseException):
    """The case cannot go on. Not an `Exception`, so that the agent cannot recover from it."""


def run_tool(tool: Tool, arguments: Arguments, context: ToolContext) -> ToolResult:
    """Run it, and give its result in a form that a recording can hold exactly."""
    result = tool.run(arguments, context)
    if result.skill:
        return result
    # Redacted before it is cut, as half a key would not be recognised.
    text = redact(result.text)
    limit = context.request.agent.max_result_chars
    if len(text) > limit:
        # Cut here so that the loop need not: a replay could not cut it alike.
        text = keep_ends(text, max(limit - _GAP, 0))
    bare = result.bare and redact(result.bare)
    if bare is not None and wording_of(text, bare) is None:
        bare = None
    return replace(result, text=text, bare=bare)


def result_entry(result: ToolResult) -> Entry:
    """The fields of a `ran` step for a tool that returned."""
    details = only_given(
        wording=result.bare is not None and wording_of(result.text, result.bare),
        status=result.is_error and "error",
        images=to_json(result.images),
    )
    return {"result": result.text, **details}


def error_entry(error: BaseException, tool: Tool) -> Entry:
    """The fields of a `ran` step for a tool that raised."""
    if isinstance(error.__cause__, Signal):
        error = error.__cause__
    if isinstance(error, Break):
        return {"result": error.text, "status": "break"}
    if isinstance(error, Retry):
        attempt = error.attempt
        return {"result": attempt.reason or "", "status": "retry", "details": attempt.details}
    entry: Entry = {"result": str(error)}
    if str(error) and not bare_error(error, tool):
        entry["wording"] = wording_of(str(error), "")
    if isinstance(error, InvalidArguments):
        return {**entry, "status": "invalid"}
    if isinstance(error, Refused):
        return {**entry, "status": "refused"}
    return {**entry, "status": "raised", "raised": class_names(type(error))}


def replay_result(entry: Entry, context: ToolContext) -> ToolResult:
    """Give or raise what `result_entry` or `error_entry` wrote down."""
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
            raise rebuild_exception(entry.get("raised", ()), text)
    return ToolResult(
        text,
        is_error="status" in entry,
        images=tuple(Image(**image) for image in entry.get("images", ())),
        bare=bare_result(entry) if "wording" in entry else None,
    )


def class_names(kind: type[BaseException]) -> list[str]:
    """Its name and its bases'. The module of a user's class depends on where its file lies."""
    roots: list[type] = [BaseException, object]
    if kind is not Exception:
        roots.append(Exception)
    return [each.__name__ for each in kind.__mro__ if each not in roots]


def rebuild_exception(names: Sequence[str], text: str) -> BaseException:
    """An error of the nearest class that is loaded, so that `on_fail` can tell what it is."""
    # A library may have a class that is named like a built-in one, which is the likelier.
    kinds = sorted(_descendants(BaseException), key=lambda kind: kind.__module__ == "builtins")
    known = {tuple(class_names(kind)): kind for kind in kinds}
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
