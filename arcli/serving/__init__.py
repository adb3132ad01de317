"""Agents for other programs: MCP, ACP, OpenAI's chat API and A2A, each over `Conversation`."""
