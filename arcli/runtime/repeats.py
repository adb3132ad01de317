"""Noticing that a model repeats one call and keeps getting one result."""

import json
from collections import Counter
from dataclasses import replace

from arcli.core.messages import Message, ToolCall, bare_content

# Twice is often deliberate, as when checking that nothing has changed.
_WORTH_TELLING = 3


class Repeats:
    """The calls of one request."""

    def __init__(self) -> None:
        # By the tool's name and a hash of the arguments and the result.
        self._counts: Counter[tuple[str, int]] = Counter()

    def noted(self, call: ToolCall, result: Message) -> Message:
        """The result, with a remark for the model if it has had it several times."""
        arguments = json.dumps(call.arguments, sort_keys=True, default=str)
        key = (call.name, hash((arguments, result.content, result.images)))
        self._counts[key] += 1
        count = self._counts[key]
        if count < _WORTH_TELLING or result.skill:
            return result
        remark = (
            f"[You have made this same call {count} times, with the same result each time. "
            "Unless you are waiting for a change, do something else or give your answer.]"
        )
        return replace(result, content=f"{result.content}\n\n{remark}", bare=bare_content(result))

    def dominant(self, rounds: int) -> tuple[str, int] | None:
        """The tool and the count, if one call took most of that many rounds."""
        for (tool, _), count in self._counts.most_common(1):
            if count >= _WORTH_TELLING and count > rounds / 2:
                return tool, count
        return None
