"""Open Agent Specification documents, read into an `Agent` and written from one."""
