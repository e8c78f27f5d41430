"""HNNER, the rating model."""
