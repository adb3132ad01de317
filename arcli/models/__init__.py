"""The routes to a model, all behind the `Model` interface."""
