"""The filter and the `on_fail` that YAML can state without code."""

import re

from arcli.agent.context import Attempt, Context, Retry
from arcli.core.errors import SetupError, describe
from arcli.core.frozen import frozen


@frozen
class Replace:
    """YAML's `{replace, with}`."""

    pattern: re.Pattern[str]
    replacement: str

    def __call__(self, text: str, ctx: Context) -> str:
        return self.pattern.sub(self.replacement, text)


@frozen
class Recovery:
    """YAML's `on_fail`. Unlike `ctx.retry`, it keeps the results of the tools that ran."""

    retries: int = 0
    reply: str | None = None

    def __call__(self, error: Exception, ctx: Context) -> str | None:
        # Trying again cannot mend a definition, and a polite reply would hide it from its author.
        if isinstance(error, SetupError):
            return None
        if ctx.attempt.count < self.retries:
            reason = describe(error).partition("\n")[0]
            raise Retry(Attempt(ctx.attempt.count + 1, reason), keep_results=True)
        return self.reply
