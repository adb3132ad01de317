"""The commands, the REPL and everything that is drawn."""
