def lookup(order: int) -> str:
    """Find an order."""
    return {7: "Late."}[order]


def refund(order: int) -> str:
    """Pay an order back."""
    return "Refunded."
