"""An agent's `transforms`, which summarise its conversation or its long messages."""

from dataclasses import replace

from arcli.agent.summary_rule import LongMessageRule, Summariser, SummaryRule
from arcli.core.node import Node
from arcli.core.text import PLACEHOLDER
from arcli.definitions.agentspec import kinds
from arcli.definitions.agentspec.kinds import kind_of
from arcli.definitions.agentspec.models import read_llm

_MESSAGE_INSTRUCTIONS = "Summarise this message briefly, keeping its facts, names and numbers."


def read_transforms(node: Node) -> SummaryRule | None:
    by_kind: dict[str, Node] = {}
    for transform in node.items():
        kind = kind_of(transform, kinds.TRANSFORMS)
        if kind in by_kind:
            message = f"This {kind} is not applied."
            remedy = "Only the first of each kind is."
            transform["component_type"].report("warning", "not-applied", message, remedy)
        elif kind:
            by_kind[kind] = transform
    if not by_kind:
        return None
    rule = SummaryRule()
    if "ConversationSummarizationTransform" in by_kind:
        rule = _conversation_rule(by_kind["ConversationSummarizationTransform"])
    if "MessageSummarizationTransform" in by_kind:
        rule = replace(rule, long_messages=_message_rule(by_kind["MessageSummarizationTransform"]))
    return rule


def _conversation_rule(node: Node) -> SummaryRule:
    characters = node["max_num_characters"].integer(least=1) or None
    messages = node["max_num_messages"].integer(0 if characters else 50, least=1)
    keep = node["min_num_messages"].integer(10, least=1)
    if 0 < messages <= keep:
        message = f"`max_num_messages` must be more than `min_num_messages`, {keep}."
        node["max_num_messages"].error("conflicting-keys", message, "Change one.")
    summariser = _summariser(node, node["summarized_conversation_template"])
    return SummaryRule(messages or None, characters, keep, summariser)


def _message_rule(node: Node) -> LongMessageRule:
    given = _summariser(node, node["summarized_message_template"])
    summariser = Summariser(
        given.model,
        given.instructions or _MESSAGE_INSTRUCTIONS,
        given.template or "A summary of a long message: {{summary}}",
    )
    return LongMessageRule(node["max_message_size"].integer(20_000, least=1), summariser)


def _summariser(node: Node, template: Node) -> Summariser:
    text = template.text()
    if text and set(PLACEHOLDER.findall(text)) != {"summary"}:
        message = "This template is not applied, as its one placeholder must be {{summary}}."
        template.report("warning", "not-applied", message, "Put {{summary}} where it should go.")
        text = ""
    return Summariser(read_llm(node["llm"]), node["summarization_instructions"].text(), text)
