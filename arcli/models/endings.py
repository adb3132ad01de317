"""What a finish reason means, in any provider's words and in lower case."""

from arcli.core.errors import ContextWindowExceeded, ModelError
from arcli.models.failures import DiscardedReply, cut_short

# A route gives these for an ending that it does not know, where its provider lists the good ones.
FAILED = "failed"
INCOMPLETE = "incomplete"

TOKEN_LIMIT = frozenset({"length", "max_tokens", "model_length", "continuation"})
_FILTERED = frozenset(
    {"content_filter", "safety", "refusal", "recitation", "blocklist", "prohibited_content", "spii"}
)
_BROKEN = frozenset({"error", "abort", "insufficient_system_resource"})
# Another try may well succeed.
_DISCARDED = frozenset(
    {FAILED, "schema_enforcement_failed", "pause_turn"}
    | {"malformed_function_call", "unexpected_tool_call", "malformed_response"}
)
_INCOMPLETE = frozenset({INCOMPLETE, "max_messages", "steered", "reasoning_deadline_exceeded"})
_OVERFLOW = "model_context_window_exceeded"

BAD_ENDINGS = TOKEN_LIMIT | _FILTERED | _BROKEN | _DISCARDED | _INCOMPLETE | {_OVERFLOW}


def check_ending(source: str, reason: str, explanation: str = "") -> None:
    """Raise unless a reply that ended for this reason can be used."""
    detail = (explanation or reason).rstrip(".")
    if reason in _BROKEN:
        raise cut_short(source)
    if reason in _FILTERED:
        raise ModelError(
            f"{source} was stopped by the provider's content filter: {detail}.",
            "Reword the request, or choose another model with -m.",
        )
    if reason in _DISCARDED:
        raise DiscardedReply(
            f"{source} gave no usable reply: {detail}.",
            "Try again, or choose another model with -m.",
        )
    if reason in _INCOMPLETE:
        raise ModelError(
            f"{source} left its reply incomplete: {detail}.",
            "Try again, or lower the model's `reasoning_effort`.",
        )
    if reason == _OVERFLOW:
        raise ContextWindowExceeded(f"{source} filled its context window while replying.")
