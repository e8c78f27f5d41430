"""Closed-form features, computed with NumPy and scipy."""
