"""The papers' case tables."""
