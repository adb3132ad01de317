"""What a provider's refusal means, and what the user can do about it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from arcli.core.errors import ContextWindowExceeded, ModelError, ModelTimeout
from arcli.core.secrets import redact
from arcli.core.text import keep_ends

# What reading JSON of an unexpected shape raises.
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, OverflowError)

_TOO_LONG = re.compile(
    r"context[_ ](?:length|window|size|limit)|(?:prompt|input) (?:is )?too long"
    r"|maximum (?:prompt|input|model) length|input token count.*exceeds|too many input tokens"
    r"|exceeded model token limit|reduce the length of the messages|request_too_large"
    r"|tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(r"not support tool|enable-auto-tool-choice|requires --jinja")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|insufficient balance", re.IGNORECASE)
# Inside a stream, an error has a type in place of a status.
_STATUS_OF_TYPE = {
    "overloaded_error": 529,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "timeout_error": 504,
}
# Google gives these in the body of a 429, and no `Retry-After`.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d{1,9}(?:\.\d+)?)s"')
_DAILY_QUOTA = re.compile(r'"quotaId":\s*"[^"]*PerDay')


class Rejected(ModelError):
    """The provider answered with an error. `said` is all that it sent, for matching."""

    def __init__(
        self,
        message: str,
        remedy: str,
        status: int,
        said: str,
        retry_after: float | None,
        retryable: bool | None,
    ) -> None:
        super().__init__(message, remedy)
        self.status = status
        self.said = said
        self.retry_after = retry_after
        # The provider's own word on whether another try can help. None leaves it to the status.
        self.retryable = retryable


class DiscardedReply(ModelError):
    """The reply ended in good order and cannot be used. None of its calls has run."""


class EmptyReply(DiscardedReply):
    """The reply has neither text nor a call."""


class ConnectionLost(ModelError):
    """No connection was made, or it broke before the reply was complete."""


def cut_short(source: str) -> ConnectionLost:
    return ConnectionLost(
        f"The reply from {source} broke off before it was finished.",
        "Try again. If it keeps happening, check the server and any proxy on the way.",
    )


def unfinished(source: str) -> ConnectionLost:
    """For a response that ended in good order, without saying that the reply had."""
    return ConnectionLost(
        f"The reply from {source} broke off: its stream ended with no finish reason.",
        "If this server ends every stream that way, set `stream: false` under `model`.",
    )


def malformed(source: str) -> ModelError:
    return ModelError(
        f"{source} sent JSON that is not a model's reply.",
        "Check the address, and that the server there speaks this model's API.",
    )


def timed_out(source: str, seconds: float, what: str = "nothing") -> ModelTimeout:
    return ModelTimeout(
        f"The request timed out: {source} sent {what} for {seconds:g} s.",
        "Try again, or raise the model's `timeout`.",
    )


def rejection(
    source: str,
    status: int,
    said: str,
    *,
    retry_after: float | None = None,
    retryable: bool | None = None,
    remedies: Mapping[int, str] | None = None,
    answered: bool = True,
) -> ModelError:
    """The error for a response with this status and body.

    Unless `answered`, the status is only what the error amounts to, or 0.
    """
    how = "failed"
    if answered:
        how = f"answered with HTTP {status}"
    message = f"{source} {how}: {_summary(said) or 'no reason given.'}"
    if status == 413 or (status != 429 and _TOO_LONG.search(said)):
        remedy = "Shorten the input, start a new conversation, or use a model with a larger window."
        return ContextWindowExceeded(message, remedy)
    if status == 402 or _NO_CREDIT.search(said):
        return ModelError(message, "Add credit to the account, or choose another model with -m.")
    if status == 429 and _DAILY_QUOTA.search(said):
        remedy = "The day's quota is used up. Raise it, or choose another model with -m."
        retryable = False
    elif status == 429:
        delay = _RETRY_DELAY.search(said)
        if delay and retry_after is None:
            retry_after = float(delay[1])
        remedy = "Wait and try again, or send fewer requests at once."
        if retry_after:
            remedy = f"The provider asks for a wait of {retry_after:,.0f} s. Try again after that."
    elif status >= 500:
        remedy = "The fault is on the server's side. Try again later, or choose another model."
    elif _NO_TOOLS.search(said):
        remedy = "Choose a model that can call tools, or turn tool calling on in its server."
    elif "API_KEY_INVALID" in said:  # Google answers a wrong key with a 400.
        remedy = (remedies or {}).get(401, "")
    else:
        remedy = (remedies or {}).get(status, "")
    return Rejected(message, remedy, status, redact(said), retry_after, retryable)


def streamed_error(source: str, error: Any) -> ModelError:
    """The error for an `error` field inside a response that began with HTTP 200."""
    status = 0
    if isinstance(error, Mapping):
        code = str(error.get("code"))
        status = _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(str(error.get("type")), 0)
        if re.fullmatch("[45][0-9][0-9]", code):
            status = int(code)
    return rejection(source, status, json.dumps(error, default=str), answered=False)


def _summary(said: str) -> str:
    """The sentence inside an error's body, on one line and without any key."""
    try:
        found = json.loads(said)
    except (ValueError, RecursionError):
        title = re.search(r"<title>([^<]*)</title>", said, re.IGNORECASE)
        found = said
        if title:
            found = title[1]
    while found and isinstance(found, dict | list):
        if isinstance(found, list):
            found = found[0]
        else:
            inner = found.get("message") or found.get("error") or found.get("detail")
            found = inner or json.dumps(found, ensure_ascii=False)
    return " ".join(keep_ends(redact(str(found or "")), 800).split())
