# A project whose recording is in format 1. Later releases must replay it as it is.
format: 1
