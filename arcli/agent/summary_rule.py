"""When an agent wants its conversation summarised, whatever the model's context window."""

from collections.abc import Sequence
from dataclasses import dataclass

from arcli.core.messages import Message


@dataclass(frozen=True)
class SummaryRule:
    """Summarise once either figure is passed, and `keep` the newest messages as they are."""

    max_messages: int | None
    max_characters: int | None
    keep: int

    def is_due(self, messages: Sequence[Message]) -> bool:
        if self.max_messages is not None and len(messages) > self.max_messages:
            return True
        characters = sum(len(message.content) for message in messages)
        return self.max_characters is not None and characters > self.max_characters
