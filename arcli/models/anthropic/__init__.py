"""The route to Anthropic's Messages API."""
