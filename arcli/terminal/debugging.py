"""`--debug`, which any command takes."""

# Errors and failed tools are shown with their tracebacks.
enabled = False
