"""What programs use: `Agent`, `Agents`, `Conversation` and `load_agent`."""
