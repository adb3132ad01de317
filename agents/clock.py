"""An agent with a function tool: the signature and the docstring are all that the model needs."""

from datetime import datetime
from zoneinfo import ZoneInfo

from arcli import Agent


def current_time(time_zone: str) -> str:
    """Give the date and time right now in a time zone.

    Args:
        time_zone: An IANA name, such as Europe/Lisbon or Asia/Tokyo.
    """
    return f"{datetime.now(ZoneInfo(time_zone)):%A %Y-%m-%d, %H:%M %Z}"


clock = Agent(
    name="clock",
    description="Tells the time anywhere in the world.",
    prompt="You tell the time. Always look it up with your tool.",
    tools=[current_time],
)
