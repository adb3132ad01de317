"""Testing agents. The names in `__all__` are public, for authors' own pytest suites."""

from arcli.testing.scripted import ScriptedModel, call

__all__ = ["ScriptedModel", "call"]
