"""New projects, agents and skills."""
