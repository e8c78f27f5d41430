"""Turning records and numbers into sentences and Documents."""
