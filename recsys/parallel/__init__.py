"""Executors for encoding and study fits."""
