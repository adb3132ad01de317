"""When an agent wants its conversation summarised, whatever the model's context window."""

from collections.abc import Sequence

from arcli.core.frozen import frozen
from arcli.core.messages import Message
from arcli.core.model import ModelChoice
from arcli.core.text import PLACEHOLDER


@frozen
class Summariser:
    """How an author wants a summary written. What is left unset is arcli's choice."""

    model: ModelChoice = None
    instructions: str = ""
    # What the agent's model reads, with `{{summary}}` for the summary.
    template: str = ""

    def fill_template(self, summary: str) -> str:
        return PLACEHOLDER.sub(lambda match: summary, self.template)


@frozen
class LongMessageRule:
    """A message of more than `max_characters` reaches the model as a summary."""

    max_characters: int
    summariser: Summariser

    def applies_to(self, message: Message) -> bool:
        # A skill's instructions are no use in summary.
        return len(message.content) > self.max_characters and not message.skill


@frozen
class SummaryRule:
    """Summarise once either figure is passed, and `keep` the newest messages as they are."""

    max_messages: int | None = None
    max_characters: int | None = None
    keep: int = 1
    summariser: Summariser = Summariser()
    long_messages: LongMessageRule | None = None

    def is_due(self, messages: Sequence[Message]) -> bool:
        if self.max_messages is not None and len(messages) > self.max_messages:
            return True
        characters = sum(len(message.content) for message in messages)
        return self.max_characters is not None and characters > self.max_characters
