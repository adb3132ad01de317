"""The `bash` tool: a line is read, judged, rebuilt and then run in a sandbox."""
