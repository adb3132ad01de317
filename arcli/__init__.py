"""Write, check, chat with and test LLM agents."""

__version__ = "0.1.0"
