"""A client for the Agent2Agent protocol, versions 0.3 and 1.0, over JSON-RPC."""
