"""What every other layer shares: messages, events, interfaces, diagnostics and errors."""
