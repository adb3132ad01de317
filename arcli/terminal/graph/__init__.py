"""Drawing a flow or a team, for `arcli agents graph`."""
