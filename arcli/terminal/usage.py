"""What requests used, in words."""

from arcli.core.budget import dollars
from arcli.core.messages import Usage
from arcli.core.text import plural


def usage_text(usage: Usage) -> str:
    """`1,200 tokens in, 80 out, $0.0042`, without the cost where the price is not known."""
    text = f"{plural(usage.input_tokens, 'token')} in, {usage.output_tokens:,} out"
    if usage.cost:
        text += f", {dollars(usage.cost)}"
    return text
