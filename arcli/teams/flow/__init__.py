"""Running an Agent Spec `Flow`: a graph of nodes, one of which runs at a time."""
