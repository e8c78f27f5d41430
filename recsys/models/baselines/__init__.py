"""The models that the two papers compare against, and the references that a fair comparison needs."""
