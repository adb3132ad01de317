"""An agent that recovers from failure. Its data is Open-Meteo's, which needs no key."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from arcli import Agent, Context

PLACES = "https://geocoding-api.open-meteo.com/v1/search"
FORECAST = "https://api.open-meteo.com/v1/forecast"


def get_weather(location: str) -> str:
    """Report the weather right now at a place.

    Args:
        location: A town's name alone, such as Berlin.
    """
    places = _fetch(PLACES, name=location, count=1).get("results")
    if not places:
        return f"There is no place called {location}."
    place = places[0]
    now = _fetch(
        FORECAST,
        latitude=place["latitude"],
        longitude=place["longitude"],
        current="temperature_2m,precipitation,wind_speed_10m",
    )["current"]
    return (
        f"{place['name']}: {now['temperature_2m']} °C, {now['precipitation']} mm of rain, "
        f"wind {now['wind_speed_10m']} km/h"
    )


def _fetch(url: str, **query: object) -> Any:
    with urlopen(f"{url}?{urlencode(query)}", timeout=10) as response:
        return json.load(response)


def prompt(ctx: Context) -> Iterator[str]:
    yield "You report the weather in one sentence. Always look it up with your tool."
    if ctx.attempt.count:
        yield f"\nThe last try failed ({ctx.attempt.reason}), so ask about one place only."


def recover(error: Exception, ctx: Context) -> str | None:
    if isinstance(error, TimeoutError):
        ctx.retry(reason="timed out", max=2)  # Returns only once the retries are spent.
    if isinstance(error, OSError):
        return "I cannot reach the weather service right now."
    return None  # Anything else is a real failure, which the caller should see.


weather = Agent(
    name="weather",
    description="Reports the weather at a place.",
    prompt=prompt,
    tools=[get_weather],
    on_tool_error="fail",
    on_fail=recover,
)
