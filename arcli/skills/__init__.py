"""Reading skills, finding them, and showing them to a model."""
