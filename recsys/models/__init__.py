"""The Recommender interface, the registry and the models."""
