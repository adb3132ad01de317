"""Flows and teams. They take a turn by running agents and tools in child runs."""
