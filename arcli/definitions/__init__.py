"""Project config and agent files, parsed once into an `Agent`."""
