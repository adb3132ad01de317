"""Checks for skills and agents."""
