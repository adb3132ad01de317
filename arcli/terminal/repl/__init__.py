"""The chat: reading what is typed, its commands, and reloading between turns."""
