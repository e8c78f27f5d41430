"""Metrics, statistics and diagnostics over held-out reviews. Results are numbers, which `reporting` formats."""
