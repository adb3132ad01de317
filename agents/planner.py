"""A typed agent: `planner.call(TravelRequest("Lisbon", 2))` gives a `TravelPlan`."""

from dataclasses import dataclass

from arcli import Agent


@dataclass
class TravelRequest:
    destination: str
    days: int = 2


@dataclass
class Day:
    morning: str
    afternoon: str


@dataclass
class TravelPlan:
    destination: str
    days: list[Day]


planner = Agent(
    name="planner",
    description="Plans a short trip, and answers in JSON.",
    prompt="Plan the trip in the request: one entry for each day, one short sight per half-day.",
    inputs=TravelRequest,
    output=TravelPlan,
)
