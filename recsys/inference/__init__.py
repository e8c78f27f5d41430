"""Predictions and recommendations from a trained model."""
