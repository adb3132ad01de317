"""Showing a turn: streamed Markdown, and the activity around it."""
