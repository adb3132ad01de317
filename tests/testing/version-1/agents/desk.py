from pathlib import Path

from arcli import Agent, Context, tool


def find(order: str, ctx: Context) -> str:
    """Find an order."""
    if order == "0":
        raise LookupError("There is no order 0.")
    if order == "secret":
        ctx.break_with("That is private.")
    return f"Its label is {Path.cwd()}/labels/{order}.pdf"


@tool(confirm=True)
def refund(order: str) -> str:
    """Pay an order back."""
    return "Refunded."


def recover(error: Exception, ctx: Context) -> str | None:
    return f"Sorry. {error}" if isinstance(error, LookupError) else None


french = Agent(name="french", description="Translates.", prompt="Translate into French.")
desk = Agent(
    name="desk",
    prompt="You work at a help desk.",
    tools=[find, refund, french],
    on_tool_error="fail",
    on_fail=recover,
)
