"""Readers of review and item files."""
