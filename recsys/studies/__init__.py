"""Multi-seed comparisons of baselines, ablations and hyperparameters."""
