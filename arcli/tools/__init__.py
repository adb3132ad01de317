"""What a model can call: functions, the guarded shell, files, MCP, HTTP and procedures."""
