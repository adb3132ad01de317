"""What an author declares: an agent's fields, `Context` and `Limit`."""
