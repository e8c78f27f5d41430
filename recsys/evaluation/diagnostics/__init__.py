"""Error analysis, explanation quality and leakage checks of a trained model."""
