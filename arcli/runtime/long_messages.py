"""The summaries that stand in for single long messages. The transcript keeps the messages whole."""

from collections.abc import Sequence
from dataclasses import replace

from arcli.core.messages import Message
from arcli.runtime.state import ConversationState


class MessageSummaries(dict[str, str]):
    """By the text that each stands for. They last as long as the conversation is open."""

    def close(self) -> None:
        self.clear()


def message_summaries(state: ConversationState) -> MessageSummaries:
    return state.resources.get(MessageSummaries, MessageSummaries)


def with_long_messages_summarised(
    messages: Sequence[Message], state: ConversationState
) -> Sequence[Message]:
    """The messages, each with its summary in place of its text if one has been written."""
    rule = state.agent.internal.summary_rule
    if not rule or not rule.long_messages:
        return messages
    summaries = message_summaries(state)
    shown = list(messages)
    for index, message in enumerate(messages):
        if message.content in summaries:
            text = rule.long_messages.summariser.fill_template(summaries[message.content])
            # A message that filled an input is there a second time.
            inputs = {k: text if v == message.content else v for k, v in message.inputs.items()}
            shown[index] = replace(message, content=text, inputs=inputs, bare=None)
    return shown
