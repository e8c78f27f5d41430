"""Baselines that rank items from interactions."""
